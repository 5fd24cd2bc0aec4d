/* SPDX-License-Identifier: MIT */
/* Who runs and who waits. Claims and time go in, actions come out; there is no I/O and no clock. */
#pragma once

#include "claim.h"

#define TICKETS_MAX 1024U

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

/* Call until false after every change, and at arbiter_next_wakeup. Each action is issued once. */
bool arbiter_next_action(struct arbiter *arbiter, uint64_t now, struct action *ret);
uint64_t arbiter_next_wakeup(const struct arbiter *arbiter);

/* Teardown has begun: no more actions, but a holder holds until it is freed. */
void ticket_close(struct ticket *ticket);
struct ticket *ticket_free(struct ticket *ticket);

/* Back to the queue, to wait without a time-out. */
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
