/* SPDX-License-Identifier: MIT */
#include "whereabouts.h"

struct cpuset busy_cpus(const struct worker *worker, const struct cpuset *among)
{
	struct cpuset busy = worker->ledger.target.running;

	cpuset_unite(&busy, &worker->ledger.target.waiting);
	if (worker_is_cpu_wide(worker))
		CPUSET_FOREACH(cpu, among)
			if (worker->rings[cpu].records)
				cpuset_add(&busy, cpu);
	cpuset_intersect(&busy, among);
	return busy;
}

struct cpuset with_neighbours(const struct worker *worker, const struct cpuset *cpus)
{
	const struct spec_route *routes = worker->order.spec.routes;
	struct cpuset all = {0};

	CPUSET_FOREACH(cpu, cpus) {
		if (cpuset_has(&all, cpu))
			continue;
		CPUSET_FOREACH(other, &worker->covered)
			if (routes[other].device == routes[cpu].device)
				cpuset_add(&all, other);
	}
	return all;
}

void forget_silent(struct worker *worker, const struct cpuset *visited)
{
	struct cpuset silent = *visited;

	cpuset_subtract(&silent, &worker->ledger.heard);
	cpuset_subtract(&worker->ledger.target.running, &silent);
}
