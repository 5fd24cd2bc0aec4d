/* SPDX-License-Identifier: MIT */
#include "plan.h"

struct cpuset plan_neighbours(const struct spec *spec, struct cpuset cpus)
{
	struct cpuset all = {0};

	CPUSET_FOREACH(cpu, &cpus) {
		if (cpuset_has(&all, cpu))
			continue;
		CPUSET_FOREACH(other, &spec->cpus)
			if (spec->routes[other].device == spec->routes[cpu].device)
				cpuset_add(&all, other);
	}
	return all;
}

struct cpuset plan_one_per_sink(const struct spec *spec, struct cpuset cpus, unsigned *turn)
{
	struct cpuset chosen = {0};

	while (cpus_any(cpus)) {
		unsigned cpu = cpuset_next(&cpus, *turn + 1);

		*turn = cpu < CPUS_MAX ? cpu : cpuset_next(&cpus, 0);
		cpuset_add(&chosen, *turn);
		cpus = cpus_minus(cpus, cpus_or(chosen, plan_neighbours(spec, cpus_only(*turn))));
	}
	return chosen;
}

struct cpuset plan_sweep(const struct spec *spec, struct whereabouts target, struct cpuset among,
			 struct cpuset copied)
{
	struct cpuset overdue = cpus_minus(among, plan_neighbours(spec, copied));

	return cpuset_overlaps(&overdue, &target.running) ? cpus_and(overdue, plan_busy(target)) : CPUS_NONE;
}

bool plan_sweep_failed(const struct spec *spec, struct cpuset swept, struct cpuset copied)
{
	struct cpuset left = cpus_minus(swept, plan_neighbours(spec, copied));

	return cpus_any(cpus_minus(left, plan_one_per_sink(spec, left, &(unsigned){0})));
}
