/* SPDX-License-Identifier: MIT */
/*
 * The drain of CPU-wide events on a shared sink. They never stop by themselves, so the worker turns them off
 * and on again, which makes the kernel copy the sink. Real-time threads keep other tasks off the CPUs
 * meanwhile.
 */
#include <sched.h>

#include "drain.h"

/* The worker blocks its own CPU: switching between it and a blocker there would only add to the trace. */
static bool block_cpus(struct drain *drain, struct cpuset cpus)
{
	struct cpuset others = cpus_minus(cpus, cpus_only((unsigned)sched_getcpu()));

	(void)blockers_seize(drain->blockers, others, others, ARRIVAL_NSEC);
	if (cpus_any(cpus_minus(others, blockers_held(drain->blockers))))
		return false;
	blockers_move_in(drain->blockers, cpus);
	return true;
}

/* Writing to the log can sleep, which gives the worker's CPU away. So that waits, unless a ring needs the
 * room. */
static int turn_off_and_on(struct drain *drain, struct cpuset cpus)
{
	bool crowded = false;

	int r = events_switch_role(drain->events, cpus, ROLE_TRACE, false);
	CPUSET_FOREACH(cpu, &cpus)
		crowded |= ring_is_crowded(&drain->events->rings[cpu]);
	if (r >= 0 && crowded)
		r = collect(drain->collector);
	return r < 0 ? r : events_switch_role(drain->events, cpus, ROLE_TRACE, true);
}

static int drain_cpus(struct drain *drain)
{
	struct cpuset online = {0};

	CPUSET_FOREACH(cpu, &drain->cpus)
		if (drain->events->rings[cpu].records)
			cpuset_add(&online, cpu);
	if (!cpus_any(online))
		return collect(drain->collector);

	int r = collect(drain->collector);
	bool held = blockers_go_realtime(drain->blockers) && block_cpus(drain, online);
	if (r >= 0)
		r = collect(drain->collector);
	uint64_t from = now_nsec(CLOCK_MONOTONIC);

	tracker_begin_pause(drain->tracker, online);
	if (r >= 0)
		r = turn_off_and_on(drain, online);
	held &= blockers_release(drain->blockers);
	if (r >= 0)
		r = collect(drain->collector);

	if (!held || drain->tracker->intruded)
		drain_report_window(drain, from, !held, held ? "tasks ran" : "tasks may have run");
	else if (drain->spec->kernel)
		drain_report_window(drain, from, true, "interrupts may have been handled");
	return r;
}

/* A drain stops every task on its CPUs, so in `auto` they get at least as much time as it took. */
static void adapt(struct drain *drain, const struct drain_round *round)
{
	pace_observe(&drain->pace, round->ran + round->took, round->intake.trace_bytes,
		     round->intake.record_bytes);
	pace_rest(&drain->pace,
		  drain->spec->drain == DRAIN_GAPLESS ? round->took / REST_DIVISOR : round->took);
}

const struct drain_ops cpu_wide_drain = {
	.size = sizeof(struct drain),
	.realtime = true,
	.drain = drain_cpus,
	.adapt = adapt,
	.flush = drain_cpus,
};
