/* SPDX-License-Identifier: MIT */
/* The records that the kernel would have sent, had the events been open when a process began. */
#pragma once

#include "buffer.h"
#include "task.h"

/* Each appends records that carry this event id. proc_fd is /proc/PID. A process that is gone has none. */
void synthesize_names(struct buffer *records, int proc_fd, pid_t pid, uint64_t id);
int synthesize_mappings(struct buffer *records, int proc_fd, pid_t pid, uint64_t id);

/* Both, for every process on the machine, as far as they can be read. */
int synthesize_machine(struct buffer *records, uint64_t id);
