/* SPDX-License-Identifier: MIT */
/* Divides the test of every path, from each CPU to each of its sinks, into few leases. */
#pragma once

#include <sinkd/sinkd.h>

#include "cpuset.h"

/* Fewer than the 111 trace IDs that older kernels have for the whole machine. */
#define ROUND_CPUS_MAX 64U

/* Each CPU that reaches the sink is in one of these sets. */
struct sink_trial {
	const struct sinkd_sink_info *sink;
	struct cpuset pending;
	struct cpuset in_round;
	struct cpuset traced;
	struct cpuset silent; /* they ran the test program, and no trace came */
	struct cpuset untested;
};

/* CPUs that are not usable stay untested. */
void plan_init(struct sink_trial *trial, const struct sinkd_sink_info *sink, const struct cpuset *usable);

/* Moves some pending CPUs into the round, and yields them all. There are none once the plan is done. */
struct cpuset plan_next_round(struct sink_trial *trials, size_t n_trials);
