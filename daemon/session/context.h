/* SPDX-License-Identifier: MIT */
/* What a reader that starts in the middle of a stream needs to know of the frames before. */
#pragma once

#include "taskmap.h"

struct context {
	size_t size_max;
	struct buffer segment; /* the last SEGMENT's payload, without its TASKS */
	struct taskmap *tasks;
	bool after_chunk;
	bool damaged;
};

/* Only these frames' payloads are looked at. */
static inline bool context_needs_payload(uint16_t frame_type)
{
	return frame_type == SINKD_FRAME_SEGMENT || frame_type == SINKD_FRAME_RECORDS;
}

void context_absorb(struct context *context, uint16_t frame_type, struct frame_cursor payload);

/* Appends a SEGMENT frame, unless none has been absorbed. */
void context_write(const struct context *context, struct buffer *buffer);

/* Whether names or mappings are missing from it. */
bool context_is_partial(const struct context *context);

size_t context_size(const struct context *context);
void context_done(struct context *context);
