/* SPDX-License-Identifier: MIT */
/*
 * A client's connection to the bus. Messages are handled whenever the library has the chance, even inside a
 * blocking call, but that only updates state and queues notices. The caller's callbacks run only in dispatch.
 */
#pragma once

#include <sys/queue.h>

#include "object.h"

/* Bounds one dispatch, so that a stream of signals cannot starve the caller's loop. */
#define MESSAGES_PER_BATCH 256

/* Something that follows the daemon, and has a callback: a lease, or the monitor. */
struct watcher {
	LIST_ENTRY(watcher) link;
	sinkd_change_fn callback;
	void *userdata;
	/* sinkd's name has changed hands. Either owner may be "". Losing the bus gives NULL and "". */
	void (*owner_changed)(struct watcher *watcher, const char *old_owner, const char *new_owner);
};

struct connection {
	sd_bus *bus;
	sd_bus_slot *owner_match;
	bool interactive;
	bool lost;

	int epoll_fd; /* holds the bus and the timer */
	int timer_fd;
	uint32_t armed_events;
	uint64_t armed_usec;

	LIST_HEAD(, watcher) watchers;
	TAILQ_HEAD(, notice) notices;
};

/* Close it even if this fails. */
int connection_open(struct connection *connection, struct sinkd_error *error);
void connection_close(struct connection *connection);
/* Drops the bus when a change cannot be followed, so that the caller sees an error and not stale state. */
void connection_abort(struct connection *connection);

/* Handles a batch of messages without blocking. False if the bus was lost before, or after a fork. */
bool connection_process(struct connection *connection);
/* Sleeps until there may be more, or until a time of CLOCK_MONOTONIC. -EINTR after a signal. */
int connection_sleep(struct connection *connection, uint64_t deadline_usec);
/* Makes the fd readable as soon as the bus, a notice or the caller's own work needs a dispatch. */
void connection_arm(struct connection *connection, bool work_is_due);
/* Makes the fd readable now. */
void connection_wake(struct connection *connection);

/* Queues a change for the watcher's callback, if it has one. The object may be NULL. */
void connection_notify(struct connection *connection, struct watcher *watcher, enum sinkd_change_type type,
		       struct object *object);
/* Runs the callback for the oldest notice. False if there is none. */
bool connection_deliver_notice(struct connection *connection);
void connection_drop_notices(struct connection *connection, const struct watcher *watcher);

/* A method call that may prompt if the client allows it. */
int connection_new_message(struct connection *connection, const char *destination, const char *path,
			   const char *interface, const char *member, sd_bus_message **ret);
uint64_t connection_timeout_usec(sd_bus_message *message);
