/* SPDX-License-Identifier: MIT */
#include "frame.h"

void frame_put_stream_header(struct buffer *buffer)
{
	struct sinkd_wire_header header = {.version = SINKD_STREAM_VERSION, .size = sizeof(header)};

	memcpy(header.magic, SINKD_STREAM_MAGIC, sizeof(header.magic));
	buffer_append(buffer, &header, sizeof(header));
}

size_t frame_begin(struct buffer *buffer, uint16_t type)
{
	struct sinkd_wire_frame frame = {.type = type};
	size_t start = buffer->size;

	buffer_append(buffer, &frame, sizeof(frame));
	return start;
}

void frame_end(struct buffer *buffer, size_t start)
{
	if (buffer->error < 0)
		return;

	uint32_t length = (uint32_t)(buffer->size - start - sizeof(struct sinkd_wire_frame));
	memcpy(buffer->data + start + offsetof(struct sinkd_wire_frame, length), &length, sizeof(length));
	buffer_align(buffer, SINKD_FRAME_ALIGN);
}

void frame_put(struct buffer *buffer, uint16_t type, const void *payload, size_t size, const char *text)
{
	size_t start = frame_begin(buffer, type);

	buffer_append(buffer, payload, size);
	if (text)
		buffer_append(buffer, text, strlen(text));
	frame_end(buffer, start);
}

int frame_next(struct frame_cursor *cursor, struct sinkd_wire_frame *ret, struct frame_cursor *ret_payload)
{
	if (cursor->size == 0)
		return 0;
	if (cursor->size < sizeof(*ret))
		return -EBADMSG;

	memcpy(ret, cursor->data, sizeof(*ret));
	uint64_t span = frame_span(ret);
	if (span > cursor->size)
		return -EBADMSG;

	*ret_payload = (struct frame_cursor){cursor->data + sizeof(*ret), ret->length};
	cursor->data += span;
	cursor->size -= span;
	return 1;
}
