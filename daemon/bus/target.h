/* SPDX-License-Identifier: MIT */
/* Turns the options that name a target into pinned tasks, or into a cgroup's path. */
#pragma once

#include "cgroup.h"
#include "options.h"

/* It is filled in at first sight of a call, so that no number can change hands during a prompt. */
struct named_target {
	bool found;
	struct task first; /* the first process or thread, if any is named */
	struct task_id processes[PROCESSES_MAX];
	size_t n_processes;
	char cgroup[CGROUP_PATH_MAX];
};

/* Completes the options' request with its group, if it names one. That borrows from the target. */
int named_target_find(struct named_target *target, const struct caller *caller, const char *sysfs_root,
		      struct acquire_options *options, struct failure *failure);
