/* SPDX-License-Identifier: MIT */
/* The steps that record, attach and snapshot share, from preparing the output to the exit status. */
#pragma once

#include "recording.h"

/* A subcommand's own step: it sets the lease, begins the saver, and runs the workload if there is one. */
typedef int recording_setup(struct recording *recording, struct sinkd_error *error);

/* Yields the exit status. */
int recording_run(const struct options *options, recording_setup *setup);

/* Concludes a command line that could not be parsed, --summary included. */
int recording_refuse(const struct options *options, const struct sinkd_error *error);

/* For a setup: begins the saver on the reader that the call yields. */
int recording_save(struct recording *recording, struct sinkd_call *call, struct sinkd_error *error);

/* Saves the stream up to its first SEGMENT, and thereby caches the binaries that are mapped already. */
int recording_await_description(struct recording *recording, struct sinkd_error *error);
