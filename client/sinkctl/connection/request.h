/* SPDX-License-Identifier: MIT */
/* From a command line to a granted lease. */
#pragma once

#include "connection.h"

/* Everything but a command as the target, which the caller sets. */
int request_from_options(const struct options *options, struct sinkd_request **ret,
			 struct sinkd_error *error);

/* The size of the flight recorder to ask for, beside a trace buffer of this size or 0. */
uint64_t request_flight_size(const struct options *options, uint64_t aux_size);

/* Acquires, and waits in the queue if asked to. If that wait fails, the lease is still returned. */
int request_acquire(struct connection *connection, const struct options *options,
		    struct sinkd_request *request, struct sinkd_lease **ret, struct sinkd_error *error);

/* Waits until the lease is ready, or running, for what is left of --wait. It may have ended instead. */
int request_await(struct connection *connection, struct sinkd_lease *lease, enum sinkd_state wanted,
		  struct sinkd_error *error);
