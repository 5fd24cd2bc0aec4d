/* SPDX-License-Identifier: MIT */
/*
 * One spell of holding the sinks: the last checks, then one worker from its start to its exit.
 *
 * A lease that yields or backs off frees its grant and later makes a new one, so nothing here is reset.
 */
#pragma once

#include "session.h"

struct grant;

struct grant_outcome {
	enum sinkd_reason reason; /* why it could not go on; none if it was asked to close, and did */
	struct failure cause;
	bool was_tracing; /* with a reason, its last trace is lost */
	enum sinkd_gap_cause
		outdated; /* if set, its events covered a task that they should not, and this is the cost */
	bool yielded;
	bool tasks_alive; /* when it closed, some of the tasks that it traced were still there */
};

/* Embedded in the grant's lease. The calls come from the loop, never from within a function below. */
struct grant_listener {
	void (*ready)(struct grant_listener *listener);
	/* There is more in the log. */
	void (*captured)(struct grant_listener *listener);
	/* A trigger has fired, and its snapshot has this number. */
	void (*kept)(struct grant_listener *listener, uint64_t number);
	/* No task is left to trace. The grant stays open until it is closed. The cause may be NULL. */
	void (*idle)(struct grant_listener *listener, enum sinkd_reason reason, const struct failure *cause);
	/* The last call: the worker and its events are gone, and the log is the session's again. */
	void (*closed)(struct grant_listener *listener, struct grant_outcome outcome);
};

/* `rights` are those that polkit must confirm first. NULL if out of memory. */
struct grant *grant_new(struct session *session, unsigned rights, struct grant_listener *listener);
struct grant *grant_free(struct grant *grant);

/* These two are for a grant that is ready and not busy. */
void grant_set_tracing(struct grant *grant, bool tracing);
void grant_flush(struct grant *grant);

/* Either has the worker drain and exit, and `closed` follows. The outcome tells which came first. */
void grant_yield(struct grant *grant);
void grant_close(struct grant *grant);

/* Whether it is in a step that ends by itself, and soon. */
bool grant_is_busy(const struct grant *grant);

/* Whether the sudden end of its worker would lose trace. */
bool grant_is_capturing(const struct grant *grant);
