/* SPDX-License-Identifier: MIT */
/* The a{sv} arguments. Strings and fds in the results are borrowed from the message. */
#pragma once

#include "lease.h"

struct acquire_options {
	struct request request;
	struct lease_terms terms;
	int pidfd;    /* or -1 */
	uint32_t pid; /* or 0 */
};

int options_read_acquire(sd_bus_message *message, struct acquire_options *ret, struct failure *failure);
int options_read_stream(sd_bus_message *message, enum reader_start *ret, struct failure *failure);
int options_read_none(sd_bus_message *message, struct failure *failure);

/* Appends the names of the Acquire options, as an array of strings. */
int options_append_names(sd_bus_message *reply);
