/* SPDX-License-Identifier: MIT */
#include "buffer.h"

#define BUFFER_MIN 256

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
	size_t needed;

	if (buffer->error < 0 || __builtin_add_overflow(buffer->size, size, &needed)) {
		buffer->error = -ENOMEM;
		return NULL;
	}
	if (!buffer->data || needed > buffer->allocated) {
		size_t allocated = MAX(needed, 2 * buffer->allocated + BUFFER_MIN);
		uint8_t *data = realloc(buffer->data, allocated);

		if (!data) {
			buffer->error = -ENOMEM;
			return NULL;
		}
		buffer->data = data;
		buffer->allocated = allocated;
	}
	buffer->size = needed;
	return buffer->data + needed - size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *room = buffer_extend(buffer, size);

	if (room && size > 0)
		memcpy(room, bytes, size);
}

void buffer_align(struct buffer *buffer, size_t alignment)
{
	size_t size = align_up(buffer->size, alignment) - buffer->size;
	uint8_t *room = buffer_extend(buffer, size);

	if (room)
		memset(room, 0, size);
}

void buffer_done(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}
