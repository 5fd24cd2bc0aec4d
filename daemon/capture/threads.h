/* SPDX-License-Identifier: MIT */
/* Finds the threads that a session must open: the target's, and on a regrant its descendants'. */
#pragma once

#include "gaps.h"
#include "protocol.h"

struct thread {
	pid_t pid;
	pid_t tid;
	int proc_fd; /* goes stale with the thread */
	bool adopted;
};

struct threads {
	struct buffer list; /* of struct thread */
};

/* Appends those that are not yet listed. A descendant that may not be traced is a gap. */
int threads_scan(struct threads *threads, const struct capture_order *order, const struct task *target,
		 struct gaps *gaps);
void threads_done(struct threads *threads);

/* Its number still means the thread that was listed, and an adopted one may still be traced. */
bool thread_is_there(const struct thread *thread, const struct capture_order *order);

/* /proc/PID, if the thread is the first of an adopted process and still there; else -ESRCH. */
int thread_open_adopted_process(const struct thread *thread, const struct capture_order *order);

static inline size_t threads_count(const struct threads *threads)
{
	return threads->list.size / sizeof(struct thread);
}

static inline struct thread *threads_at(const struct threads *threads, size_t index)
{
	return (struct thread *)threads->list.data + index;
}
