/* SPDX-License-Identifier: MIT */
#include "policy.h"

const struct limits *policy_limits(const struct policy *policy, uid_t uid)
{
	for (size_t i = 0; i < policy->n_users; i++)
		if (policy->users[i].uid == uid)
			return &policy->users[i].limits;
	return &policy->limits;
}

void policy_done(struct policy *policy)
{
	free(policy->users);
	policy->users = NULL;
	policy->n_users = 0;
}
