/* SPDX-License-Identifier: MIT */
/*
 * The default drain of TRBEs, for tasks and CPU-wide. A TRBE writes straight into its ring, but hands the
 * trace over only when it stops. Its own interrupt would stop it with a pause, so the timer has the kernel
 * restart it in place, which loses nothing and takes no CPU from the target.
 */
#include "drain.h"

static int publish_and_collect(struct drain *drain)
{
	struct whereabouts target;

	int r = collect_peek(drain->collector, &target);
	struct cpuset cpus =
		drain->spec->scope == SCOPE_CPUS ? drain->cpus : cpus_and(target.running, drain->cpus);
	CPUSET_FOREACH(cpu, &cpus)
		r = r < 0 ? r : ring_publish(&drain->events->rings[cpu], drain->spec);
	return r < 0 ? r : collect(drain->collector);
}

/* The target runs on during the copying, so the next drain is due a period after this one began. */
static void adapt(struct drain *drain, const struct drain_round *round)
{
	drain->period_start -= round->took;
	pace_observe(&drain->pace, round->ran, round->intake.trace_bytes, round->intake.record_bytes);
}

const struct drain_ops trbe_drain = {
	.size = sizeof(struct drain),
	.drain = publish_and_collect,
	.adapt = adapt,
	.flush = publish_and_collect,
};
