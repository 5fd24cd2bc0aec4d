/* SPDX-License-Identifier: MIT */
/* Arithmetic on sets of CPUs by value, so that a choice of CPUs reads as one expression. */
#pragma once

#include "cpuset.h"

#define CPUS_NONE ((struct cpuset){0})

static inline struct cpuset cpus_only(unsigned cpu)
{
	struct cpuset set = {0};

	cpuset_add(&set, cpu);
	return set;
}

static inline struct cpuset cpus_or(struct cpuset a, struct cpuset b)
{
	cpuset_unite(&a, &b);
	return a;
}

static inline struct cpuset cpus_and(struct cpuset a, struct cpuset b)
{
	cpuset_intersect(&a, &b);
	return a;
}

static inline struct cpuset cpus_minus(struct cpuset a, struct cpuset b)
{
	cpuset_subtract(&a, &b);
	return a;
}

static inline bool cpus_any(struct cpuset set)
{
	return cpuset_next(&set, 0) < CPUS_MAX;
}
