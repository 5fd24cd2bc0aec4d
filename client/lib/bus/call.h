/* SPDX-License-Identifier: MIT */
/* An operation in progress: a chain of steps, each of which handles a reply and may send the next call. */
#pragma once

#include "client.h"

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
	sd_bus_message *unsent; /* until the bus is ready, as sending an fd would wait for that */
	sd_bus_slot *slot;
	call_step_fn step;
	call_step_fn step_if_abandoned;       /* set while a cancelled call would leave something behind */
	int (*poll)(struct sinkd_call *call); /* set while it waits for a change instead of a reply */
	bool abandoned;                       /* cancelled, and no longer holding the client */
	bool done;
	struct sinkd_error error;

	enum call_yield yield;
	struct sinkd_lease *lease; /* what it acts on, or yields */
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

/* For the client. */
void calls_advance(struct sinkd_client *client);
struct sinkd_call *calls_next_due(const struct sinkd_client *client);
bool calls_deliver(struct sinkd_client *client);
void calls_free_abandoned(struct sinkd_client *client);
