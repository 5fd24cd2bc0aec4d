/* SPDX-License-Identifier: MIT */
/* Places in a log. */
#pragma once

#include <stdint.h>

struct totals {
	uint64_t bytes; /* of trace */
	uint64_t chunks;
	uint64_t gaps;
	uint64_t certain_gaps;
};

/* A place between frames, with the totals of all frames before it. */
struct log_mark {
	uint64_t offset;
	struct totals totals;
};
