/* SPDX-License-Identifier: MIT */
#include "pace.h"

/* A quiet target can turn busy at any time, so a period's trace must fit the sink even at 250 MB/s. */
#define BURST_NSEC_PER_BYTE 4
#define LONGEST_MIN_NSEC (1000 * NSEC_PER_USEC)
#define LONGEST_MAX_NSEC (100000 * NSEC_PER_USEC)
/* An ETR's buffer may hold only 1 MiB, whatever was asked for, and that is not known before its first run. */
#define FIRST_MAX_NSEC (MIB * BURST_NSEC_PER_BYTE)
/* Drains that cost this fraction of the target's time are not worth any more risk of a wrap. */
#define CHEAP_DIVISOR 8
/*
 * A slow sink may fill this far. The target runs on before its chunk has left the ring, so two chunks must
 * fit there with some room to spare.
 */
#define SPARED_EIGHTHS 3
/* Drains may take this much longer than the target has run, so that a short burst or delay loses nothing. */
#define DEBT_FREE_NSEC (NSEC_PER_SEC / 2)

struct pace pace_start(struct pace_limits limits)
{
	struct pace pace = {
		.capacity = UINT64_MAX, .period = UINT64_MAX, .records_aim = limits.data_size / 8};

	pace_limit_sink(&pace, MIN(limits.sink_size, limits.flight_size ?: UINT64_MAX));
	return pace;
}

/* Aiming at an eighth leaves the rest of the buffer for a timer that comes late. */
void pace_limit_sink(struct pace *pace, uint64_t size)
{
	if (size >= pace->capacity)
		return;
	pace->capacity = size;
	pace->trace_aim = size / 8;
	pace->longest = MIN(MAX(size * BURST_NSEC_PER_BYTE, LONGEST_MIN_NSEC), LONGEST_MAX_NSEC);
	pace->period = MIN(pace->period, MIN(pace->longest / 4, FIRST_MAX_NSEC));
}

static uint64_t time_to_reach(uint64_t aim, uint64_t bytes, uint64_t elapsed)
{
	return bytes == 0 ? UINT64_MAX : MIN(elapsed, NSEC_PER_SEC) * aim / bytes;
}

void pace_observe(struct pace *pace, uint64_t elapsed, uint64_t trace_bytes, uint64_t record_bytes)
{
	pace->ideal = MIN(time_to_reach(pace->trace_aim, trace_bytes, elapsed),
			  time_to_reach(pace->records_aim, record_bytes, elapsed));

	/* A buffer that comes back full may have wrapped many times, so the rate can be far higher. */
	if (trace_bytes > pace->capacity - pace->trace_aim)
		pace->ideal = MIN(pace->ideal, pace->longest);

	/* A period that is too long loses trace, so it shrinks at once but grows only in steps. */
	uint64_t ceiling = MIN(pace->period + pace->period / 4, pace->longest);
	pace->period = MAX(MIN(pace->ideal, ceiling), PACE_MIN_NSEC);
}

void pace_spare_slow_sink(struct pace *pace, uint64_t quickest_drain)
{
	pace_rest(pace, MIN(quickest_drain * CHEAP_DIVISOR, MIN(pace->ideal, NSEC_PER_SEC) * SPARED_EIGHTHS));
}

void pace_bound_slowdown(struct pace *pace, uint64_t ran, uint64_t stopped)
{
	pace->debt += stopped;
	pace->debt -= MIN(pace->debt, ran);
	if (pace->debt > DEBT_FREE_NSEC)
		pace_rest(pace, pace->debt - DEBT_FREE_NSEC);
}

bool pace_has_room(const struct pace *pace, uint64_t level, uint64_t growth)
{
	return level < pace->capacity && level + 3 * MAX(growth, pace->trace_aim) < pace->capacity;
}

void pace_rest(struct pace *pace, uint64_t nsec)
{
	pace->period = MAX(pace->period, MIN(nsec, NSEC_PER_SEC));
}

uint64_t pace_guard_interval(const struct pace *pace, uint64_t share_nsec)
{
	return MIN(pace->period, MAX(pace->longest, share_nsec)) * 3 / 2;
}

bool pace_is_behind(struct pace *pace, uint64_t trace_bytes, uint64_t now)
{
	if (trace_bytes > pace->trace_aim * 3 / 2)
		pace->behind_until = now + NSEC_PER_SEC;
	return now < pace->behind_until;
}
