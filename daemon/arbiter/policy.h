/* SPDX-License-Identifier: MIT */
/* The limits that the admin sets. */
#pragma once

#include <sys/types.h>

#include "macro.h"

#define LEASES_DEFAULT 4

/* sinkd.json(5) has the keys and their defaults. */
struct limits {
	uint64_t leases; /* live at once */
	uint64_t readers;
	uint64_t memory;         /* bytes of rings and logs */
	uint64_t log_size;       /* of a lease that does not choose */
	uint64_t contested_usec; /* a holder's time once another user waits */
	uint64_t slice_usec;     /* a background lease's turn, when others wait for theirs */
	uint64_t detached_usec;  /* a detached lease's time between renewals */
	uint64_t retention_usec; /* how long an ended detached lease is kept */
};

/*
 * The defaults that follow from the machine and from the other limits. They let a user have all their leases.
 */
uint64_t limits_default_memory(unsigned n_cpus);
uint64_t limits_default_log_size(const struct limits *limits);
uint64_t limits_ring_budget(const struct limits *limits);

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
