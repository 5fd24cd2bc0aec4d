/* SPDX-License-Identifier: MIT */
/* A process or thread, pinned so that its number cannot come to mean another. */
#pragma once

#include <sys/types.h>

#include "buffer.h"
#include "cpuset.h"

#define TASK_NAME_MAX 64 /* /proc gives kernel threads longer names than others */

/* Names one task for the life of the machine. */
struct task_id {
	pid_t tid;
	uint64_t start_ticks; /* clock ticks from boot to its start */
};

struct task {
	int pidfd;   /* of the thread where the kernel has such, else of its process */
	int proc_fd; /* /proc/TID, which goes stale with the task */
	pid_t pid;
	struct task_id id;
};

#define TASK_NONE ((struct task){.pidfd = -1, .proc_fd = -1})

struct task_status {
	pid_t pid;
	pid_t parent;
	uid_t uids[3]; /* real, effective, saved */
	gid_t gids[3];
	uint64_t permitted_capabilities;
	bool dumpable;
	bool exiting; /* its memory is gone, so that dumpable says nothing */
	bool in_pid_namespace;
	struct cpuset affinity;
};

/*
 * Tells a process after an exec from the same process before it. The one exec that goes unnoticed is that of
 * the same program with the same arguments, without address randomisation, by a process that has made one
 * before.
 */
struct program {
	uint64_t never_execed;
	uint64_t code_start;
	uint64_t code_end;
	uint64_t stack_start;
};

/* These return -ESRCH for a task that is gone. A pidfd is duplicated; -EBADF if it is none. */
int task_from_pidfd(int pidfd, struct task *ret);
int task_from_tid(pid_t tid, struct task *ret);
int task_read_status(const struct task *task, struct task_status *ret);
int task_read_name(const struct task *task, char ret[static TASK_NAME_MAX]);
int task_read_program(const struct task *task, struct program *ret);

/* The CPUs that any thread of the task's process may run on. */
int task_read_process_affinity(const struct task *task, struct cpuset *ret);

/* The task's process, then that one's parent, and so on. Returns how many were stored. */
size_t task_read_lineage(const struct task *task, struct task_id *ret, size_t max);

/* Appends a pid_t for each child. -EOPNOTSUPP if the kernel lacks CONFIG_PROC_CHILDREN. */
int task_list_children(const struct task *process, struct buffer *pids);

/* The present, on the clock and in the unit of start_ticks. */
uint64_t task_ticks_now(void);

bool task_has_exited(const struct task *task);
void task_done(struct task *task);

static inline bool task_id_equal(struct task_id a, struct task_id b)
{
	return a.tid == b.tid && a.start_ticks == b.start_ticks;
}
