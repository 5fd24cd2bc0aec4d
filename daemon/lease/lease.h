/* SPDX-License-Identifier: MIT */
/* A session's claim on its sinks, from the queue to the last reader. */
#pragma once

#include "ending.h"
#include "listing.h"

TAILQ_HEAD(operations, operation);

/* Charges the owner's quotas, and joins the arbiter's queue. */
int lease_new(const struct host *host, const struct application *application, uint64_t id, struct lease **ret,
	      struct failure *failure);
struct lease *lease_free(struct lease *lease);

/* Takes over the shelf, unless it fails. */
int lease_restore(const struct host *host, struct shelf *shelf, struct lease **ret, struct failure *failure);

/* Closes its grant, to wait for the next run of the daemon. False if it is not in the fd store. */
bool lease_suspend(struct lease *lease);

/* Takes it out of the fd store for good. */
void lease_stop_saving(struct lease *lease);

/* What the arbiter has decided about it. */
void lease_obey(struct lease *lease, enum action_kind action);

/* The one way out. The first reason stands; the cause may be NULL. */
void lease_end(struct lease *lease, enum sinkd_reason reason, const struct failure *cause);

/* Ends the lease, and takes it off the bus once it has ended. */
void lease_discard(struct lease *lease);

void lease_discard_kept(struct lease *lease, struct snapshot *snapshot);
int lease_renew(struct lease *lease, struct failure *failure);

/* These two are for a lease that is not busy. */
void lease_set_started(struct lease *lease, bool started);
void lease_flush(struct lease *lease);

/* Whether it is in a step that ends by itself, and soon. */
bool lease_is_busy(const struct lease *lease);

/* Brings its status up to date, and tells the observer. */
void lease_announce(struct lease *lease);

/* The last step after any change. It takes the lease off the bus if that is due. True if it can be freed. */
bool lease_settle(struct lease *lease);

uint64_t lease_id(const struct lease *lease);
uid_t lease_uid(const struct lease *lease);
const struct lease_terms *lease_terms(const struct lease *lease);
const struct lease_status *lease_status(const struct lease *lease);
const struct claim *lease_claim(const struct lease *lease);
const struct ending *lease_ending(const struct lease *lease);
struct session *lease_session(const struct lease *lease);
struct operations *lease_operations(struct lease *lease);

bool lease_is_live(const struct lease *lease); /* neither ending nor ended */
bool lease_is_listed(const struct lease *lease);
bool lease_is_joinable(const struct lease *lease); /* by a sharer */
bool lease_has_traced(const struct lease *lease);
bool lease_is_at_rest(const struct lease *lease); /* ended, or suspended and without a grant */

/* Whether it has never been ready, and all that is in its way is about to leave. */
bool lease_is_next(const struct lease *lease);
