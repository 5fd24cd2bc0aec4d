/* SPDX-License-Identifier: MIT */
#include "catch-up.h"

static int absorb_segment(struct catch_up *catch_up, struct frame_cursor payload)
{
	struct sinkd_wire_frame section;
	struct frame_cursor body;
	uint32_t size;

	catch_up_done(catch_up);
	if (payload.size < sizeof(struct sinkd_wire_segment))
		return -EBADMSG;
	memcpy(&size, payload.data, sizeof(size));
	if (size > payload.size)
		return -EBADMSG;
	int r = taskmap_new(catch_up->size_max, &catch_up->tasks);
	if (r < 0)
		return r;

	buffer_append(&catch_up->segment, payload.data, size);
	struct frame_cursor sections = {payload.data + size, payload.size - size};
	while ((r = frame_next(&sections, &section, &body)) > 0)
		if (section.type == SINKD_SECTION_TASKS)
			taskmap_fold(catch_up->tasks, body);
		else
			buffer_append(&catch_up->segment, body.data - sizeof(section), frame_span(&section));
	return r < 0 ? r : catch_up->segment.error;
}

void catch_up_absorb(struct catch_up *catch_up, uint16_t frame_type, struct frame_cursor payload)
{
	if (frame_type == SINKD_FRAME_SEGMENT) {
		catch_up->damaged = absorb_segment(catch_up, payload) < 0;
	} else if (frame_type == SINKD_FRAME_CHUNK) {
		catch_up->after_chunk = true;
	} else if (frame_type == SINKD_FRAME_RECORDS && catch_up->tasks) {
		if (catch_up->after_chunk)
			taskmap_age(catch_up->tasks);
		catch_up->after_chunk = false;
		taskmap_fold(catch_up->tasks, payload);
	}
}

void catch_up_write(const struct catch_up *catch_up, struct buffer *buffer)
{
	if (!catch_up->tasks)
		return;

	size_t frame = frame_begin(buffer, SINKD_FRAME_SEGMENT);
	buffer_append(buffer, catch_up->segment.data, catch_up->segment.size);
	size_t section = frame_begin(buffer, SINKD_SECTION_TASKS);
	taskmap_write(catch_up->tasks, buffer);
	frame_end(buffer, section);
	frame_end(buffer, frame);
}

bool catch_up_is_partial(const struct catch_up *catch_up)
{
	return catch_up->damaged || (catch_up->tasks && taskmap_overflowed(catch_up->tasks));
}

size_t catch_up_size(const struct catch_up *catch_up)
{
	return catch_up->segment.allocated + (catch_up->tasks ? taskmap_size(catch_up->tasks) : 0);
}

void catch_up_done(struct catch_up *catch_up)
{
	buffer_done(&catch_up->segment);
	taskmap_free(catch_up->tasks);
	*catch_up = (struct catch_up){.size_max = catch_up->size_max};
}
