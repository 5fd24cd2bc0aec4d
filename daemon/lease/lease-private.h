/* SPDX-License-Identifier: MIT */
/* The inside of a lease, for the files of this folder that implement lease.h. */
#pragma once

#include "admission.h"
#include "cell.h"
#include "lease.h"
#include "saved-lease.h"

struct lease {
	const struct host *host;
	uint64_t id;
	struct session *session;
	struct listing listing;
	struct operations operations;
	struct charges charges;
	struct claim claim;
	struct ticket *ticket;
	struct caller_watch owner_watch; /* unless detached */
	struct event *target_event;

	enum phase phase;
	enum progress progress;
	bool started;
	bool owes_gap;             /* it is started but has no worker, and the log does not say so yet */
	uint64_t interrupted_nsec; /* when a restart of the daemon began that gap; 0 if the lease yielded */
	struct event *timer;       /* times out a waiter, and has one that backs off try again */
	uint64_t phase_began;
	uint64_t waited_usec;     /* in all the phases before this one, but the granted ones */
	uint64_t empty_since;     /* when a grant first found its unit without a process, or 0 */
	uint64_t duration_usec;   /* counts from when it is first ready */
	struct lease_usage usage; /* its times leave out the present phase */

	struct grant *grant; /* while opening, granted, yielding or ending */
	struct grant_listener grant_listener;
	struct ending ending;

	struct shelf *shelf; /* while it is in the fd store */
	struct cell state_cell;
	struct saved_course saved; /* what that cell says */
	bool unsaved;              /* it has left the fd store, or found no room there */
	bool suspended;            /* it waits for the next run of the daemon */
};

/* A lease that is charged to its owner, but not yet in the queue. */
int lease_make(const struct host *host, const struct application *application, uint64_t id,
	       struct lease **ret, struct failure *failure);
struct ticket_request lease_ticket_request(struct lease *lease);

/* Brings the fd store up to date, if the lease belongs there. It is cheap if nothing has changed. */
void lease_save(struct lease *lease);

/* This alone changes the phase. */
void lease_transition(struct lease *lease, enum input input);

/* Only without a grant. A lease that still waits for its target's exec has lost nothing yet. */
void lease_report_gap(struct lease *lease);

/* When a lease that is not granted gives up. One that has traced, or that set no limit, never does. */
uint64_t lease_time_out(const struct lease *lease);
void lease_await_time_out(struct lease *lease);

/* Has the lease react to its grant, its timer, its target and its owner. */
int lease_listen(struct lease *lease);
