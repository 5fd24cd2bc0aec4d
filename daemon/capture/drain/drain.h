/* SPDX-License-Identifier: MIT */
/*
 * A drain gets the trace out of some sinks before they overflow. Each strategy for that is one file, with a
 * struct drain_ops. drains.c chooses the strategy for each sink, and runs the timers.
 */
#pragma once

#include <sys/queue.h>

#include "blockers.h"
#include "collect.h"
#include "pace.h"
#include "plan.h"

/* How long a CPU may take to come free. Only a task of higher real-time priority makes it that long. */
#define ARRIVAL_NSEC (NSEC_PER_SEC / 4)
#define FLUSH_ARRIVAL_NSEC NSEC_PER_SEC

#define FLUSH_ATTEMPTS 4

/* A strategy that has state of its own puts this at the start of a larger structure. */
struct drain {
	LIST_ENTRY(drain) link;
	const struct drain_ops *ops;
	struct events *events;
	const struct spec *spec;
	struct tracker *tracker;
	struct collector *collector;
	struct blockers *blockers;
	bool may_brake; /* as in the order */

	struct cpuset cpus;     /* the traced CPUs of its sinks */
	struct cpuset measured; /* those whose ETR has shown the true size of its buffer */
	struct pace pace;
	uint64_t period_start; /* CLOCK_MONOTONIC; the end of the last drain, unless `adapt` moves it */
	bool needs_timer;      /* even while the target sleeps, or has yet to run its exec */
};

/* One period of the timer. */
struct drain_round {
	uint64_t ran;  /* from the start of the period to the start of this drain */
	uint64_t took; /* this drain */
	uint64_t end;
	struct intake intake;
};

struct drain_ops {
	size_t size;   /* of the strategy's structure, which starts out as zeros */
	bool realtime; /* the worker and its blockers should run at real-time priority */

	/* Optional. `init` may open events, and `done` follows even if it fails. */
	int (*init)(struct drain *drain, struct failure *failure);
	void (*done)(struct drain *drain);

	/* The timer has run out: get the trace out of the sinks, and collect it. */
	int (*drain)(struct drain *drain);
	/* Sets the next period. */
	void (*adapt)(struct drain *drain, const struct drain_round *round);
	/* Collects all that has run so far, for a snapshot. It is called even if the drain mode is `off`. */
	int (*flush)(struct drain *drain);
	/* Optional. Called before the worker sleeps, whether or not a drain was due. */
	void (*before_sleep)(struct drain *drain);
	/* Optional. Called before and after the session is started or stopped. */
	int (*before_switch)(struct drain *drain);
	int (*after_switch)(struct drain *drain);
};

/* What several strategies need. */

/*
 * Turns tracing off, empties the rings and turns it on again. The kernel fixes a tracer's room at its
 * start.
 */
int drain_restart(struct collector *collector, struct cpuset cpus);

/* Reports that something ran, or may have, since tracing went off at `from`. */
void drain_report_window(const struct drain *drain, uint64_t from, bool possible, const char *what);

/* Gets the trace of a target that will not leave its CPUs, at the price of a gap. */
int drain_by_force(struct drain *drain);

/*
 * Makes the target leave its CPUs and collects its trace. Returns through ret_visited the CPUs that it
 * got.
 */
typedef int drain_visit_fn(struct drain *drain, uint64_t timeout_nsec, struct cpuset *ret_visited);

/* Flushes a per-task session by visits or, if the target will not leave its CPUs, at the price of a gap. */
int drain_flush_tasks(struct drain *drain, drain_visit_fn *visit);
