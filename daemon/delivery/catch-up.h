/* SPDX-License-Identifier: MIT */
/* What a reader that starts in the middle of a stream needs to know of the frames before. */
#pragma once

#include "taskmap.h"

struct catch_up {
	size_t size_max;
	struct buffer segment; /* the last SEGMENT's payload, without its TASKS */
	struct taskmap *tasks;
	bool after_chunk;
	bool damaged;
};

/* Only these frames' payloads are looked at. */
static inline bool catch_up_needs_payload(uint16_t frame_type)
{
	return frame_type == SINKD_FRAME_SEGMENT || frame_type == SINKD_FRAME_RECORDS;
}

void catch_up_absorb(struct catch_up *catch_up, uint16_t frame_type, struct frame_cursor payload);

/* Appends a SEGMENT frame, unless none has been absorbed. */
void catch_up_write(const struct catch_up *catch_up, struct buffer *buffer);

/* Whether names or mappings are missing from it. */
bool catch_up_is_partial(const struct catch_up *catch_up);

size_t catch_up_size(const struct catch_up *catch_up);
void catch_up_done(struct catch_up *catch_up);
