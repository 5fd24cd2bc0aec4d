/* SPDX-License-Identifier: MIT */
#include "plan.h"

static struct cpuset cpus_of(const struct sinkd_sink_info *sink)
{
	struct cpuset cpus = {0};

	return cpuset_parse(sink->cpus, &cpus) < 0 ? (struct cpuset){0} : cpus;
}

void plan_init(struct sink_trial *trial, const struct sinkd_sink_info *sink, const struct cpuset *usable)
{
	*trial = (struct sink_trial){.sink = sink, .pending = cpus_of(sink), .untested = cpus_of(sink)};
	cpuset_intersect(&trial->pending, usable);
	cpuset_subtract(&trial->untested, usable);
}

/* A request names sinks and CPUs apart, so no CPU may reach two sinks of one round. */
struct cpuset plan_next_round(struct sink_trial *trials, size_t n_trials)
{
	struct cpuset round = {0}, reaching = {0};

	for (struct sink_trial *trial = trials; trial < trials + n_trials; trial++) {
		struct cpuset cpus = cpus_of(trial->sink);

		trial->in_round = (struct cpuset){0};
		if (cpuset_count(&trial->pending) == 0 || cpuset_overlaps(&cpus, &reaching))
			continue;
		cpuset_unite(&reaching, &cpus);
		CPUSET_FOREACH(cpu, &trial->pending) {
			if (cpuset_count(&round) == ROUND_CPUS_MAX)
				break;
			cpuset_add(&round, cpu);
			cpuset_add(&trial->in_round, cpu);
		}
		cpuset_subtract(&trial->pending, &trial->in_round);
	}
	return round;
}
