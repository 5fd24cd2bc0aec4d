/* SPDX-License-Identifier: MIT */
/* Finds the threads that a session must open: the target's, and on a regrant its descendants'. */
#pragma once

#include "gaps.h"
#include "protocol.h"

struct thread {
	pid_t pid;
	pid_t tid;
	int proc_fd;  /* its /proc directory, which a later thread with the same number does not revive */
	bool adopted; /* it belongs to a group, or to a descendant that was found on a regrant */
	uint64_t clear_at; /* for threads_await_clones */
};

struct threads;

/* Embedded in what knows the members of a group. It calls threads_adopt for those that are to get events. */
struct thread_finder {
	int (*find)(struct thread_finder *finder, struct threads *threads);
};

struct threads {
	const struct capture_order *order;
	struct task target;           /* TASK_NONE unless the spec has one target */
	struct thread_finder *finder; /* for a group */
	bool late; /* the session is under way, so any of these threads may have inherited its events */
	bool in_pid_namespace; /* some adopted process is */
	struct buffer list;    /* of struct thread */
	size_t n_known;        /* the first so many are from earlier scans, and sorted by pid and tid */
	bool incomplete;       /* the last scan may have missed a thread */
};

/* Pins the order's target. Call threads_done even if it fails. */
int threads_init(struct threads *threads, const struct capture_order *order, struct failure *failure);
void threads_done(struct threads *threads);

/* Appends the threads that are not yet listed. A descendant that may not be traced is a gap. */
int threads_scan(struct threads *threads, struct gaps *gaps);

/* At most once for each process in a scan. */
int threads_adopt(struct threads *threads, const struct task *process);

/*
 * A thread that was within a clone when its events were opened makes a thread that lacks them, and that no
 * scan shows until the clone ends. This waits for the threads from index `first` on to get past any such
 * clone.
 */
void threads_await_clones(struct threads *threads, size_t first);

/* Whether the thread's number still means the thread that was listed, and it may still be traced. */
bool thread_is_there(const struct thread *thread, const struct capture_order *order);

/* Opens /proc/PID if the thread is the first of an adopted process and is still there; else -ESRCH. */
int thread_open_adopted_process(const struct thread *thread, const struct capture_order *order);

static inline size_t threads_count(const struct threads *threads)
{
	return threads->list.size / sizeof(struct thread);
}

static inline struct thread *threads_at(const struct threads *threads, size_t index)
{
	return (struct thread *)threads->list.data + index;
}
