/* SPDX-License-Identifier: MIT */
/* Which CPUs a drain has to visit. */
#pragma once

#include "worker.h"

/* Of these CPUs, those where the target is, or would be but for the worker. */
struct cpuset busy_cpus(const struct worker *worker, const struct cpuset *among);

/* Adds the CPUs that share a sink with one of these. */
struct cpuset with_neighbours(const struct worker *worker, const struct cpuset *cpus);

/* A CPU that switched and has no record to show for it did not have the target after all. */
void forget_silent(struct worker *worker, const struct cpuset *visited);
