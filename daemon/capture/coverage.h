/* SPDX-License-Identifier: MIT */
/* Losses that leave no record: a target on a CPU without trace, and a traced CPU that goes offline. */
#pragma once

#include "collect.h"

/* All zeros to begin with. */
struct coverage {
	uint64_t checked;                 /* CLOCK_MONOTONIC of the last check */
	uint64_t untraced_nsec[CPUS_MAX]; /* the target's time on each untraced CPU, as of that check */
};

/* Adds the gaps since the last call, if the session is started, and reopens CPUs that are back online. */
int coverage_check(struct coverage *coverage, struct collector *collector);

/* When to check next, or UINT64_MAX. */
uint64_t coverage_next_due(const struct coverage *coverage, const struct collector *collector);
