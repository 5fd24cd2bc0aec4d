/* SPDX-License-Identifier: MIT */
/* sinkd.json. */
#include "fuzz.h"

#include "config.h"

static void check_limits(const struct limits *limits)
{
	require(limits->log_size > 0 && limits->log_size < limits->memory && limits->detached_usec > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct failure failure = {0};
	struct policy policy;
	size_t lines = 1;

	if (is_refusal(config_parse((struct config_source){.path = "f"}, (const char *)data, size, &policy,
				    &failure),
		       &failure)) {
		unsigned long line = strtoul(failure.message + strlen("f:"), NULL, 10);

		for (size_t i = 0; i < size; i++)
			lines += data[i] == '\n';
		/* A fault of syntax has a line, and any other has a key. */
		require(failure.message[strlen("f:")] == ' ' || (line >= 1 && line <= lines));
		return 0;
	}

	check_limits(&policy.limits);
	for (size_t i = 0; i < policy.n_users; i++) {
		require(policy_limits(&policy, policy.users[i].uid) == &policy.users[i].limits);
		check_limits(&policy.users[i].limits);
	}
	policy_done(&policy);
	return 0;
}
