/* SPDX-License-Identifier: MIT */
#include "pace.h"

/* A quiet target can turn busy at any time, so the period never outlasts the sink at 250 MB/s. */
#define BURST_NSEC_PER_BYTE 4
#define LONGEST_MIN_NSEC (1000 * NSEC_PER_USEC)
#define LONGEST_MAX_NSEC (100000 * NSEC_PER_USEC)

struct pace pace_start(struct pace_limits limits)
{
	uint64_t size = limits.flight_size > 0 ? MIN(limits.sink_size, limits.flight_size) : limits.sink_size;
	uint64_t longest = MIN(MAX(size * BURST_NSEC_PER_BYTE, LONGEST_MIN_NSEC), LONGEST_MAX_NSEC);

	/* The rest of the buffer is for a timer that comes late. */
	return (struct pace){
		.period = longest / 4,
		.longest = longest,
		.trace_aim = size / 8,
		.records_aim = limits.data_size / 8,
	};
}

static uint64_t time_to_reach(uint64_t aim, uint64_t bytes, uint64_t elapsed)
{
	return bytes == 0 ? UINT64_MAX : MIN(elapsed, NSEC_PER_SEC) * aim / bytes;
}

void pace_observe(struct pace *pace, uint64_t elapsed, uint64_t trace_bytes, uint64_t record_bytes)
{
	uint64_t ideal = MIN(time_to_reach(pace->trace_aim, trace_bytes, elapsed),
			     time_to_reach(pace->records_aim, record_bytes, elapsed));

	/* Too short a period costs time, too long a one trace: shrink at once, and grow by steps. */
	uint64_t ceiling = MIN(pace->period + pace->period / 4, pace->longest);
	pace->period = MAX(MIN(ideal, ceiling), PACE_MIN_NSEC);
}

void pace_rest(struct pace *pace, uint64_t nsec)
{
	pace->period = MAX(pace->period, MIN(nsec, NSEC_PER_SEC));
}
