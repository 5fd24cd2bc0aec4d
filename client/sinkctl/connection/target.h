/* SPDX-License-Identifier: MIT */
/* The target that a command line names, other than a command. */
#pragma once

#include "buffer.h"
#include "message.h"
#include "options.h"

/* Yields a process of the target through whose root a filter's file is found, or 0 for sinkctl's own root. */
pid_t target_set(struct sinkd_request *request, const struct options *options, struct sinkd_error *error);

/* Plain -p leaves out the children that exist already, which its user may not expect. */
void target_mention_children(const struct options *options);

/* Appends a pid_t for each task that the options name, or that is in their unit or cgroup now. */
void target_list_processes(const struct options *options, struct buffer *pids);
