/* SPDX-License-Identifier: MIT */
/* From a command line to a granted lease. */
#pragma once

#include "connection.h"

/* Everything but a command as the target, which the caller sets. */
int request_from_options(const struct options *options, struct sinkd_request **ret,
			 struct sinkd_error *error);

/* Acquires, and waits in the queue if asked to. If that wait fails, the lease is still returned. */
int request_acquire(struct connection *connection, const struct options *options,
		    struct sinkd_request *request, struct sinkd_lease **ret, struct sinkd_error *error);
