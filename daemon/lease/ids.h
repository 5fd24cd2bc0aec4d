/* SPDX-License-Identifier: MIT */
/* Lease ids that are short enough to type, and do not repeat across restarts. */
#pragma once

#include "macro.h"

struct ids {
	int fd; /* holds the first id that no run has reserved */
	uint64_t next;
	uint64_t reserved;
};

/* Without a usable state directory, ids count on from the clock, and are long. */
void ids_init(struct ids *ids, const char *state_directory);
void ids_done(struct ids *ids);

uint64_t ids_take(struct ids *ids);

/* This id is in use, even if the state directory has lost track of it. */
void ids_skip(struct ids *ids, uint64_t id);
