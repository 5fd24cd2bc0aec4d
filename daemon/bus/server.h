/* SPDX-License-Identifier: MIT */
/* io.sinkd1: the broker as the bus sees it. */
#pragma once

#include "setup.h"

struct server;

/* Registers the objects, then takes the name. -EEXIST if someone has it. */
int server_new(const struct server_setup *setup, struct server **ret);
struct server *server_free(struct server *server);
