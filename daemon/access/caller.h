/* SPDX-License-Identifier: MIT */
/* Who is behind a bus connection, as the kernel recorded it when they connected. */
#pragma once

#include <event2/event.h>
#include <systemd/sd-bus.h>

#include "credentials.h"
#include "failure.h"
#include "list.h"
#include "task.h"

struct callers;

enum caller_state {
	CALLER_UNKNOWN, /* the bus has been asked */
	CALLER_PRESENT,
	CALLER_GONE, /* disconnected, or the process that connected has exited */
};

/* Embedded in whatever must hear of a change of state. It holds a reference to the caller. */
struct caller_watch {
	TAILQ_ENTRY(caller_watch) link;
	struct caller *caller;
	void (*changed)(struct caller_watch *watch); /* may end its own watch, but no other */
};

int callers_new(sd_bus *bus, struct event_base *loop, struct callers **ret);
struct callers *callers_free(struct callers *callers);

/* Borrowed: watch it or take a reference to keep it. */
int callers_get(struct callers *callers, const char *bus_name, struct caller **ret);

/*
 * The connections of a uid that have called sinkd, one after another. Begin with NULL, which also ends them.
 */
const struct caller *callers_next_of(const struct callers *callers, uid_t uid, const struct caller *previous);

/* What is left of a caller once its connection has gone, as plain data. */
struct identity {
	uid_t uid;
	gid_t groups[CREDENTIALS_GROUPS_MAX];
	size_t n_groups;
	unsigned approved;
};

/* Of too many groups, the one that is named here is sure to be kept. */
void caller_identify(const struct caller *caller, gid_t chief_group, struct identity *ret);

/* A caller of an earlier run of the daemon. It is gone, and has no bus name. */
int caller_new_departed(const struct identity *identity, struct caller **ret);

struct caller *caller_ref(struct caller *caller);
struct caller *caller_unref(struct caller *caller);

void caller_watch(struct caller *caller, struct caller_watch *watch, void (*changed)(struct caller_watch *));
void caller_unwatch(struct caller_watch *watch);

enum caller_state caller_state(const struct caller *caller);
const char *caller_bus_name(const struct caller *caller);
uid_t caller_uid(const struct caller *caller);
bool caller_in_group(const struct caller *caller, gid_t gid);
size_t caller_copy_groups(const struct caller *caller, gid_t *ret, size_t max); /* returns how many */

/* 0, which no task is in, if the caller's process could not be pinned. */
uint64_t caller_user_namespace(const struct caller *caller);

/* Whether a PID means the same to the caller as to us. */
bool caller_shares_pids(const struct caller *caller);

/* The actions that an admin has approved at a prompt. They last as long as the connection. */
unsigned caller_approved(const struct caller *caller);
void caller_approve(struct caller *caller, unsigned actions);
