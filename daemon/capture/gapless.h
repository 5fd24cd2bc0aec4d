/* SPDX-License-Identifier: MIT */
/* The gapless drain of tasks, which keeps them off their CPUs until the trace is safe. */
#pragma once

#include "worker.h"

/* Unless ordinary tasks get 5% of a CPU, the kernel takes it for them, at a time when we cannot drain. */
#define REST_DIVISOR 12

/* Whether the first reader is so far behind that the target has to wait for it. */
bool gapless_reader_lags(struct worker *worker);

/*
 * Drains the target's sinks on these CPUs, and returns as collect does. -ETIMEDOUT if one of the
 * target's CPUs did not come free.
 */
int gapless_drain(struct worker *worker, const struct cpuset *among, uint64_t timeout_nsec,
		  struct cpuset *ret_visited);
