/* SPDX-License-Identifier: MIT */
/* Builds streams that the board cannot: ETE, raw trace, many CPUs, damage. Their trace is of
 * tests/golden/ticks. */
#pragma once

#include <sinkd/sinkd.h>

#include "frame.h"

#define TICKS_PATH SOURCE_DIR "/tests/golden/ticks"
#define TICKS_ADDRESS 0x400000U
#define TICKS_PID 4242U

extern const uint8_t ticks_build_id[20];

struct synthetic {
	struct buffer bytes;

	/* Set these before a segment. */
	unsigned cpus;          /* 4 if left at 0 */
	unsigned cpus_per_sink; /* all if left at 0 */
	bool ete;
	bool raw;
	bool virtual_time; /* the tracers' timestamps are the kernel's counter */
	bool time_conv;
	uint32_t flags;
	uint32_t generation;
	const char *path; /* of the mapping in TASKS, if not TICKS_PATH */
	bool on_exec;     /* tracing begins at the first exec */
	uint32_t shift;   /* how far above TICKS_ADDRESS the traced code is */

	uint64_t time;
	uint64_t trace_bytes;
	uint64_t chunks;
};

void synthetic_done(struct synthetic *stream);
#define _cleanup_synthetic_ _cleanup_(synthetic_done)

/* Each appends a frame, after the stream's header if there is none yet. */
void put_segment(struct synthetic *stream);
void put_calls(struct synthetic *stream, unsigned cpu, unsigned trace_id, unsigned calls);
void put_chunk(struct synthetic *stream, unsigned cpu, unsigned trace_id, const void *trace, size_t size);
void put_mapping(struct synthetic *stream, uint32_t pid, uint64_t address, const char *path,
		 const uint8_t *build_id);
void put_fork(struct synthetic *stream, uint32_t parent, uint32_t pid, uint32_t tid);
void put_exec(struct synthetic *stream, uint32_t pid);
void put_exit(struct synthetic *stream, uint32_t pid);
void put_pid_namespace(struct synthetic *stream, uint64_t inode);
void put_samples(struct synthetic *stream, unsigned count);
void put_window(struct synthetic *stream, bool started);
void put_gap(struct synthetic *stream, uint32_t cause, uint32_t flags, const char *text);
void put_end(struct synthetic *stream, uint32_t reason, const char *text);
void put_unknown(struct synthetic *stream, uint16_t flags, size_t size);

/* A memfd that holds these bytes, and is open at their start. */
int file_of(const void *bytes, size_t size);
