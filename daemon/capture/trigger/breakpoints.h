/* SPDX-License-Identifier: MIT */
/*
 * The hardware breakpoints of one trigger on one thread: at a function's entry and, to time its calls, where
 * they return to. The thread's heirs inherit them, up to their next exec. Their samples go to the session's
 * rings.
 */
#pragma once

#include "events.h"
#include "list.h"

/* A CPU has six breakpoints as a rule, and a task may have both these and a set that it has inherited. */
#define RETURN_SITES 2

struct return_site {
	uint64_t wanted; /* 0 until it is first needed */
	uint64_t set;
};

struct breakpoints {
	LIST_ENTRY(breakpoints) link;
	unsigned references;
	struct breakpoints *inherited; /* those of the thread's parent, which it may have as well; or NULL */
	const struct events *events;
	pid_t tid;
	uint64_t entry;
	uint64_t opened_at; /* CLOCK_MONOTONIC */
	bool enabled;

	struct return_site returns[RETURN_SITES];
	unsigned newest_return; /* the index of the one that was wanted last */

	struct buffer
		handles; /* of struct perf_evsel *: for each CPU, the entry's and then each return site's */
	size_t per_cpu;
	uint64_t first_id; /* the kernel numbers events in the order of their opening */
	uint64_t last_id;
};

LIST_HEAD(breakpoints_list, breakpoints);

/* Opens them disabled, which needs the capability. -ENOSPC if the thread has too few breakpoints left. */
int breakpoints_open(struct breakpoints_list *list, const struct events *events, pid_t tid, uint64_t entry,
		     bool with_returns, struct breakpoints **ret);
struct breakpoints *breakpoints_ref(struct breakpoints *breakpoints);
struct breakpoints *breakpoints_unref(struct breakpoints *breakpoints);

/* Asks for a breakpoint at this return address, in place of the one that has been wanted least lately. */
void breakpoints_want_return(struct breakpoints *breakpoints, uint64_t address);

/* Tells the kernel what has changed. */
int breakpoints_apply(struct breakpoints *breakpoints, bool enabled);

/* The set that has this event: these, or some that were inherited. NULL if none has. */
const struct breakpoints *breakpoints_find_event(const struct breakpoints *breakpoints, uint64_t id);

/* Fails unless a task can have breakpoints for all of the spec's triggers at once. */
int breakpoints_check(const struct events *events, struct failure *failure);
