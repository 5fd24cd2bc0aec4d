/* SPDX-License-Identifier: MIT */
/* The broker's end of a capture worker: the process, its socket, and its time limits. */
#pragma once

#include <event2/event.h>

#include "protocol.h"

struct worker;

/* Embedded in whatever runs the worker. */
struct worker_listener {
	void (*report)(struct worker_listener *listener, const struct capture_report *report);
	/* The last call, once its events are closed. It may free the worker. A clean exit has no trouble. */
	void (*exited)(struct worker_listener *listener, const char *trouble);
};

/* Opened at the start, so that we go on running our own worker once an upgrade has replaced the file. */
struct worker_program {
	const char *path;
	int fd; /* or a negative errno, which fails each grant */
};

struct worker_program worker_program_open(const char *path);

struct worker_setup {
	struct worker_program program;
	const struct capture_order *order;
	int log_fd;
	int target_fd;
	const int *filter_fds; /* FILTERS_MAX of them; -1 where there is none */
	struct worker_listener *listener;
};

int worker_spawn(struct event_base *loop, const struct worker_setup *setup, struct worker **ret);
struct worker *worker_free(struct worker *worker);

/* A worker that does not answer in time is killed. One that is finishing takes no more commands. */
void worker_send(struct worker *worker, enum capture_command command);

/* Whether it owes us READY or an answer. */
bool worker_is_busy(const struct worker *worker);

/* No more reports arrive; `exited` still does, with this trouble. */
void worker_kill(struct worker *worker, const char *trouble);
