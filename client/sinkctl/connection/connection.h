/* SPDX-License-Identifier: MIT */
/* The connection to sinkd, and sinkctl's one event loop. A signal interrupts any wait here. */
#pragma once

#include "cleanup.h"
#include "message.h"
#include "options.h"
#include "signals.h"

DEFINE_CLEANUP(struct sinkd_client *, sinkd_client_free)
DEFINE_CLEANUP(struct sinkd_details *, sinkd_details_free)
DEFINE_CLEANUP(struct sinkd_lease *, sinkd_lease_free)
DEFINE_CLEANUP(struct sinkd_reader *, sinkd_reader_free)
DEFINE_CLEANUP(struct sinkd_request *, sinkd_request_free)
DEFINE_CLEANUP(struct sinkd_status *, sinkd_status_free)

struct connection {
	struct sinkd_client *client;
	sd_event *loop;
	struct sinkd_error lost;          /* why the bus is gone, once it is */
	struct signal_listener *listener; /* the interrupter, unless a recording has put its own here */
	struct signal_listener interrupter;
	int interrupted_by;    /* the signal that ended a wait */
	uint64_t asked_usec;   /* when it asked for its lease, which is before any grant */
	uint64_t give_up_usec; /* when the time of --wait is over */
	bool may_prompt;
	struct sinkd_launch *agent;
};

int connection_open(struct connection *connection, const struct options *options, struct sinkd_error *error);
void connection_done(struct connection *connection);

/* Waits until the call is ready to be finished. On failure, -EINTR among others, it is cancelled. */
int connection_await(struct connection *connection, struct sinkd_call *call, struct sinkd_error *error);

/* Awaits and finishes a call that yields nothing. */
int connection_complete(struct connection *connection, struct sinkd_call *call, struct sinkd_error *error);

/* Runs one turn of the loop, or waits out the timeout. Fails after an interruption or the loss of the bus. */
int connection_step(struct connection *connection, uint64_t timeout_usec, struct sinkd_error *error);

/* True, once, if the call that failed with this error is worth repeating now that polkit may prompt. */
bool connection_escalate(struct connection *connection, const struct sinkd_error *error);

/* Takes the terminal back from the password agent. */
void connection_end_prompts(struct connection *connection);

int connection_find_lease(struct connection *connection, const char *id_or_name, struct sinkd_lease **ret,
			  struct sinkd_error *error);

/* Prints the error, and yields the exit status for it or for the signal behind it. */
int connection_report(const struct connection *connection, const struct sinkd_error *error);
