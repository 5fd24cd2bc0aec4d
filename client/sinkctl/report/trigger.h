/* SPDX-License-Identifier: MIT */
/* The trigger that kept a recording: what it was, and where in the trace it fired. */
#pragma once

#include "describe.h"
#include "history.h"

/* For a recording without a trigger, these print nothing and give null. */
void trigger_print(const struct sinkd_trigger *trigger);
json_t *json_from_trigger(const struct sinkd_trigger *trigger);

bool trigger_fired_in(const struct sinkd_trigger *trigger, const struct sinkd_thread *thread);

/*
 * The breakpoint of a `call` or `slow` trigger shows in the trace as an exception, also each time that it did
 * not fire. These are the thread's histories up to the two such hits that lie around the trigger's time.
 */
struct hits {
	struct history before;
	struct history after;
	const struct sinkd_thread *thread; /* NULL without a hit */
};

/* Call it when the thread's history has followed the event. 0 or -ENOMEM. */
int hits_follow(struct hits *hits, const struct sinkd_trigger *trigger, const struct history *history,
		const struct sinkd_trace_event *event);

enum history_end {
	ENDS_WITH_TRACE,
	ENDS_AT_TRIGGER,
	ENDS_AT_NEAREST_HIT, /* the times are too coarse to tell the hit that fired from its neighbours */
};

/* For hits that have a thread. */
enum history_end hits_choose(const struct hits *hits, const struct sinkd_decode_status *status,
			     const struct history **ret);

void hits_done(struct hits *hits);
