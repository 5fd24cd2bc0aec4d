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

bool plan_can_race(const struct spec *spec)
{
	CPUSET_FOREACH(cpu, &spec->cpus)
		if (spec->routes[cpu].kind != DEVICE_TRBE &&
		    cpus_any(cpus_minus(plan_neighbours(spec, cpus_only(cpu)), cpus_only(cpu))))
			return true;
	return false;
}

static unsigned next_in_turn(struct cpuset cpus, unsigned last)
{
	unsigned cpu = last < CPUS_MAX ? cpuset_next(&cpus, last + 1) : CPUS_MAX;

	return cpu < CPUS_MAX ? cpu : cpuset_next(&cpus, 0);
}

unsigned plan_anchor(struct cpuset free, struct cpuset busy, unsigned last)
{
	unsigned spare = next_in_turn(cpus_minus(free, busy), last);

	return spare < CPUS_MAX && spare != last ? spare : next_in_turn(free, last);
}

struct cpuset plan_one_per_sink(const struct spec *spec, struct cpuset cpus, unsigned *turn)
{
	struct cpuset chosen = {0};

	while (cpus_any(cpus)) {
		*turn = next_in_turn(cpus, *turn);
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
