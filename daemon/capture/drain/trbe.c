/* SPDX-License-Identifier: MIT */
/*
 * The default drain of TRBEs, for tasks and CPU-wide. A TRBE writes straight into its ring, but hands the
 * trace over only when it stops. Its own interrupt would stop it with a pause, so the timer has the kernel
 * restart it in place, which loses nothing and takes no CPU from the target. Only when the copying falls
 * behind do guard threads slow the target down.
 */
#include "drain.h"

struct trbes {
	struct drain drain;
	struct cpuset guarded; /* none when CPU-wide, since there are no tasks to follow then */
	bool behind;
	uint64_t n_records; /* the collector's, when the worker last went to sleep */
};

/* With `all` false, it spares the CPUs that have handed over a chunk by themselves since the last drain. */
static int publish_and_collect(struct drain *drain, bool all)
{
	struct whereabouts target;

	int r = collect_peek(drain->collector, &target);
	struct cpuset cpus =
		drain->spec->scope == SCOPE_CPUS ? drain->cpus : cpus_and(target.running, drain->cpus);
	CPUSET_FOREACH(cpu, &cpus) {
		const struct ring *ring = &drain->events->rings[cpu];

		if (r >= 0 && (all || ring_head(ring) < ring->aux_next + drain->pace.trace_aim / 8))
			r = ring_publish(ring, drain->spec);
	}
	return r < 0 ? r : collect(drain->collector);
}

/* By the time that brakes are needed, the worker has no time left to make their threads. */
static int init(struct drain *drain, _unused_ struct failure *failure)
{
	if (drain->may_brake)
		blockers_fit_brakes(drain->blockers, drain->cpus);
	return 0;
}

/*
 * Several busy tasks can outrun the copying within one round, so they get guards before they have. The
 * scheduler moves a braked task to any idle CPU, so with brakes every CPU gets one.
 */
static void widen_guard(struct trbes *trbes, struct whereabouts target)
{
	const struct drain *drain = &trbes->drain;
	struct cpuset running = cpus_and(target.running, drain->cpus);

	if (trbes->behind || cpuset_count(&running) > 1)
		trbes->guarded = drain->may_brake
					 ? drain->cpus
					 : cpus_or(trbes->guarded, cpus_and(plan_busy(target), drain->cpus));
}

/* Brakes wake on CPUs that others use too, so they look only as often as the busiest target would need. */
static void stand_guards(const struct trbes *trbes)
{
	const struct drain *drain = &trbes->drain;

	blockers_guard(drain->blockers, drain->events->rings, trbes->guarded,
		       drain->may_brake ? drain->pace.longest / 2 : drain->pace.period);
}

/* The guards come first, since the copying may take longer than the rings take to fill. */
static int drain_rings(struct drain *drain)
{
	struct trbes *trbes = container_of(drain, struct trbes, drain);
	struct whereabouts target;

	int r = collect_peek(drain->collector, &target);
	if (r < 0)
		return r;
	widen_guard(trbes, target);
	stand_guards(trbes);
	return publish_and_collect(drain, false);
}

static int flush(struct drain *drain)
{
	return publish_and_collect(drain, true);
}

/* The target runs on during the copying, so the next drain is due a period after this one began. */
static void adapt(struct drain *drain, const struct drain_round *round)
{
	drain->period_start -= round->took;
	pace_observe(&drain->pace, round->ran, round->intake.trace_bytes, round->intake.record_bytes);
	container_of(drain, struct trbes, drain)->behind =
		pace_is_behind(&drain->pace, round->intake.trace_bytes, round->end);
}

static void post_guards(struct drain *drain)
{
	struct trbes *trbes = container_of(drain, struct trbes, drain);
	struct cpuset running = cpus_and(drain->tracker->target.running, drain->cpus);
	bool idle = drain->collector->n_records == trbes->n_records && !cpus_any(running);

	trbes->n_records = drain->collector->n_records;
	if (idle || drain->spec->drain == DRAIN_OFF)
		trbes->guarded = CPUS_NONE;
	else
		widen_guard(trbes, drain->tracker->target);
	stand_guards(trbes);
}

const struct drain_ops trbe_drain = {
	.size = sizeof(struct trbes),
	.init = init,
	.drain = drain_rings,
	.adapt = adapt,
	.flush = flush,
	.before_sleep = post_guards,
};
