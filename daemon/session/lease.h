/* SPDX-License-Identifier: MIT */
/* A session's claim on its sinks, from the queue to the last reader. */
#pragma once

#include "arbiter.h"
#include "delivery.h"
#include "permit.h"

#define LEASE_NAME_MAX 64

struct lease;

enum lease_state {
	LEASE_QUEUED,
	LEASE_READY,
	LEASE_RUNNING,
	LEASE_ENDED,
};

/* What a client asked of the lease, as against the capture. 0 is unset. */
struct lease_terms {
	char name[LEASE_NAME_MAX + 1];
	enum priority priority;
	bool detach;
	bool start;
	bool share;
	uint64_t wait_usec;
	uint64_t duration_usec;
	uint64_t max_bytes;
	uint64_t log_size;
};

/* What anyone may see change. Times are on CLOCK_REALTIME. */
struct lease_status {
	enum lease_state state;
	bool started;
	enum sinkd_reason reason;
	unsigned position;
	uint64_t since_usec;
	uint64_t deadline_usec;
};

/* What a caller is to a lease. */
enum standing {
	STANDING_OWNER, /* the owning connection or, if the lease is detached, any of its uid */
	STANDING_SAME_UID,
	STANDING_SHARER,
	STANDING_STRANGER,
};

enum operation_kind {
	OPERATION_AWAIT_GRANT, /* done when granted, or when the wait is for someone else */
	OPERATION_START,
	OPERATION_STOP,
	OPERATION_FLUSH,
	OPERATION_AWAIT_END,
};

/* Embedded in whatever asks. A lease's operations run in order, each to its end. */
struct operation {
	enum operation_kind kind;
	void (*done)(struct operation *operation, struct lease *lease, const struct failure *failure_or_null);

	TAILQ_ENTRY(operation) link;
	struct lease *lease;
	bool begun;
};

/* `done` is called later, exactly once, unless the operation is withdrawn. */
void lease_enqueue(struct lease *lease, struct operation *operation);
void operation_withdraw(struct operation *operation);

/* The one way out. The first reason stands; the cause may be NULL. */
void lease_end(struct lease *lease, enum sinkd_reason reason, const struct failure *cause);

/* Ends the lease, and takes it off the bus once it has ended. */
void lease_discard(struct lease *lease);

int lease_renew(struct lease *lease, struct failure *failure);

struct stream_request {
	struct caller *caller;
	enum reader_start start;
	bool snapshot;
	bool exempt;
};

/* Returns the reading end of a pipe. */
int lease_open_stream(struct lease *lease, const struct stream_request *request, struct failure *failure);
void lease_close_streams(struct lease *lease, const struct caller *caller);

enum standing lease_standing(const struct lease *lease, const struct caller *caller);

uint64_t lease_id(const struct lease *lease);
uid_t lease_uid(const struct lease *lease);
const struct lease_terms *lease_terms(const struct lease *lease);
const struct lease_status *lease_status(const struct lease *lease);
const struct spec *lease_spec(const struct lease *lease);
const struct claim *lease_claim(const struct lease *lease);
const struct delivery *lease_delivery(const struct lease *lease);

/* Why it ended. The message is empty if the reason says it all. */
const struct failure *lease_cause(const struct lease *lease);

/* The sinks that its trace lands in. */
struct device_set lease_sinks(const struct lease *lease);

const char *lease_state_name(enum lease_state state);
