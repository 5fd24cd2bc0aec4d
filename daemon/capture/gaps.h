/* SPDX-License-Identifier: MIT */
/* Merges losses of one kind into at most one GAP a second, so that they cannot flood the log. */
#pragma once

#include "buffer.h"
#include "clock.h"
#include "names.h"

#define GAP_INTERVAL_NSEC NSEC_PER_SEC
#define GAP_TEXT_MAX 200

struct loss {
	enum sinkd_gap_cause cause;
	bool possible;
	uint32_t cpu;
	uint64_t from; /* CLOCK_MONOTONIC */
	uint64_t until;
	uint64_t bytes;
};

struct gap_slot {
	struct loss loss;
	uint64_t count;
	uint64_t quiet_until;
	char text[GAP_TEXT_MAX];
};

struct gaps {
	struct gap_slot slots[2 * GAP_CAUSES];
};

/* Of several merged losses, the first one's text stands for all. */
void gaps_add(struct gaps *gaps, struct loss loss, const char *format, ...) _printf_(3, 4);

/* Appends a GAP frame for each kind that is due, or for every kind. */
void gaps_put(struct gaps *gaps, uint64_t now, bool all, struct buffer *frames);

/* When gaps_put next has something to write, or UINT64_MAX. */
uint64_t gaps_next_due(const struct gaps *gaps);
