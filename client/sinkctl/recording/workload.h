/* SPDX-License-Identifier: MIT */
/* The command on record's command line: held until tracing is live, then run and reaped. */
#pragma once

#include "outcome.h"

struct workload {
	struct sinkd_launch *launch; /* NULL without a command */
	struct sinkd_lease *watcher; /* if set, this lease's triggers get their breakpoints before it runs */
	bool running;
	bool terminated; /* by us */
};

/* With keep_off_stdout, its standard output goes to standard error instead. */
int workload_hold(struct workload *workload, char *const *command, bool keep_off_stdout,
		  struct sinkd_error *error);
int workload_run(struct workload *workload, struct outcome *outcome, struct sinkd_error *error);

/* Readable once it has exited; -1 unless it is running. */
int workload_get_fd(const struct workload *workload);
void workload_reap(struct workload *workload, struct outcome *outcome);

/* Sends SIGTERM, as perf does when it stops first. */
void workload_terminate(struct workload *workload);

/* A held command never runs, and a running one carries on. */
void workload_done(struct workload *workload);
