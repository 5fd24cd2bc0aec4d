/* SPDX-License-Identifier: MIT */
/* Shared by the files that make up a lease and the broker. Nothing above session/ includes this. */
#pragma once

#include "broker.h"
#include "ids.h"
#include "loop.h"
#include "worker.h"

/* What even an empty, ended lease is charged, which bounds how many a uid can leave behind. */
#define LEASE_MEMORY_MIN MIB

enum phase {
	PHASE_WAITING,     /* for the arbiter */
	PHASE_AUTHORIZING, /* it had to queue, so its rights are asked about again */
	PHASE_OPENING,
	PHASE_BACKING_OFF, /* someone outside sinkd is in the way */
	PHASE_GRANTED,
	PHASE_YIELDING,
	PHASE_ENDING,
	PHASE_ENDED,
};

enum listing {
	LISTING_KEPT,
	LISTING_UNTIL_READ, /* its owner has gone, or its time is up */
	LISTING_DISCARDED,
	LISTING_REMOVED,
};

/* A connection that joined by sharing. */
struct guest {
	TAILQ_ENTRY(guest) link;
	struct lease *lease;
	struct caller_watch watch;
	struct permit permit;
};

struct lease {
	TAILQ_ENTRY(lease) link;
	struct broker *broker;
	uint64_t id;
	struct caller *owner;
	struct caller_watch owner_watch; /* unless detached */
	TAILQ_HEAD(, guest) guests;
	struct lease_terms terms;
	struct permit permit;

	struct spec spec;
	struct task target;
	struct event *target_event;
	int filter_fds[FILTERS_MAX];

	struct claim claim;
	struct ticket *ticket;
	struct charge count_charge;
	struct charge ring_charge;
	struct charge log_charge;

	enum phase phase;
	struct event *timer;   /* for backing off, and later for retention */
	uint64_t give_up_usec; /* on backing off */
	uint64_t pending_usec; /* its duration, until the clock starts; then 0 */
	bool rights_are_stale;
	unsigned unconfirmed_rights;
	struct question question;

	struct worker *worker;
	uint32_t generation; /* how many workers have been ready */
	uint64_t first_grant_ticks;
	bool started;
	bool tracing;   /* the worker was last told to start */
	bool undrained; /* it has not yet answered a stop, so trace would die with it */
	bool has_traced;
	bool withholding;
	struct failure worker_failure;

	TAILQ_HEAD(, operation) operations;
	struct delivery delivery;

	enum sinkd_reason reason;
	struct failure cause;
	enum listing listing;
	struct lease_status status; /* as last announced */
	uint64_t announced_deadline;
};

struct broker {
	struct broker_setup setup;
	struct broker_observer *observer;
	struct arbiter *arbiter;
	struct ledger *ledger;
	struct ids ids;
	TAILQ_HEAD(, lease) leases;
	struct event *settle_event;
	bool unsettled;
	bool stopping;
	struct event *shutdown_timer;
};

/*
 * Anything that changes a lease calls this. The consequences, which are grants, signals, replies and the
 * freeing of leases, follow from the top of the loop, so that no callback has to expect them.
 */
void broker_unsettle(struct broker *broker);

const struct limits *broker_limits(const struct broker *broker, uid_t uid, bool exempt);

/* lease.c */
int lease_new(struct broker *broker, const struct application *application,
	      const struct delivery_setup *log_setup, struct lease **ret);
struct lease *lease_free(struct lease *lease);
void lease_conclude(struct lease *lease);
void lease_announce(struct lease *lease);
bool lease_is_finished(struct lease *lease);

/* operation.c */
void lease_run_operations(struct lease *lease);

/* grant.c */
void lease_open(struct lease *lease);
void lease_yield(struct lease *lease);
void lease_close_grant(struct lease *lease);
void lease_sync_tracing(struct lease *lease);
void lease_note_yield_gap(struct lease *lease);

/* guest.c */
struct lease *broker_find_shared(const struct broker *broker, const struct application *application);
int lease_add_guest(struct lease *lease, const struct application *application);
bool lease_has_guest(const struct lease *lease, const struct caller *caller);
void lease_recheck_guests(struct lease *lease);
void lease_drop_guests(struct lease *lease);

/* blame.c */
#define SINKS_TEXT_MAX 160
int blame_lease(const struct lease *lease, const struct lease *blocker, struct failure *failure);
int blame_sysfs_user(const struct lease *lease, struct failure *failure);
void lease_format_sinks(const struct lease *lease, char *buffer, size_t size);
