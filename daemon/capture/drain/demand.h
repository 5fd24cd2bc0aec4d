/* SPDX-License-Identifier: MIT */
/*
 * Which CPUs other work wants. A held CPU is closed to everyone, and nothing shows who waits for it. So this
 * goes by the times in between: what was neither idle, nor the target's, nor the worker's, was someone
 * else's. It only computes.
 */
#pragma once

#include "tracker.h"

/* One CPU's counts, in nanoseconds. */
struct cpu_times {
	uint64_t free; /* the clock, less the time that the worker has occupied the CPU */
	uint64_t idle;
	uint64_t target;
};

/* All zeros to begin with. Times are on CLOCK_MONOTONIC. */
struct demand {
	struct cpuset wanted;
	uint64_t judged_at;
	struct cpuset occupied;
	uint64_t occupied_at;
	uint64_t occupied_nsec[CPUS_MAX];
	struct cpu_times last[CPUS_MAX]; /* at the CPU's last verdict */
};

/* From now on, the worker's threads occupy just these CPUs. */
void demand_occupy(struct demand *demand, struct cpuset cpus, uint64_t now);

/* Updates `wanted`, for the CPUs that have been free for long enough to tell. */
void demand_judge(struct demand *demand, const struct tracker *tracker, const uint64_t idle[static CPUS_MAX],
		  uint64_t now);
