/* SPDX-License-Identifier: MIT */
/*
 * Traces a tiny program on every sink. Since it is known to have run, a lack of trace is the machine's fault.
 */
#pragma once

#include "plan.h"

struct trials {
	struct sink_trial *items; /* one for each sink */
	size_t count;
	struct sinkd_error obstacle; /* what first left a CPU untested, such as another lease */
	struct sinkd_error failure;  /* the first error that a real recording would meet too */
};

/* It never delays or interrupts another lease. The result borrows from the status. 0 or -ENOMEM. */
int trials_run(struct trials *trials, struct sinkd_client *client, const struct sinkd_status *status,
	       const struct cpuset *forbidden);

void trials_done(struct trials *trials);
