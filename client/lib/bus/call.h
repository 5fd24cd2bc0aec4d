/* SPDX-License-Identifier: MIT */
/*
 * A client, and the calls in progress on it. A call is a chain of steps, each of which handles a reply and
 * may send the next message.
 */
#pragma once

#include "connection.h"

struct sinkd_client {
	unsigned refs; /* the caller's, and one for each lease and call */
	struct connection connection;
	struct monitor *monitor;
	LIST_HEAD(, sinkd_lease) leases;
	TAILQ_HEAD(, sinkd_call) calls;
};

struct sinkd_client *client_ref(struct sinkd_client *client);
void client_unref(struct sinkd_client *client);
DEFINE_CLEANUP(struct sinkd_client *, client_unref)

/* Handles the messages that have come, and moves every call on, without blocking. */
void client_process(struct sinkd_client *client);
/* Brings the client's fd up to date. Call it before returning to the caller, after any use of the bus. */
void client_rearm(struct sinkd_client *client);

/* Sends again, or completes the call, or returns a negative errno to fail it. */
typedef int (*call_step_fn)(struct sinkd_call *call, sd_bus_message *reply);

enum call_yield {
	YIELD_NOTHING,
	YIELD_LEASE,
	YIELD_READER,
	YIELD_DETAILS,
	YIELD_STATUS,
};

struct sinkd_call {
	TAILQ_ENTRY(sinkd_call) link;
	struct sinkd_client *client;
	sinkd_call_fn callback;
	void *userdata;

	enum bus_callee callee;
	sd_bus_message *unsent; /* kept until the bus is ready, since sending an fd sooner would block */
	sd_bus_slot *slot;
	call_step_fn step;
	call_step_fn step_if_abandoned;       /* set while a cancelled call would leave something behind */
	int (*poll)(struct sinkd_call *call); /* set while it waits for a change instead of a reply */
	bool abandoned;                       /* cancelled, and no longer holding the client */
	bool done;
	struct sinkd_error error;

	enum call_yield yield;
	struct sinkd_lease *lease; /* what it acts on, or yields */
	void (*drop_lease)(struct sinkd_lease *lease);
	struct sinkd_reader *reader;
	struct sinkd_details *details;
	struct sinkd_status *status;
	char *sought;   /* finding a lease: its id or name */
	bool may_share; /* acquiring one */
	bool may_queue;
};

struct sinkd_call *call_new(struct sinkd_client *client, enum call_yield yield);

/* A NULL step completes the call at the reply. */
int call_send(struct sinkd_call *call, sd_bus_message *message, call_step_fn step);
int call_get_properties(struct sinkd_call *call, const char *destination, const char *path,
			const char *interface, call_step_fn step);
int call_get_objects(struct sinkd_call *call, call_step_fn step);
int call_complete(struct sinkd_call *call);

/* Ends an _async function, given the result of its first step. */
struct sinkd_call *call_started(struct sinkd_call *call, int result);

/* 0 once the call is done, -ETIMEDOUT or -EINTR. */
int call_wait(struct sinkd_call *call, uint64_t deadline_usec);
