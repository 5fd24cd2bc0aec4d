/* SPDX-License-Identifier: MIT */
/* The times of ended leases, summed for each user and sink. */
#pragma once

#include <sys/types.h>

#include "array.h"

#define LEDGER_SINK_MAX 64

/* The fields of one end record, as the journal has them. NULL where it has none. */
struct end_record {
	const char *uid;
	const char *sinks; /* as in "a, b" */
	const char *held_usec;
	const char *waited_usec;
};

struct ledger_row {
	uid_t uid;
	char sink[LEDGER_SINK_MAX];
	uint64_t leases;
	uint64_t held_usec;
	uint64_t waited_usec;
};

/* Zeroed, it is empty. */
struct ledger {
	struct buffer rows; /* by uid, then by sink */
	uint64_t left_out;  /* records without times, as sinkd 1.0 wrote them, and malformed ones */
};

/* A lease counts in full for each of its sinks. 0 or -ENOMEM. */
int ledger_add(struct ledger *ledger, const struct end_record *record);
void ledger_done(struct ledger *ledger);
