/* SPDX-License-Identifier: MIT */
#include "triggers.h"

#include "privilege.h"
#include "watches.h"

#define MISSES_INTERVAL_NSEC (NSEC_PER_SEC / 4)
/* After an exec, the function may be mapped and called at any moment, so the worker looks this often for a
 * while. */
#define BRISK_PERIOD_NSEC (100 * NSEC_PER_USEC)
#define BRISK_SPELL_NSEC (NSEC_PER_SEC / 20)

struct trigger {
	struct watches watches; /* unused by a crash trigger */
	uint64_t quiet_until;   /* on perf's clock */
	bool fired;
	struct sinkd_wire_trigger cause;
};

struct triggers {
	const struct spec *spec;
	struct collector *collector;
	struct buffer records; /* the collector's copies, back to back */
	struct trigger each[TRIGGERS_MAX];
	uint64_t missed; /* and not yet reported */
	uint64_t misses_due;
	uint64_t brisk_until;
};

static bool is_crash(const struct triggers *triggers, size_t index)
{
	return triggers->spec->triggers[index].kind == SINKD_TRIGGER_CRASH;
}

static void fire(struct triggers *triggers, struct trigger *trigger, const struct hit *hit, uint64_t duration)
{
	uint64_t monotonic = hit->sample.time + (uint64_t)triggers->collector->tracker->clock_offset;

	if (trigger->fired || hit->sample.time < trigger->quiet_until) {
		triggers->missed++;
		return;
	}
	trigger->fired = true;
	trigger->quiet_until = hit->sample.time + TRIGGER_INTERVAL_NSEC;
	trigger->cause = (struct sinkd_wire_trigger){
		.pid = hit->sample.pid,
		.tid = hit->sample.tid,
		.signal = hit->signal,
		.address = hit->address,
		.time = hit->sample.time,
		.realtime_nsec = now_nsec(CLOCK_REALTIME) - (now_nsec(CLOCK_MONOTONIC) - monotonic),
		.duration_nsec = duration,
	};
}

static void take_hit(struct triggers *triggers, const struct record *record, const uint8_t *bytes)
{
	struct hit hit;

	if (hit_parse(record, bytes, triggers->collector->events->style.crash.signal_offset, &hit) < 0)
		return;
	for (size_t i = 0; i < triggers->spec->n_triggers; i++) {
		uint64_t duration = 0;

		if (hit.signal != 0 ? is_crash(triggers, i)
				    : !is_crash(triggers, i) &&
					      watches_judge(&triggers->each[i].watches, &hit, &duration))
			fire(triggers, &triggers->each[i], &hit, duration);
	}
}

static void follow_tasks(struct triggers *triggers, const struct record *record, const uint8_t *bytes)
{
	bool exec =
		record->header.type == PERF_RECORD_COMM && (record->header.misc & PERF_RECORD_MISC_COMM_EXEC);

	for (size_t i = 0; i < triggers->spec->n_triggers; i++) {
		struct watches *watches = &triggers->each[i].watches;

		if (is_crash(triggers, i))
			continue;
		watches_follow(watches, record, bytes);
		if (exec && LIST_EMPTY(&watches->breakpoints))
			triggers->brisk_until = now_nsec(CLOCK_MONOTONIC) + BRISK_SPELL_NSEC;
	}
}

static void take_records(struct triggers *triggers)
{
	struct record record;

	for (size_t at = 0; at < triggers->records.size; at += record.header.size) {
		const uint8_t *bytes = triggers->records.data + at;

		if (record_parse((const struct perf_event_header *)bytes, 0, &record) < 0)
			break;
		if (record_is_hit(&record))
			take_hit(triggers, &record, bytes);
		else
			follow_tasks(triggers, &record, bytes);
	}
	triggers->records.size = 0;
}

bool triggers_update(struct triggers *triggers)
{
	bool fired = false;

	take_records(triggers);
	for (size_t i = 0; i < triggers->spec->n_triggers; i++) {
		struct watches *watches = &triggers->each[i].watches;

		watches_apply(watches, triggers->collector->started);
		if (watches->failure.error < 0)
			gaps_add(triggers->collector->tracker->gaps,
				 loss_now(SINKD_GAP_CAPTURE_FAILED, true, SINKD_CPU_ANY), "%s",
				 watches->failure.message);
		watches->failure.error = 0;
		fired |= triggers->each[i].fired;
	}
	return fired;
}

int triggers_report(struct triggers *triggers, bool urgent)
{
	struct log_writer *writer = triggers->collector->writer;
	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	int r = triggers->records.error;

	for (uint32_t i = 0; r >= 0 && i < triggers->spec->n_triggers; i++) {
		struct trigger *trigger = &triggers->each[i];

		if (trigger->fired)
			r = log_writer_send(writer, &(struct capture_report){.kind = CAPTURE_FIRED,
									     .trigger = i,
									     .cause = trigger->cause});
		trigger->fired = false;
	}
	if (r < 0 || triggers->missed == 0 || (!urgent && now < triggers->misses_due))
		return r;

	r = log_writer_send(writer,
			    &(struct capture_report){.kind = CAPTURE_MISSED, .missed = triggers->missed});
	triggers->missed = 0;
	triggers->misses_due = now + MISSES_INTERVAL_NSEC;
	return r;
}

uint64_t triggers_next_due(const struct triggers *triggers)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC);

	if (triggers->records.size > 0)
		return now;
	for (size_t i = 0; now < triggers->brisk_until && i < triggers->spec->n_triggers; i++)
		if (!is_crash(triggers, i) && LIST_EMPTY(&triggers->each[i].watches.breakpoints))
			return now + BRISK_PERIOD_NSEC;
	return triggers->missed > 0 ? triggers->misses_due : UINT64_MAX;
}

static int check_breakpoints(const struct events *events, struct failure *failure)
{
	int r = privilege_use(true) ?: breakpoints_check(events, failure);

	r = privilege_use(false) ?: r;
	return r < 0 && failure->error == 0 ? fail(failure, r, "cannot use the worker's capabilities: %m")
					    : r;
}

int triggers_new(const struct capture_order *order, struct collector *collector, struct triggers **ret,
		 struct failure *failure)
{
	struct triggers *triggers = *ret = calloc(1, sizeof(*triggers));
	if (!triggers)
		return fail_oom(failure);

	triggers->spec = &order->spec;
	triggers->collector = collector;
	for (size_t i = 0; i < order->spec.n_triggers; i++)
		triggers->each[i].watches = (struct watches){.trigger = &order->spec.triggers[i],
							     .order = order,
							     .events = collector->events,
							     .tracker = collector->tracker};
	collector->for_triggers = &triggers->records;
	if (!spec_watches_functions(&order->spec))
		return 0;

	int r = check_breakpoints(collector->events, failure);
	if (r < 0)
		return r;
	collector_show_frames(collector, 0);
	take_records(triggers);
	FOREACH_ELEMENT(trigger, triggers->each)
		if (trigger->watches.failure.error < 0) {
			*failure = trigger->watches.failure;
			return failure->error;
		}
	return 0;
}

struct triggers *triggers_free(struct triggers *triggers)
{
	if (!triggers)
		return NULL;
	FOREACH_ELEMENT(trigger, triggers->each)
		watches_done(&trigger->watches);
	triggers->collector->for_triggers = NULL;
	buffer_done(&triggers->records);
	free(triggers);
	return NULL;
}
