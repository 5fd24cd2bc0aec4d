/* SPDX-License-Identifier: MIT */
/* Checks frames and turns them into their public form. No I/O. */
#pragma once

#include "arena.h"
#include "cpuset.h"
#include "error.h"
#include "records.h"

#define EVENTS_MAX 16U
#define STRUCTURE_SIZE_MAX 4096U
#define TIME_CONV_SIZE 56U

/* How much of a chunk the parser needs: its structure and sources, at their largest. */
#define CHUNK_HEAD_MAX (16 * KIB)

struct segment {
	struct sinkd_segment public;
	struct arena arena;
	const struct sinkd_event *events[EVENTS_MAX];
	const struct sinkd_tracer *tracer_of[CPUS_MAX];
};

/* What the HOST and ORIGIN frames say about the traced machine. */
struct host {
	struct sinkd_wire_host kernel;
	struct buffer vdso;
	struct sinkd_wire_origin origin;
	struct buffer command_line; /* each word ends in a NUL */
};

struct frame_parser {
	struct sinkd_frame frame; /* type 0 for one that the caller does not see */
	struct segment *segment;
	struct host host;

	struct arena arena; /* of the frame */
	struct buffer mappings;
	const struct sinkd_tracer *tracers[CPUS_MAX];
	union {
		struct sinkd_chunk chunk;
		struct sinkd_window window;
		struct sinkd_gap gap;
		struct sinkd_end end;
		struct sinkd_trigger trigger;
	};
	char message[1024];
};

/* Refuses a frame by its header, or says how much of its payload frame_parser_parse needs. */
int frame_parser_admit(const struct frame_parser *parser, const struct sinkd_wire_frame *header,
		       size_t *ret_needed, struct sinkd_error *error);
/* The payload is aligned to 8, and the frame points into it. */
int frame_parser_parse(struct frame_parser *parser, const struct sinkd_wire_frame *header,
		       const uint8_t *payload, struct sinkd_error *error);
void frame_parser_done(struct frame_parser *parser);

/* Copies a structure that begins with its own size, and steps past that size. */
bool take_structure(struct frame_cursor *cursor, void *ret, size_t size);

/* Gives the TASKS section too, which is empty if there is none. */
int segment_parse(struct frame_cursor payload, struct segment **ret, struct frame_cursor *ret_tasks,
		  struct sinkd_error *error);
void segment_free(struct segment *segment);
