/* SPDX-License-Identifier: MIT */
/* Keeps one object for each binary of a recording, and opens it when its code first runs. */
#pragma once

#include "code.h"

void catalog_init(struct catalog *catalog);
void catalog_done(struct catalog *catalog);

/* NULL without memory. */
struct binary *catalog_get_binary(struct catalog *catalog, const char *path, struct build_id id);

/* False if its code cannot be read. It then has a stand-in. */
bool binary_open(struct binary *binary);
