/* SPDX-License-Identifier: MIT */
/* One capture, across all its grants: what is traced, on whose authority, and the log that it goes to. */
#pragma once

#include "application.h"
#include "host.h"
#include "protocol.h"
#include "sharers.h"

/* Anyone may read this. Only session.c changes it, apart from what the delivery's own functions do. */
struct session {
	const struct host *host;
	struct caller *owner;
	struct lease_terms terms;
	struct spec spec;
	struct permit permit;
	bool exempt;            /* its owner was known to be exempt from limits */
	struct task target;     /* TASK_NONE unless the spec has one target */
	struct program program; /* what the target ran at the request, so that its exec can be noticed */
	int filter_fds[FILTERS_MAX];
	struct delivery delivery;
	struct sharers sharers;
	uint32_t generation; /* how many workers have written a SEGMENT */
	uint64_t first_grant_ticks;
};

int session_new(const struct host *host, const struct application *application,
		const struct delivery_setup *log, struct session **ret);
struct session *session_free(struct session *session);

/* What an earlier run of the daemon has left of a session. The fds are borrowed. */
struct session_past {
	int log_fd;
	int checkpoint_fd;
	struct program program;
	uint64_t first_grant_ticks;
	bool exempt;
};

/* Has a new session carry on from there. */
int session_resume(struct session *session, const struct session_past *past);

/* The owner's, even if it is exempt from some of them. */
const struct limits *session_limits(const struct session *session);

struct snapshot_payer session_snapshot_payer(const struct session *session);

/* Closes what only a worker needs. The log and its readers stay. */
void session_let_go_of_target(struct session *session);

/* -EPERM if the owner may no longer trace the target, and -ESRCH if it has only exited. */
int session_recheck(struct session *session, struct failure *failure);

/* Whether tracing is to begin at an exec that the target has not yet made. */
bool session_awaits_exec(const struct session *session);

/* Rechecks the target as session_recheck does, and then writes the next worker's order. */
int session_prepare_order(struct session *session, struct capture_order *ret, struct failure *failure);
void session_count_segment(struct session *session);

/* Whether the applicant asks for this very session, and may read it. */
bool session_suits(const struct session *session, const struct application *application);
int session_add_sharer(struct session *session, const struct application *application);

/* What a caller is to a session and its lease. */
enum standing {
	STANDING_OWNER, /* the owning connection or, if the lease is detached, any of its uid */
	STANDING_SAME_UID,
	STANDING_SHARER,
	STANDING_STRANGER,
};

enum standing session_standing(const struct session *session, const struct caller *caller);

struct stream_request {
	struct caller *caller;
	enum reader_start start;
	bool snapshot;
	const struct snapshot *kept; /* to read this one, instead of the log */
	bool exempt;
};

/* Returns the reading end of a pipe. */
int session_open_stream(struct session *session, const struct stream_request *request,
			struct failure *failure);
