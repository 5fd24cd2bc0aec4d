/* SPDX-License-Identifier: MIT */
/* Opens a session's events, and switches them together. */
#pragma once

#include "worker.h"

/* Chooses the CPUs and reads their tracers. */
int events_prepare(struct worker *worker, struct failure *failure);

/* Opens and maps everything, with only the tracking events enabled. */
int events_open(struct worker *worker, struct failure *failure);

/* The same for one CPU of a CPU-wide session. */
int events_open_cpu(struct worker *worker, unsigned cpu, struct failure *failure);
void events_close(struct worker *worker);

/* All but the tracking events. */
int events_enable(const struct worker *worker, const struct cpuset *cpus);
int events_disable(const struct worker *worker, const struct cpuset *cpus);

int events_enable_role(const struct worker *worker, const struct cpuset *cpus, enum role role);
int events_disable_role(const struct worker *worker, const struct cpuset *cpus, enum role role);
