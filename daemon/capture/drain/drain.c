/* SPDX-License-Identifier: MIT */
#include "drain.h"

int drain_restart(struct collector *collector, struct cpuset cpus)
{
	tracker_set_live(collector->tracker, false);
	int r = events_switch_role(collector->events, cpus, ROLE_TRACE, false);
	if (r >= 0)
		r = collect(collector);
	tracker_note_enabled(collector->tracker, cpus);
	if (r >= 0)
		r = events_switch_role(collector->events, cpus, ROLE_TRACE, true);
	if (r >= 0)
		r = collect(collector);
	tracker_set_live(collector->tracker, true);
	return r;
}

void drain_report_window(const struct drain *drain, uint64_t from, bool possible, const char *what)
{
	gaps_add(drain->tracker->gaps, loss_since(SINKD_GAP_DRAIN_WINDOW, possible, from),
		 "%s while tracing was off for a drain", what);
}

int drain_by_force(struct drain *drain)
{
	uint64_t from = now_nsec(CLOCK_MONOTONIC);
	int r = drain_restart(drain->collector, drain->cpus);
	drain_report_window(drain, from, false, "the target, which would not leave its CPUs, ran");
	return r;
}

int drain_flush_tasks(struct drain *drain, drain_visit_fn *visit)
{
	const struct whereabouts *target = &drain->tracker->target;

	for (int attempt = 0; attempt < FLUSH_ATTEMPTS; attempt++) {
		struct cpuset busy = cpus_and(plan_busy(*target), drain->cpus), visited = {0};

		if (!cpuset_overlaps(&busy, &target->running))
			return 0;
		events_clear_intake(drain->events, drain->cpus);
		int r = visit(drain, FLUSH_ARRIVAL_NSEC, &visited);
		if (r < 0)
			return r;
		if (cpus_any(cpus_and(cpus_minus(busy, visited), target->running)))
			break;
		if (!plan_sweep_failed(drain->spec, busy, events_intake(drain->events, drain->cpus).copied))
			return 0;
	}
	return drain_by_force(drain);
}
