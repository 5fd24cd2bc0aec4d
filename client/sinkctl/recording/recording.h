/* SPDX-License-Identifier: MIT */
/* All that record, attach and snapshot hold while they save a stream. */
#pragma once

#include "connection.h"
#include "kept.h"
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
	struct kept kept;
	struct sinkd_lease *lease;
	bool owns_lease; /* otherwise it only reads, and leaves the lease running */
};
