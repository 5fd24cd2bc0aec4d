/* SPDX-License-Identifier: MIT */
/*
 * Processes and threads, as they are at the moment that is being decoded. Records wait in a queue until
 * the trace reaches their time. Where the trace has no exact time, it asks for a record when it needs it.
 */
#pragma once

#include "memory-map.h"
#include "stack.h"

#define TASKS_MAX (1U << 20)
#define MAPPINGS_MAX (1U << 23)

struct process {
	uint32_t pid;
	struct buffer map;
};

enum stop_cause {
	STOP_NEVER_RAN,
	STOP_TRACE_OFF,
	STOP_SYSTEM_CALL,
	STOP_INTERRUPT,
	STOP_FAULT,
};

struct lane;

struct thread {
	struct sinkd_thread public;
	struct process *process;
	struct stack stack;
	struct lane *lane; /* that is following it, or NULL */

	/* Where and why its trace last stopped. */
	enum stop_cause stop_cause;
	struct position stop;
	bool in_execve;
	bool repeats_system_call; /* the kernel has sent it back to try again */
	uint64_t losses_at_stop;
	struct sinkd_problem *gap; /* that is known to come before its next instruction */

	/* How it began, if that was during the recording. */
	bool is_new_thread;
	struct buffer parents_frames;

	/* A clone call in the trace and its fork record can come in either order. The first waits here. */
	struct thread *early_child;
	struct buffer frames_for_child;
};

struct tasks {
	struct stack_context *context;
	void *thread_tree; /* for tsearch: the newest with each id */
	void *process_tree;
	struct buffer threads; /* pointers to all of them */
	struct buffer processes;
	size_t n_mappings;
	uint64_t n_applied; /* records */

	struct queue waiting;
	uint64_t undated_until; /* trace up to this time has been followed without exact times */
	int error;              /* -ENOMEM, or -E2BIG past a limit */
};

void tasks_done(struct tasks *tasks);

/* For a mapping, a name, an exec or a fork. */
void tasks_add_record(struct tasks *tasks, const struct item *item);
void tasks_advance(struct tasks *tasks, uint64_t time);

/* These apply records early, but none that is later than the horizon. NULL without memory. */
struct thread *tasks_get_thread(struct tasks *tasks, uint32_t likely_pid, uint32_t tid, uint64_t horizon);
/* False if no record maps the address. */
bool tasks_map_early(struct tasks *tasks, const struct thread *thread, uint64_t address, uint64_t horizon);
void tasks_note_exec(struct tasks *tasks, const struct thread *thread, uint64_t horizon);

/* The thread is in a clone call. If that makes a process, the child will start with this stack. */
void tasks_note_clone(struct tasks *tasks, struct thread *thread, uint64_t horizon);
