/* SPDX-License-Identifier: MIT */
#include "formatter.h"

#define FRAME_SIZE 16U
#define NULL_ID 0U

/* The kernel writes this frame where a sink has wrapped. */
static const uint32_t barrier[] = {0x7fffffff, 0x7fffffff, 0x7fffffff, 0x7fffffff};

static void put(struct buffer *buffer, const uint8_t *bytes, size_t size)
{
	if (buffer && size > 0)
		buffer_append(buffer, bytes, size);
}

/*
 * A byte at an even place with bit 0 set is a new ID. The frame's last byte has a bit for each even place:
 * for data it is the byte's true bit 0, and for an ID it says that the next byte still has the old ID.
 */
void formatter_split(const uint8_t *frames, size_t size, struct buffer *const buffers[static FORMATTER_IDS])
{
	unsigned id = NULL_ID;

	for (size_t at = 0; at + FRAME_SIZE <= size; at += FRAME_SIZE) {
		const uint8_t *frame = frames + at;
		unsigned bits = frame[FRAME_SIZE - 1];
		uint8_t data[FRAME_SIZE];
		size_t n = 0;

		if (memcmp(frame, barrier, FRAME_SIZE) == 0) {
			id = NULL_ID;
			continue;
		}
		for (unsigned i = 0; i < FRAME_SIZE; i += 2, bits >>= 1) {
			bool has_next = i + 2 < FRAME_SIZE;

			if (frame[i] & 1) {
				if (has_next && bits & 1) {
					data[n++] = frame[i + 1];
					has_next = false;
				}
				put(buffers[id], data, n);
				n = 0;
				id = frame[i] >> 1;
			} else {
				data[n++] = frame[i] | (bits & 1);
			}
			if (has_next)
				data[n++] = frame[i + 1];
		}
		put(buffers[id], data, n);
	}
}
