/* SPDX-License-Identifier: MIT */
/*
 * The connection. Messages are handled whenever the library has the chance, blocking calls included, but
 * that only updates state and queues notices. The caller's callbacks run from dispatch alone.
 */
#pragma once

#include <sys/queue.h>

#include "object.h"

/* Something that follows the daemon, and has a callback: a lease, or the monitor. */
struct watcher {
	LIST_ENTRY(watcher) link;
	sinkd_change_fn callback;
	void *userdata;
	/* sinkd's name has changed hands. Either owner may be "". Losing the bus gives NULL and "". */
	void (*owner_changed)(struct watcher *watcher, const char *old_owner, const char *new_owner);
};

struct sinkd_client {
	unsigned refs; /* the caller's, and one for each lease and call */
	sd_bus *bus;
	sd_bus_slot *owner_match;
	bool interactive;
	bool lost;

	int epoll_fd; /* holds the bus and the timer */
	int timer_fd;
	uint32_t armed_events;
	uint64_t armed_usec;

	struct monitor *monitor;
	LIST_HEAD(, watcher) watchers;
	LIST_HEAD(, sinkd_lease) leases;
	TAILQ_HEAD(, sinkd_call) calls;
	TAILQ_HEAD(, notice) notices;
};

struct sinkd_client *client_ref(struct sinkd_client *client);
void client_unref(struct sinkd_client *client);

/* Handles a batch of the messages that have come, without blocking. */
void client_process(struct sinkd_client *client);
/* Sleeps until there may be more, or until a time of CLOCK_MONOTONIC. -EINTR after a signal. */
int client_sleep(struct sinkd_client *client, uint64_t deadline_usec);
/* Brings the fd up to date. Due before returning to the caller, after anything that touched the bus. */
void client_rearm(struct sinkd_client *client);
/* Makes the fd readable. */
void client_wake(struct sinkd_client *client);

/* Queues a change for the watcher's callback, if it has one. The object may be NULL. */
void client_notify(struct sinkd_client *client, struct watcher *watcher, enum sinkd_change_type type,
		   struct object *object);
void client_drop_notices(struct sinkd_client *client, const struct watcher *watcher);
/* For when a change cannot be followed: a lost connection is an error that the caller will see. */
void client_abort(struct sinkd_client *client);

/* A method call that may prompt if the client allows it. */
int client_new_message(struct sinkd_client *client, const char *destination, const char *path,
		       const char *interface, const char *member, sd_bus_message **ret);
uint64_t client_timeout_usec(sd_bus_message *message);
