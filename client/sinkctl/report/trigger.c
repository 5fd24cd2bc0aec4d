/* SPDX-License-Identifier: MIT */
#include "trigger.h"

#include <inttypes.h>

#include "clock.h"
#include "firing.h"

static struct sinkd_kept_snapshot snapshot_of(const struct sinkd_trigger *trigger)
{
	return (struct sinkd_kept_snapshot){
		.number = trigger->number,
		.kind = trigger->kind,
		.trigger = trigger->name,
		.pid = trigger->pid,
		.tid = trigger->tid,
		.signal = trigger->signal,
		.time_usec = trigger->realtime_nsec / NSEC_PER_USEC,
		.duration_usec = trigger->duration_nsec / NSEC_PER_USEC,
	};
}

void trigger_print(const struct sinkd_trigger *trigger)
{
	if (!trigger)
		return;

	struct sinkd_kept_snapshot snapshot = snapshot_of(trigger);
	(void)printf("Snapshot %" PRIu64 ", kept by %s\n", snapshot.number, DESCRIBE(firing, &snapshot));
}

json_t *json_from_trigger(const struct sinkd_trigger *trigger)
{
	if (!trigger)
		return json_null();

	struct sinkd_kept_snapshot snapshot = snapshot_of(trigger);
	return json_from_firing(&snapshot);
}

bool trigger_fired_in(const struct sinkd_trigger *trigger, const struct sinkd_thread *thread)
{
	return trigger && thread->tid == trigger->tid;
}

/* The address and the time tell a hit. Its type is not relied on, since the virtual board reports a fault. */
static bool may_be_breakpoint(const struct sinkd_trace_event *event)
{
	return event->type == SINKD_TRACE_EXCEPTION && event->reason != SINKD_TRACE_INTERRUPT;
}

int hits_follow(struct hits *hits, const struct sinkd_trigger *trigger, const struct history *history,
		const struct sinkd_trace_event *event)
{
	if (!may_be_breakpoint(event) || !trigger_fired_in(trigger, event->thread) ||
	    trigger->kind == SINKD_TRIGGER_CRASH || event->from.address != trigger->address ||
	    hits->after.n_steps > 0)
		return 0;

	/* The id was an earlier thread's too. */
	if (hits->thread != event->thread)
		hits->before.n_steps = 0;
	hits->thread = event->thread;
	return history_update_copy(event->time_nsec <= trigger->time ? &hits->before : &hits->after, history);
}

static uint64_t time_of(const struct history *history)
{
	return history_step(history, history->n_steps - 1)->time_nsec;
}

enum history_end hits_choose(const struct hits *hits, const struct sinkd_decode_status *status,
			     const struct history **ret)
{
	uint64_t fired = status->trigger->time;

	/* The kernel reads its clock after the trap, and before the thread can reach the next. */
	if (status->timing == SINKD_TIMING_EXACT && hits->before.n_steps > 0) {
		*ret = &hits->before;
		return ENDS_AT_TRIGGER;
	}

	bool is_before =
		hits->after.n_steps == 0 ||
		(hits->before.n_steps > 0 && fired - time_of(&hits->before) <= time_of(&hits->after) - fired);
	*ret = is_before ? &hits->before : &hits->after;
	return ENDS_AT_NEAREST_HIT;
}

void hits_done(struct hits *hits)
{
	history_done(&hits->before);
	history_done(&hits->after);
}
