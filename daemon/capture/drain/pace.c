/* SPDX-License-Identifier: MIT */
#include "pace.h"

/* A quiet target can turn busy at any time, so a period's trace must fit the sink even at 250 MB/s. */
#define BURST_NSEC_PER_BYTE 4
#define LONGEST_MIN_NSEC (1000 * NSEC_PER_USEC)
#define LONGEST_MAX_NSEC (100000 * NSEC_PER_USEC)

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
	pace->period = MIN(pace->period, pace->longest / 4);
}

static uint64_t time_to_reach(uint64_t aim, uint64_t bytes, uint64_t elapsed)
{
	return bytes == 0 ? UINT64_MAX : MIN(elapsed, NSEC_PER_SEC) * aim / bytes;
}

void pace_observe(struct pace *pace, uint64_t elapsed, uint64_t trace_bytes, uint64_t record_bytes)
{
	uint64_t ideal = MIN(time_to_reach(pace->trace_aim, trace_bytes, elapsed),
			     time_to_reach(pace->records_aim, record_bytes, elapsed));

	/* A period that is too long loses trace, so it shrinks at once but grows only in steps. */
	uint64_t ceiling = MIN(pace->period + pace->period / 4, pace->longest);
	pace->period = MAX(MIN(ideal, ceiling), PACE_MIN_NSEC);
}

void pace_rest(struct pace *pace, uint64_t nsec)
{
	pace->period = MAX(pace->period, MIN(nsec, NSEC_PER_SEC));
}

bool pace_is_behind(struct pace *pace, uint64_t trace_bytes, uint64_t now)
{
	if (trace_bytes > pace->trace_aim * 3 / 2)
		pace->behind_until = now + NSEC_PER_SEC;
	return now < pace->behind_until;
}
