/* SPDX-License-Identifier: MIT */
/* A request for a lease that has been validated and authorised. */
#pragma once

#include "arbiter.h"
#include "permit.h"

#define LEASE_NAME_MAX 64

/* What a client asked of the lease, as against the capture. 0 is unset. */
struct lease_terms {
	char name[LEASE_NAME_MAX + 1];
	enum priority priority;
	bool detach;
	bool start;
	bool share;
	bool wait_children;
	uint64_t wait_usec;
	uint64_t duration_usec;
	uint64_t max_bytes;
	uint64_t log_size;
};

/* All borrowed. */
struct application {
	struct caller *caller;
	const struct request *request;
	const struct spec *spec;
	const struct task *target; /* NULL unless the spec has one target */
	const struct task *first;  /* the same, or one of several processes */
	const struct permit *permit;
	const struct lease_terms *terms;
	bool exempt; /* from the uid's limits */
};
