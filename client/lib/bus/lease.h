/* SPDX-License-Identifier: MIT */
#pragma once

#include "call.h"

enum lease_role {
	ROLE_VISITOR, /* found by its id or name */
	ROLE_OWNER,
	ROLE_SHARER,
};

enum lease_fate {
	FATE_PRESENT,
	FATE_REMOVED,
	FATE_DAEMON_GONE,
};

struct sinkd_lease {
	struct watcher watcher;
	LIST_ENTRY(sinkd_lease) link;
	unsigned refs; /* the caller's, and one for each call */
	struct sinkd_client *client;
	char *path;
	/* Its unique name: a call to the well-known one could start a new daemon. */
	char daemon[BUS_NAME_MAX];
	enum lease_role role;
	enum lease_fate fate;
	bool was_granted;

	sd_bus_slot *change_match;
	sd_bus_slot *removal_match;
	sd_bus_slot *kept_filter;
	struct sinkd_error match_error;
	struct object *now;   /* NULL until its properties have come */
	struct object *shown; /* what sinkd_lease_get_info last returned */

	sd_bus_message *next_stop; /* made before Start, so that making it is not traced */
};

/* Makes the call's lease and starts to follow it. The step gets its properties, for lease_take_properties. */
int lease_follow(struct sinkd_call *call, const char *daemon, const char *path, enum lease_role role,
		 call_step_fn step);
int lease_take_properties(struct sinkd_call *call, sd_bus_message *reply);

bool lease_is_owned(const struct sinkd_client *client, const char *path);
void lease_send_discard(struct sinkd_client *client, const char *daemon, const char *path);

/* A call that acts on the lease. */
struct sinkd_call *lease_call_new(struct sinkd_lease *lease, enum call_yield yield);
int lease_new_message(struct sinkd_lease *lease, const char *member, sd_bus_message **ret);
/* Calls a method without arguments on the call's lease. */
int lease_send(struct sinkd_call *call, const char *member, call_step_fn step);

/* Reads the reply to GetDetails into the call. */
int details_take(struct sinkd_call *call, sd_bus_message *reply);
