/* SPDX-License-Identifier: MIT */
/* What record, attach and snapshot share: the loop that saves a lease's stream until it ends. */
#pragma once

#include "connection.h"
#include "snapshots.h"
#include "workload.h"

struct recording {
	const struct options *options;
	struct outcome outcome;
	struct connection connection;
	struct saver saver;
	struct workload workload;
	struct control control;
	struct snapshots snapshots;
	struct sinkd_lease *lease;
	bool owns_lease; /* otherwise it only reads, and leaves the lease running */
};

/* Sets the lease, begins the saver, and runs the workload if there is one. */
typedef int recording_setup(struct recording *recording, struct sinkd_error *error);

/* All of a subcommand but its setup. Yields the exit status. */
int recording_main(const struct options *options, recording_setup *setup);

/* Concludes a command line that could not be parsed, --summary included. */
int recording_refuse(const struct options *options, const struct sinkd_error *error);

/* For a setup: begins the saver on the reader that the call yields. */
int recording_save(struct recording *recording, struct sinkd_call *call, struct sinkd_error *error);
