/* SPDX-License-Identifier: MIT */
/* What would prevent a gap the next time. Only what applies to this session, and is allowed, is offered. */
#pragma once

#include "cpuset.h"
#include "options.h"

#define REMEDY_MAX 512

/* What the daemon says about the session. All is 0 where there is no daemon to ask, as in convert. */
struct circumstances {
	enum sinkd_scope scope;
	enum sinkd_drain drain;
	struct cpuset cpus;
	bool is_detached; /* only then does the log keep what a reader has had */
	bool is_flight_recorder;
	bool has_fixed_sink; /* an ETF or ETB, whose size no option changes */
	bool may_be_gapless;
	bool may_be_exact;      /* the same right, but a daemon before 1.1 lacks the mode */
	uint64_t larger_buffer; /* a size that the user's limits allow, or 0 */
	uint64_t larger_log;    /* likewise */
};

void circumstances_inquire(struct circumstances *circumstances, struct sinkd_client *client,
			   struct sinkd_lease *lease, const struct options *options);

/* The remedies as one phrase, which is empty if there is none. */
const char *remedy_describe(enum sinkd_gap_cause cause, enum sinkd_reason ending,
			    const struct options *options, const struct circumstances *circumstances,
			    char buffer[static REMEDY_MAX]);
