/* SPDX-License-Identifier: MIT */
/* Losses that leave no record: a target on a CPU without trace, and a traced CPU that goes offline. */
#pragma once

#include "worker.h"

/* Adds the gaps since the last call, if started, and reopens CPUs that are back. */
int coverage_check(struct worker *worker);

/* When to check next, or UINT64_MAX. */
uint64_t coverage_next_due(const struct worker *worker);
