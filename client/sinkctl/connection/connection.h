/* SPDX-License-Identifier: MIT */
/* The connection to sinkd, with waits that a signal can interrupt and refusals that a password can lift. */
#pragma once

#include "cleanup.h"
#include "message.h"
#include "options.h"

DEFINE_CLEANUP(struct sinkd_client *, sinkd_client_free)
DEFINE_CLEANUP(struct sinkd_details *, sinkd_details_free)
DEFINE_CLEANUP(struct sinkd_lease *, sinkd_lease_free)
DEFINE_CLEANUP(struct sinkd_reader *, sinkd_reader_free)
DEFINE_CLEANUP(struct sinkd_request *, sinkd_request_free)
DEFINE_CLEANUP(struct sinkd_status *, sinkd_status_free)

struct connection {
	struct sinkd_client *client;
	int signal_fd;
	int interrupted_by; /* the signal that ended a wait */
	bool may_prompt;
	struct sinkd_launch *agent;
};

#define CONNECTION_INIT         \
	{                       \
		.signal_fd = -1 \
	}

int connection_open(struct connection *connection, const struct options *options, struct sinkd_error *error);
void connection_done(struct connection *connection);

/* Waits until the call is ready to be finished. On failure, -EINTR among others, it is cancelled. */
int connection_await(struct connection *connection, struct sinkd_call *call, struct sinkd_error *error);

/* Awaits and finishes a call that yields nothing. */
int connection_complete(struct connection *connection, struct sinkd_call *call, struct sinkd_error *error);

/* Waits for anything from the daemon, and runs the callbacks. -EINTR on a signal. */
int connection_step(struct connection *connection, struct sinkd_error *error);

/* True, once, if the call that failed with this error is worth repeating now that polkit may prompt. */
bool connection_escalate(struct connection *connection, const struct sinkd_error *error);

/* Takes the terminal back from the password agent. */
void connection_end_prompts(struct connection *connection);

int connection_find_lease(struct connection *connection, const char *id_or_name, struct sinkd_lease **ret,
			  struct sinkd_error *error);

/* Prints the error, and yields the exit status for it or for the signal behind it. */
int connection_report(const struct connection *connection, const struct sinkd_error *error);

/* One look at the daemon, on a connection of its own. */
int fetch_status(struct sinkd_status **ret, struct sinkd_error *error);
