/* SPDX-License-Identifier: MIT */
/* The a{sv} arguments. Strings and fds in the results are borrowed from the message. */
#pragma once

#include "lease.h"

struct named_process {
	int pidfd; /* or -1 */
	uint32_t pid;
};

struct acquire_options {
	struct request request;
	struct lease_terms terms;
	struct named_process process; /* from 'pidfd' or 'pid'; it is in the list below too */
	struct named_process processes[PROCESSES_MAX];
	size_t n_processes;
	int cgroup_fd; /* or -1 */
	const char *unit;
	const char *user_unit;
};

int options_read_acquire(sd_bus_message *message, struct acquire_options *ret, struct failure *failure);
int options_read_stream(sd_bus_message *message, enum reader_start *ret, struct failure *failure);
/* The number of a kept snapshot, or 0 for a new one. */
int options_read_snapshot(sd_bus_message *message, uint64_t *ret_kept, struct failure *failure);

/* Appends the names of the Acquire options, as an array of strings. */
int options_append_names(sd_bus_message *reply);
