/* SPDX-License-Identifier: MIT */
/* One AUX record's trace, on its way from bytes to elements. */
#pragma once

#include <sinkd/decode.h>

#include "elements.h"

/* The body of a PERF_RECORD_TIME_CONV: how the CPU's counter relates to perf's clock. */
struct time_conversion {
	uint64_t shift;
	uint64_t multiplier; /* 0 if there was no such record */
	uint64_t zero;
	uint64_t cycles;
	uint64_t mask;
	uint8_t has_zero;
	uint8_t is_short;
};

struct chunk_source {
	struct sinkd_tracer tracer;
	uint32_t trace_id;
	struct buffer elements; /* none, or else the first and the last have a time */
	bool has_instructions;  /* or damage, and not just packets that keep a decoder in step */
};

struct chunk {
	uint8_t *trace; /* NULL once it is parsed */
	size_t size;
	bool raw;
	bool truncated;         /* trace was lost: before it if it is formatted, and after it if it is raw */
	bool overtakes_nothing; /* no later chunk holds earlier trace of its threads */
	uint32_t pid;           /* of the task that ran last */
	uint32_t tid;
	uint64_t start_nsec; /* its trace lies between these; the start is 0 if it is not known */
	uint64_t end_nsec;
	struct time_conversion conversion;
	enum sinkd_timing
		timing; /* SINKD_TIMING_NONE from an input without times; parsing decides otherwise */

	size_t n_users;
	size_t n_sources;
	struct chunk_source sources[];
};

/* With room for the trace, which the caller fills in, and for this many sources. NULL without memory. */
struct chunk *chunk_new(size_t size, size_t max_sources);
void chunk_add_source(struct chunk *chunk, const struct sinkd_tracer *tracer, uint32_t trace_id);
void chunk_free(struct chunk *chunk);
DEFINE_CLEANUP(struct chunk *, chunk_free)
