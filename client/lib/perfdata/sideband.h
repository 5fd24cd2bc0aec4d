/* SPDX-License-Identifier: MIT */
/* Adapts a stream's side-band records and samples to a file: its event ids, and its order in time. */
#pragma once

#include "binaries.h"
#include "events.h"

struct sideband {
	struct buffer *out;
	const struct events *events;
	struct binaries *binaries;

	uint64_t latest_time;
	uint64_t round_time; /* the latest time when the last round ended */
	uint64_t round_size;
	size_t dropped;
};

int sideband_put(struct sideband *sideband, const struct sinkd_frame *frame);
void sideband_put_kernel(struct sideband *sideband, const struct sinkd_wire_host *kernel);
void sideband_end_round(struct sideband *sideband);
void sideband_end_round_if_due(struct sideband *sideband);
