/* SPDX-License-Identifier: MIT */
#include "checkpoint.h"

#define CATCH_UP_IS_PARTIAL 0x1U

/* Followed by a 64-bit count for each cause of gaps, and then by the catch-up as a SEGMENT frame, if any. */
struct wire_checkpoint {
	uint32_t flags;
	uint32_t n_causes;
	uint64_t offset;
	uint64_t bytes;
	uint64_t chunks;
	uint64_t gaps;
	uint64_t certain_gaps;
};

void checkpoint_write(const struct checkpoint *checkpoint, const struct catch_up *catch_up,
		      struct buffer *buffer)
{
	const struct totals *totals = &checkpoint->tail.totals;
	struct wire_checkpoint wire = {
		.flags = catch_up_is_partial(catch_up) ? CATCH_UP_IS_PARTIAL : 0,
		.n_causes = GAP_CAUSES,
		.offset = checkpoint->tail.offset,
		.bytes = totals->bytes,
		.chunks = totals->chunks,
		.gaps = totals->gaps,
		.certain_gaps = totals->certain_gaps,
	};

	/*
	 * Causes that never came up are left out, so that a release which does not know them can read this.
	 */
	while (wire.n_causes > 0 && checkpoint->gaps[wire.n_causes - 1] == 0)
		wire.n_causes--;
	buffer_append(buffer, &wire, sizeof(wire));
	buffer_append(buffer, checkpoint->gaps, wire.n_causes * sizeof(uint64_t));
	catch_up_write(catch_up, buffer);
}

int checkpoint_read(const struct buffer *buffer, struct checkpoint *ret, struct catch_up *catch_up)
{
	struct wire_checkpoint wire;
	struct sinkd_wire_frame frame;
	struct frame_cursor payload;

	if (buffer->size < sizeof(wire))
		return -EBADMSG;
	memcpy(&wire, buffer->data, sizeof(wire));
	size_t size = sizeof(wire) + wire.n_causes * sizeof(uint64_t);
	if (wire.n_causes > GAP_CAUSES || size > buffer->size)
		return -EBADMSG;

	*ret = (struct checkpoint){
		.tail = {wire.offset, {wire.bytes, wire.chunks, wire.gaps, wire.certain_gaps}}};
	memcpy(ret->gaps, buffer->data + sizeof(wire), size - sizeof(wire));

	int r = frame_next(&(struct frame_cursor){buffer->data + size, buffer->size - size}, &frame,
			   &payload);
	if (r > 0)
		catch_up_absorb(catch_up, frame.type, payload);
	catch_up->damaged |= (wire.flags & CATCH_UP_IS_PARTIAL) != 0;
	return MIN(r, 0);
}
