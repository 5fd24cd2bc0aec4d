/* SPDX-License-Identifier: MIT */
/*
 * The CPUs whose trace is in a file. perf allows each one trace ID for the whole file, and perf 6.1 wants
 * them all different. The kernel allots them per sink and per grant, so a chunk may need renumbering.
 */
#pragma once

#include "cpuset.h"
#include "format.h"

#define TRACE_IDS 128U
#define TRCCONFIGR_TIMESTAMP (1U << 11)

struct file_tracer {
	bool known;
	bool used;
	bool raw;
	uint8_t id;
	uint32_t header_id; /* for AUXTRACE_INFO: equal to id until the valid IDs run out, then just unique */
	struct sinkd_tracer registers;
};

struct tracers {
	struct file_tracer cpus[CPUS_MAX];
	uint32_t used[CPUS_MAX]; /* in order of appearance */
	size_t n_used;
	size_t capacity;
	bool id_taken[TRACE_IDS];
};

/* From the IDs in a chunk to the file's. */
struct id_map {
	bool needed;
	uint8_t to[TRACE_IDS];
};

int tracers_learn(struct tracers *tracers, const struct sinkd_segment *segment, struct sinkd_error *error);

/* The most bytes that tracers_put_info can ever append. */
size_t tracers_info_room(const struct tracers *tracers);
/* Appends AUXTRACE_INFO, if any tracer is known. */
void tracers_put_info(const struct tracers *tracers, uint32_t pmu_type, bool has_time_conv,
		      struct buffer *buffer);

/* Takes in the chunk's CPUs, and appends a HW_ID record for each new one. */
int tracers_admit(struct tracers *tracers, const struct sinkd_chunk *chunk, struct buffer *records,
		  struct id_map *ret, struct sinkd_error *error);

/* Rewrites the IDs in formatter frames. */
void id_map_apply(const struct id_map *map, uint8_t *trace, size_t size);
