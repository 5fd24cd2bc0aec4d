/* SPDX-License-Identifier: MIT */
/*
 * The default drain of tasks on a shared sink. Ordinary threads make the target's CPUs switch, one after
 * another, and the kernel copies the sink when the last traced task has left. Nothing runs untraced.
 */
#include "drain.h"

struct sweeper {
	struct drain drain;
	uint64_t stopped_nsec; /* the tracker's, at the last drain */
};

static int sweep(struct drain *drain, struct cpuset cpus, uint64_t timeout_nsec, struct cpuset *ret_visited)
{
	tracker_listen(drain->tracker, cpus);
	*ret_visited = blockers_sweep(drain->blockers, cpus, timeout_nsec);
	int r = collect(drain->collector);
	tracker_forget_silent(drain->tracker, *ret_visited);
	return r;
}

/* A CPU that cannot be had needs no gap here: if its sink wraps meanwhile, the next chunk says so. */
static int sweep_overdue(struct drain *drain)
{
	int r = collect(drain->collector);
	struct cpuset cpus = plan_sweep(drain->spec, drain->tracker->target, drain->cpus,
					events_intake(drain->events, drain->cpus).copied);

	return r < 0 || !cpus_any(cpus) ? r : sweep(drain, cpus, ARRIVAL_NSEC, &cpus);
}

/* The target runs on while a blocker waits for its CPU. Only the kernel's stop and copy cost it time. */
static void adapt(struct drain *drain, const struct drain_round *round)
{
	struct sweeper *sweeper = container_of(drain, struct sweeper, drain);
	struct cpuset busy = cpus_and(plan_busy(drain->tracker->target), drain->cpus);
	uint64_t elapsed = round->ran + round->took;
	uint64_t stopped = MIN(drain->tracker->stopped_nsec - sweeper->stopped_nsec, elapsed);

	sweeper->stopped_nsec = drain->tracker->stopped_nsec;
	pace_observe(&drain->pace, elapsed - stopped, round->intake.trace_bytes, round->intake.record_bytes);
	pace_spare_slow_sink(&drain->pace, drain->tracker->quickest_stop);
	pace_bound_slowdown(&drain->pace, elapsed - stopped, stopped);

	/* A worker that falls behind a lone task moves to its CPU, where the copying slows the task down. */
	if (pace_is_behind(&drain->pace, round->intake.trace_bytes, round->end) && cpuset_count(&busy) == 1)
		blockers_move_in(drain->blockers, busy);
	else
		blockers_move_out(drain->blockers);
}

static int visit(struct drain *drain, uint64_t timeout_nsec, struct cpuset *ret_visited)
{
	return sweep(drain, cpus_and(plan_busy(drain->tracker->target), drain->cpus), timeout_nsec,
		     ret_visited);
}

static int flush(struct drain *drain)
{
	return drain_flush_tasks(drain, visit);
}

const struct drain_ops sweep_drain = {
	.size = sizeof(struct sweeper),
	.drain = sweep_overdue,
	.adapt = adapt,
	.flush = flush,
};
