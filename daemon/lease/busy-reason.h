/* SPDX-License-Identifier: MIT */
/* Tells the loser who has the sink. Only what is public goes in, and so never the holder's target. */
#pragma once

#include "claim.h"

/* A lease that is in the way. */
struct obstacle {
	const struct claim *claim;
	const struct spec *spec;
	uint64_t id;
	uid_t uid;
	const char *name;
	bool is_waiter;
	bool takes_turns; /* with the loser, if that queues */
	uint64_t age_usec;
	uint64_t left_usec;           /* until it expires; USEC_INFINITY if it does not */
	uint64_t left_if_queued_usec; /* the same, once the loser waits for it */
};

/* Both return -EBUSY with the reason. The second returns 0 if no sysfs user is in the way. */
int busy_explain(const struct topology *topology, const struct claim *wanted, const struct obstacle *obstacle,
		 struct failure *failure);
int busy_check_sysfs(const struct topology *topology, const struct spec *spec, struct failure *failure);
