/* SPDX-License-Identifier: MIT */
/* io.sinkd1: the broker as the bus sees it. */
#pragma once

#include "broker.h"

#define BUS_NAME "io.sinkd1"

struct server;

/* All borrowed. */
struct server_setup {
	sd_bus *bus;
	struct callers *callers;
	struct polkit *polkit;
	struct broker *broker;
	struct topology *topology;
	struct event_base *loop;
};

/* Registers the objects, then takes the name. -EEXIST if someone has it. */
int server_new(const struct server_setup *setup, struct server **ret);
struct server *server_free(struct server *server);
