/* SPDX-License-Identifier: MIT */
/* The strings and the made-up functions that a decoder gives out. */
#pragma once

#include "code.h"

/* A printable copy, cut to 4 KiB, that lasts as long as the catalog. Equal texts share one. */
const char *labels_keep(struct catalog *catalog, const char *format, ...) _printf_(2, 3);

const char *path_base_name(const char *path);

void labels_make_marker(struct catalog *catalog, struct function *function, const char *name);
void labels_make_stand_in(struct catalog *catalog, struct stand_in *stand_in, const char *name,
			  struct sinkd_problem *problem);
