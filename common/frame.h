/* SPDX-License-Identifier: MIT */
/* Builds and walks the frames and sections of the stream format, in memory. */
#pragma once

#include <sinkd/stream.h>

#include "buffer.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "frames are handled in host byte order");

/* The bytes that a frame takes in the stream, with its header and padding. */
static inline uint64_t frame_span(const struct sinkd_wire_frame *frame)
{
	return sizeof(*frame) + align_up(frame->length, SINKD_FRAME_ALIGN);
}

void frame_put_stream_header(struct buffer *buffer);

/* Opens a frame or section. Append the payload, then give frame_end what this returned. */
size_t frame_begin(struct buffer *buffer, uint16_t type);
void frame_end(struct buffer *buffer, size_t start);

/* A whole frame or section: a structure, then text, which may be NULL. */
void frame_put(struct buffer *buffer, uint16_t type, const void *payload, size_t size, const char *text);

struct frame_cursor {
	const uint8_t *data;
	size_t size;
};

/* Steps over one frame or section. 1 for one, 0 at the end, -EBADMSG if it overruns the bytes. */
int frame_next(struct frame_cursor *cursor, struct sinkd_wire_frame *ret, struct frame_cursor *ret_payload);
