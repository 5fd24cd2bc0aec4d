/* SPDX-License-Identifier: MIT */
/* Who runs and who waits. Claims and time go in, actions come out; there is no I/O and no clock. */
#pragma once

#include "claim.h"

#define TICKETS_MAX 1024U

/* A background lease that asks for no more than this is short: its turn lasts until it is done. */
#define SHORT_LEASE_USEC USEC_PER_MINUTE

/* A holder that does not become ready keeps its turn for this long, so that slow openings get done. */
#define TURN_OPENING_USEC USEC_PER_MINUTE

struct arbiter;
struct ticket;
struct lease; /* the caller's own object, handed back unread */

enum priority {
	PRIORITY_BACKGROUND,
	PRIORITY_NORMAL,
	PRIORITY_HIGH,
};

/* Times are microseconds, and USEC_INFINITY is no limit. */
struct ticket_request {
	struct lease *lease;
	const struct claim *claim; /* borrowed for the life of the ticket */
	uid_t uid;
	enum priority priority;
	uint64_t wait_usec;      /* 0: refuse rather than queue */
	uint64_t duration_usec;  /* from the first grant, and from each renewal; it runs on while yielded */
	uint64_t contested_usec; /* how long it may hold on once another uid waits for it */
	uint64_t slice_usec;     /* a background holder's turn, from when it is ready */
	uint64_t planned_usec;   /* the duration that its owner asked for, or 0 */
};

enum action_kind {
	ACTION_GRANT,
	ACTION_YIELD,    /* a background holder must close its events; answer with ticket_yielded */
	ACTION_TIME_OUT, /* these two leave the ticket closing; answer with ticket_free */
	ACTION_EXPIRE,
};

struct action {
	enum action_kind kind;
	struct lease *lease;
};

int arbiter_new(struct arbiter **ret);
struct arbiter *arbiter_free(struct arbiter *arbiter);

/*
 * Joins the queue; even a free claim is granted only by arbiter_next_action. Without wait_usec it is
 * -EBUSY if anything is in the way but holders that are closing or will yield. Once admitted, such a
 * request never times out, and nothing overtakes it. -EDQUOT at TICKETS_MAX.
 */
int arbiter_submit(struct arbiter *arbiter, const struct ticket_request *request, uint64_t now,
		   struct ticket **ret, struct lease **ret_blocker);

/* Where a ticket stands, as plain data for another arbiter. */
struct ticket_place {
	uint64_t serial;
	bool goes_first; /* it holds its sinks, or was promised them */
	bool was_granted;
	bool has_waited;
	uint64_t deadline;
	uint64_t duration_usec;
	uint64_t contested_since;
};

struct ticket_place ticket_place(const struct ticket *ticket);

/* Joins the queue at that place. A holder comes back as a waiter whom nothing overtakes. */
int arbiter_resubmit(struct arbiter *arbiter, const struct ticket_request *request,
		     const struct ticket_place *place, uint64_t now, struct ticket **ret);

/* Call until false after every change, and at arbiter_next_wakeup. Each action is issued once. */
bool arbiter_next_action(struct arbiter *arbiter, uint64_t now, struct action *ret);
uint64_t arbiter_next_wakeup(const struct arbiter *arbiter);

/* Teardown has begun: no more actions, but a holder holds until it is freed. */
void ticket_close(struct ticket *ticket);
struct ticket *ticket_free(struct ticket *ticket);

/* A holder can trace now, so its turn begins. Only the first call in each grant counts. */
void ticket_ready(struct ticket *ticket, uint64_t now);

/* To the back of the queue, to wait without a time-out. */
void ticket_yielded(struct ticket *ticket);

/* Starts the duration afresh. The limit that a waiter sets still holds. */
void ticket_renew(struct ticket *ticket, uint64_t now);
/* Likewise, with another duration from now on. */
void ticket_set_duration(struct ticket *ticket, uint64_t duration_usec, uint64_t now);

/* Whether it waits for a lease that is neither closing nor yielding, and so for an unbounded time. */
bool ticket_is_blocked(const struct ticket *ticket);

/* 1 plus the conflicting waiters ahead of it; 0 unless it waits. */
unsigned ticket_position(const struct ticket *ticket);

/* When it expires or, before its first grant, times out. */
uint64_t ticket_deadline(const struct ticket *ticket);

/* Whether that deadline was set by another user who waits, and the time that such a user leaves it. */
bool ticket_is_contested(const struct ticket *ticket);
uint64_t ticket_contested_usec(const struct ticket *ticket);

const char *priority_name(enum priority priority);
int priority_from_name(const char *name, enum priority *ret);
