/* SPDX-License-Identifier: MIT */
/*
 * The stream's other two parsers: the broker's summary for late readers, and sinkctl's joining of snapshots.
 */
#include "fuzz.h"

#include "catch-up.h"
#include "merge.h"

static void require_whole_frames(struct frame_cursor cursor)
{
	struct sinkd_wire_frame frame;
	struct frame_cursor payload;

	for (int r; (r = frame_next(&cursor, &frame, &payload)) != 0;)
		require(r > 0);
}

static void summarize(struct frame_cursor frames, size_t size_max)
{
	_cleanup_(catch_up_done) struct catch_up catch_up = {.size_max = size_max};
	_cleanup_buffer_ struct buffer segment = {0};
	struct sinkd_wire_frame frame;
	struct frame_cursor payload;

	while (frame_next(&frames, &frame, &payload) > 0)
		catch_up_absorb(&catch_up, frame.type, payload);
	catch_up_write(&catch_up, &segment);
	require_whole_frames((struct frame_cursor){segment.data, segment.size});
}

static void join(const struct buffer *snapshot)
{
	_cleanup_buffer_ struct buffer stream = {0};
	struct merge merge = {0};

	if (merge_add(&merge, snapshot, &stream) < 0) {
		require(stream.size == 0);
		return;
	}
	require(merge_add(&merge, snapshot, &stream) >= 0);
	merge_end(&merge, SINKD_REASON_RELEASED, "", &stream);

	uint32_t header = ((const struct sinkd_wire_header *)stream.data)->size;
	require_whole_frames((struct frame_cursor){stream.data + header, stream.size - header});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t header = MIN(size, sizeof(struct sinkd_wire_header));

	summarize((struct frame_cursor){data + header, size - header}, MIB);
	summarize((struct frame_cursor){data + header, size - header}, KIB);
	join(&(struct buffer){.data = (uint8_t *)data, .size = size});
	return 0;
}
