/* SPDX-License-Identifier: MIT */
/* Saves the snapshots that a lease's triggers have kept, each in a file of its own, and frees them in the
 * daemon. */
#pragma once

#include "outcome.h"

struct kept {
	const struct options *options;
	struct outcome *outcome;
	struct sinkd_lease *lease;
	uint64_t last_number;       /* of those that were saved, or could not be */
	struct sinkd_totals totals; /* of all that were saved */
	uint64_t due_usec;          /* when to look again, on CLOCK_MONOTONIC */
	uint64_t interval_usec;
};

/* The lease's callback points to it until the lease is freed. */
void kept_begin(struct kept *kept, struct sinkd_lease *lease, const struct options *options,
		struct outcome *outcome);

/*
 * If that is due, saves what waits and caches the binaries that have been mapped. Errors go to the outcome.
 */
void kept_tick(struct kept *kept);

/*
 * Saves what still waits, and tells of what was missed. With `alone`, nothing else was saved for the outcome.
 */
void kept_end(struct kept *kept, bool alone);
