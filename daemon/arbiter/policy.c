/* SPDX-License-Identifier: MIT */
#include "policy.h"

#define SMALL_MACHINE_CPUS 4

uint64_t limits_default_memory(unsigned n_cpus)
{
	return n_cpus <= SMALL_MACHINE_CPUS ? 256 * MIB : MIN(n_cpus * 128 * MIB, 8 * GIB);
}

static uint64_t memory_per_lease(const struct limits *limits)
{
	return limits->memory / MAX(limits->leases, (uint64_t)LEASES_DEFAULT);
}

uint64_t limits_default_log_size(const struct limits *limits)
{
	return MAX(32 * MIB, MIN(memory_per_lease(limits) / 2, 256 * MIB));
}

uint64_t limits_ring_budget(const struct limits *limits)
{
	return MAX(64 * MIB, memory_per_lease(limits) / 4);
}

const struct limits *policy_limits(const struct policy *policy, uid_t uid)
{
	for (size_t i = 0; i < policy->n_users; i++)
		if (policy->users[i].uid == uid)
			return &policy->users[i].limits;
	return &policy->limits;
}

const struct limits *policy_enforced_limits(const struct policy *policy, uid_t uid, bool exempt)
{
	static const struct limits none = {
		.leases = UINT64_MAX,
		.readers = UINT64_MAX,
		.memory = UINT64_MAX,
		.detached_usec = UINT64_MAX,
	};

	return exempt ? &none : policy_limits(policy, uid);
}

void policy_done(struct policy *policy)
{
	free(policy->users);
	policy->users = NULL;
	policy->n_users = 0;
}
