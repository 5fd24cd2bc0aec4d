/* SPDX-License-Identifier: MIT */
/* Which CPUs a drain has to take. These functions only compute. */
#pragma once

#include "tracker.h"

/* The CPUs where the target runs, or would run had it not been preempted. */
static inline struct cpuset plan_busy(struct whereabouts target)
{
	return cpus_or(target.running, target.waiting);
}

/* The session's CPUs that share a sink with any of these. */
struct cpuset plan_neighbours(const struct spec *spec, struct cpuset cpus);

/* Whether any two of the session's CPUs share a sink. */
bool plan_can_race(const struct spec *spec);

/* One of these CPUs for each of their sinks. `turn` is kept between calls, so that the CPUs take turns. */
struct cpuset plan_one_per_sink(const struct spec *spec, struct cpuset cpus, unsigned *turn);

/*
 * The next CPU for an anchor that was on `last`, or CPUS_MAX if none is free. The free CPUs take turns, those
 * that are not `busy` first. It stays only if there is no other.
 */
unsigned plan_anchor(struct cpuset free, struct cpuset busy, unsigned last);

/* The CPUs to sweep. A target that switches often enough drains its sink by itself, and is left alone. */
struct cpuset plan_sweep(const struct spec *spec, struct whereabouts target, struct cpuset among,
			 struct cpuset copied);

/*
 * Whether a sink with tasks on several of the swept CPUs brought no chunk. One task was then back on its
 * CPU before the last had left, so that the kernel made no copy.
 */
bool plan_sweep_failed(const struct spec *spec, struct cpuset swept, struct cpuset copied);
