/* SPDX-License-Identifier: MIT */
#include "policy.h"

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
