/* SPDX-License-Identifier: MIT */
/* All the leases: making them, finding them, and settling them after each change. */
#pragma once

#include "lease.h"

struct broker;

/* All borrowed. */
struct broker_setup {
	struct event_base *loop;
	struct polkit *polkit;
	const struct policy *policy;
	const struct topology *topology;
	const char *worker_program;
	const char *state_directory; /* may be NULL */
	struct fd_store *fd_store;   /* likewise */
};

/* It begins with the leases that the last run has left in the fd store. */
int broker_new(const struct broker_setup *setup, struct broker **ret);
struct broker *broker_free(struct broker *broker);

void broker_observe(struct broker *broker, struct lease_observer *observer);

/* Makes a lease, or joins one. -EDQUOT means that an exemption might help. */
int broker_admit(struct broker *broker, const struct application *application, struct lease **ret,
		 struct failure *failure);

/* The part of that which does not depend on what else is running. */
int broker_vet(const struct broker *broker, const struct application *application, struct failure *failure);

/* Steps through the leases that are on the bus, oldest first. The cursor starts at 0. NULL at the end. */
struct lease *broker_next_lease(const struct broker *broker, size_t *cursor);
struct lease *broker_find_lease(const struct broker *broker, uint64_t id);

enum shutdown_kind {
	SHUTDOWN_FOR_GOOD,
	SHUTDOWN_FOR_RESTART, /* the leases in the fd store are suspended instead */
};

/* Ends every lease, and stops the loop once their readers have what was captured. */
void broker_shut_down(struct broker *broker, enum shutdown_kind kind);

/* -ENOBUFS while too many streams may still be on their way through the bus. That soon passes, as a rule. */
int broker_check_stream_room(const struct broker *broker, const struct caller *caller,
			     struct failure *failure);
