/* SPDX-License-Identifier: MIT */
/* The drain timer's period. A sink cannot say how full it is, so the last drains must predict that. */
#pragma once

#include "clock.h"

#define PACE_MIN_NSEC (200 * NSEC_PER_USEC)

/*
 * After real-time threads have held CPUs, they rest for this fraction of that time. If ordinary tasks got
 * less than 5% of a CPU, the kernel would throttle the threads, at a moment of its own choosing.
 */
#define REST_DIVISOR 12

struct pace {
	uint64_t capacity; /* the least trace that any sink, ring or flight recorder holds */
	uint64_t period;
	uint64_t longest;
	uint64_t ideal;     /* the period that would meet the aims, at the last rates */
	uint64_t trace_aim; /* how many bytes one drain should bring */
	uint64_t records_aim;
	uint64_t behind_until;
	uint64_t debt; /* by how much the drains have taken longer than the target has run */
};

struct pace_limits {
	uint64_t sink_size; /* at most that of an AUX ring */
	uint64_t data_size;
	uint64_t flight_size; /* or 0 */
};

struct pace pace_start(struct pace_limits limits);

/* One of the sinks holds only this much. */
void pace_limit_sink(struct pace *pace, uint64_t size);

/* Sets the period from the most trace and record bytes that any one ring got in the elapsed time. */
void pace_observe(struct pace *pace, uint64_t elapsed, uint64_t trace_bytes, uint64_t record_bytes);

/*
 * Call these after pace_observe. The first makes drains rarer if even the quickest is slow, as far as the
 * buffer allows. The second keeps them from taking more time than the target gets, even if trace is then
 * lost.
 */
void pace_spare_slow_sink(struct pace *pace, uint64_t quickest_drain);
void pace_bound_slowdown(struct pace *pace, uint64_t ran, uint64_t stopped);

/* Whether a sink at this level can go without a drain, even if the next look is late by two periods. */
bool pace_has_room(const struct pace *pace, uint64_t level, uint64_t growth);

/* Makes the next period at least this long, up to a second. */
void pace_rest(struct pace *pace, uint64_t nsec);

/*
 * How long a guard may sleep. A worker that was delayed rests afterwards, which stretches the period beyond
 * what the sink holds. The guards do not follow that, except to leave the target its `share_nsec` of the CPU.
 */
uint64_t pace_guard_interval(const struct pace *pace, uint64_t share_nsec);

/* Whether this drain, or one in the last second, brought well over the aim: the worker is falling behind. */
bool pace_is_behind(struct pace *pace, uint64_t trace_bytes, uint64_t now);
