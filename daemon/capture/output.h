/* SPDX-License-Identifier: MIT */
/* The worker's end of the log and of the broker's socket. */
#pragma once

#include "buffer.h"
#include "protocol.h"
#include "race.h"
#include "trim.h"

struct output {
	struct buffer frames; /* not yet in the log */
	uint64_t offset;
	uint64_t reported;
	const struct capture_control *control;
	struct log_trim trim;
	uint64_t tidied; /* the offset at the last holes */
	int error;       /* the first failure to write, after which nothing more is */
};

int output_open(struct output *output, uint64_t offset);
void output_close(struct output *output);

/* Ends the frame that was begun at `start` with these bytes, which need not outlive the call. */
void output_end_frame(struct output *output, size_t start, const struct span *bytes);

/* Writes the frames and tells the broker. CAPTURE_WROTE is left out when there is nothing new. */
int output_report(struct output *output, enum capture_report_kind kind);
void output_report_failure(const struct output *output, const struct failure *failure);

/* How much more the log takes without costing the pacing reader its trace. UINT64_MAX without one. */
uint64_t output_room(const struct output *output);

/* When to report even if idle, which frees what that reader has taken meanwhile. */
uint64_t output_next_due(const struct output *output);
