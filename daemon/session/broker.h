/* SPDX-License-Identifier: MIT */
/* All the leases, and what they share. */
#pragma once

#include "lease.h"

struct broker;

/* Embedded in whatever shows leases to the world. */
struct broker_observer {
	void (*added)(struct broker_observer *observer, const struct lease *lease);
	void (*changed)(struct broker_observer *observer, const struct lease *lease,
			const struct lease_status *before);
	void (*removing)(struct broker_observer *observer, const struct lease *lease);
};

/* All borrowed. */
struct broker_setup {
	struct event_base *loop;
	struct polkit *polkit;
	const struct policy *policy;
	const struct topology *topology;
	const char *worker_program;
	const char *state_directory; /* may be NULL */
};

/* A request that has been validated and authorised. All borrowed. */
struct application {
	struct caller *caller;
	const struct request *request;
	const struct spec *spec;
	const struct task *target; /* NULL when CPU-wide */
	const struct permit *permit;
	const struct lease_terms *terms;
	bool exempt; /* from the uid's limits */
};

int broker_new(const struct broker_setup *setup, struct broker **ret);
struct broker *broker_free(struct broker *broker);

void broker_observe(struct broker *broker, struct broker_observer *observer);

/* Makes a lease, or joins one. -EDQUOT means that an exemption might help. */
int broker_admit(struct broker *broker, const struct application *application, struct lease **ret,
		 struct failure *failure);

/* The part of that which does not depend on what else is running. */
int broker_vet(const struct broker *broker, const struct application *application, struct failure *failure);

/* The leases that are on the bus, oldest first. Start with NULL. */
struct lease *broker_next_lease(const struct broker *broker, const struct lease *previous);
struct lease *broker_find_lease(const struct broker *broker, uint64_t id);

/* Ends every lease, and stops the loop once their readers have what was captured. */
void broker_shut_down(struct broker *broker);

/* -ENOBUFS while too many streams may still be on their way through the bus. That soon passes, as a rule. */
int broker_check_stream_room(const struct broker *broker, const struct caller *caller,
			     struct failure *failure);
