/* SPDX-License-Identifier: MIT */
/* What the broker lends to every lease. */
#pragma once

#include "arbiter.h"
#include "fd-store.h"
#include "polkit.h"
#include "quota.h"
#include "worker.h"

struct lease_status;

/* Embedded in whatever shows leases to the world. */
struct lease_observer {
	void (*added)(struct lease_observer *observer, const struct lease *lease);
	void (*changed)(struct lease_observer *observer, const struct lease *lease,
			const struct lease_status *before);
	void (*kept)(struct lease_observer *observer, const struct lease *lease, uint64_t snapshot);
	void (*removing)(struct lease_observer *observer, const struct lease *lease);
};

struct host {
	struct event_base *loop;
	struct polkit *polkit;
	const struct policy *policy;
	const struct topology *topology;
	struct worker_program worker_program;
	struct arbiter *arbiter;
	struct quotas *quotas;
	struct fd_store *fd_store;       /* NULL outside systemd */
	struct lease_observer *observer; /* may be NULL */
	struct event *settle_event;
};

/*
 * Anything that changes a lease calls this. The broker then draws the consequences from the top of the
 * loop: grants, signals, replies and the freeing of leases. So no callback has to expect them.
 */
static inline void host_unsettle(const struct host *host)
{
	event_active(host->settle_event, EV_TIMEOUT, 0);
}
