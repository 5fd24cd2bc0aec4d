/* SPDX-License-Identifier: MIT */
/*
 * Merges losses of one kind into at most one GAP a second, so that they cannot flood the log. A TRBE's pauses
 * go on for as long as the trace does, so they are only counted, until a stop or a snapshot.
 */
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
	const char *lasting; /* see gaps_add_lasting */
};

/* A loss on no CPU in particular, from the given time until now. */
static inline struct loss loss_since(enum sinkd_gap_cause cause, bool possible, uint64_t from)
{
	return (struct loss){cause, possible, SINKD_CPU_ANY, from, now_nsec(CLOCK_MONOTONIC), 0};
}

/* A loss that has just been noticed. The CPU may be SINKD_CPU_ANY. */
static inline struct loss loss_now(enum sinkd_gap_cause cause, bool possible, uint32_t cpu)
{
	return (struct loss){
		.cause = cause, .possible = possible, .cpu = cpu, .from = now_nsec(CLOCK_MONOTONIC)};
}

/* When losses are merged, the gap gets the first one's text and their count. */
void gaps_add(struct gaps *gaps, struct loss loss, const char *format, ...) _printf_(3, 4);

/*
 * Some tasks may be left out for as long as this worker runs. A flight recorder forgets old gaps, so this one
 * is written again at every stop and snapshot. The text must be static.
 */
void gaps_add_lasting(struct gaps *gaps, const char *text);

/* Appends a GAP frame for each kind that is due, or for every kind. */
void gaps_put(struct gaps *gaps, uint64_t now, bool all, struct buffer *frames);

/* When gaps_put next has something to write, or UINT64_MAX. */
uint64_t gaps_next_due(const struct gaps *gaps);
