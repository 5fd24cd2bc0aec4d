/* SPDX-License-Identifier: MIT */
/* Gets trace out of the sinks, which have no interrupt and are copied only when their last source stops. */
#pragma once

#include "worker.h"

int drain_prepare(struct worker *worker, struct failure *failure);

/* Trace is piling up in some sink, so the timer must run. */
bool drain_is_pending(const struct worker *worker);

/* Collects, drains if the timer says so, and recovers from truncation. Returns 1 if anything came. */
int drain_tick(struct worker *worker);

/* Brings out all that has run so far, whatever the drain mode. */
int drain_flush(struct worker *worker);
