/* SPDX-License-Identifier: MIT */
/*
 * Cgroups, by their paths as /proc/PID/cgroup spells them. Every path comes from our own walk of the
 * hierarchy: a client's directory may have anything mounted within it, so only its inode number is used.
 */
#pragma once

#include "buffer.h"
#include "task.h"

#define CGROUP_PATH_MAX 512
#define CGROUP_WALK_MAX 16384 /* the most cgroups that one search or listing looks at */

/* Opens the top of the hierarchy. -ENODEV if the machine does not use cgroup version 2. */
int cgroup_open_root(const char *sysfs_root);

/*
 * These return -ENOENT if there is none, and -E2BIG at a limit above. The first gives -EINVAL for any other
 * fd.
 */
int cgroup_find_by_fd(int root_fd, int fd, char ret[static CGROUP_PATH_MAX]);
int cgroup_find_unit(int root_fd, const char *manager_path, const char *unit,
		     char ret[static CGROUP_PATH_MAX]);

/*
 * Appends a pid_t for each process in the cgroup and below it. On failure too, it appends what it could read.
 */
int cgroup_list_processes(int root_fd, const char *path, struct buffer *pids);

int task_read_cgroup(const struct task *task, char ret[static CGROUP_PATH_MAX]);

/* Whether the second is the first, or lies below it. The empty path contains nothing. */
bool cgroup_contains(const char *outer, const char *inner);
