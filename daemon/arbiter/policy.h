/* SPDX-License-Identifier: MIT */
/* The limits that the admin sets. */
#pragma once

#include <sys/types.h>

#include "macro.h"

struct limits {
	uint64_t leases;         /* "leases": live at once; 4 */
	uint64_t readers;        /* "readers": 8 */
	uint64_t memory;         /* "memory": bytes of rings and logs; 256 MiB */
	uint64_t log_size;       /* "log-size": of a lease that does not choose; 32 MiB */
	uint64_t contested_usec; /* "contested-time": a holder's time once another user waits; 5 min */
	uint64_t detached_usec;  /* "detached-time": a detached lease's time between renewals; 1 h */
	uint64_t retention_usec; /* "retention-time": how long an ended detached lease is kept; 10 min */
};

struct user_limits {
	uid_t uid;
	struct limits limits;
};

struct policy {
	bool has_group; /* "group": who may trace when polkit is absent; sinkd, if it exists */
	gid_t group;
	char group_name[33];
	struct limits limits;      /* "limits" */
	struct user_limits *users; /* "users" */
	size_t n_users;
};

const struct limits *policy_limits(const struct policy *policy, uid_t uid);

/* The limits that a request is held to, which are none for a caller who is exempt. */
const struct limits *policy_enforced_limits(const struct policy *policy, uid_t uid, bool exempt);

void policy_done(struct policy *policy);
