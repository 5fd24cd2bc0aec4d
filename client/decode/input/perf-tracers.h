/* SPDX-License-Identifier: MIT */
/* The tracers that a perf.data describes, and their trace IDs. */
#pragma once

#include "cpuset.h"
#include "perf-file.h"

struct perf_tracer {
	struct sinkd_tracer registers;
	uint32_t trace_id;
	bool announced; /* the kernel gave its ID, and the header's is then only a guess */
};

struct perf_tracers {
	struct perf_tracer items[CPUS_MAX];
	size_t count;
	bool any_announced;
};

/* From the body of an AUXTRACE_INFO record. */
int perf_tracers_load(struct perf_tracers *tracers, struct frame_cursor body, struct sinkd_error *error);

/* From an AUX_OUTPUT_HW_ID record. */
void perf_tracers_announce(struct perf_tracers *tracers, const struct perf_record *record);

/* Adds the CPUs whose trace may be in a chunk that this CPU collected. */
void perf_tracers_add_sources(const struct perf_tracers *tracers, uint32_t cpu, struct chunk *chunk);

/* False if that is not known. */
bool perf_tracers_share_one_sink(const struct perf_tracers *tracers);
