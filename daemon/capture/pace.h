/* SPDX-License-Identifier: MIT */
/* The drain timer's period. A sink cannot say how full it is, so the last drains must predict it. */
#pragma once

#include "clock.h"

#define PACE_MIN_NSEC (200 * NSEC_PER_USEC)

struct pace {
	uint64_t period;
	uint64_t longest;
	uint64_t trace_aim; /* bytes a drain */
	uint64_t records_aim;
};

struct pace_limits {
	uint64_t sink_size; /* the least that any sink or AUX ring holds */
	uint64_t data_size;
	uint64_t flight_size; /* or 0 */
};

struct pace pace_start(struct pace_limits limits);

/* The most trace and record bytes that any one ring got in this time. */
void pace_observe(struct pace *pace, uint64_t elapsed, uint64_t trace_bytes, uint64_t record_bytes);

/* Makes the next period at least this long, up to a second. */
void pace_rest(struct pace *pace, uint64_t nsec);
