/* SPDX-License-Identifier: MIT */
#include "context.h"

static int absorb_segment(struct context *context, struct frame_cursor payload)
{
	struct sinkd_wire_frame section;
	struct frame_cursor body;
	uint32_t size;

	context_done(context);
	if (payload.size < sizeof(struct sinkd_wire_segment))
		return -EBADMSG;
	memcpy(&size, payload.data, sizeof(size));
	if (size > payload.size)
		return -EBADMSG;
	int r = taskmap_new(context->size_max, &context->tasks);
	if (r < 0)
		return r;

	buffer_append(&context->segment, payload.data, size);
	struct frame_cursor sections = {payload.data + size, payload.size - size};
	while ((r = frame_next(&sections, &section, &body)) > 0)
		if (section.type == SINKD_SECTION_TASKS)
			taskmap_fold(context->tasks, body);
		else
			buffer_append(&context->segment, body.data - sizeof(section), frame_span(&section));
	return r < 0 ? r : context->segment.error;
}

void context_absorb(struct context *context, uint16_t frame_type, struct frame_cursor payload)
{
	if (frame_type == SINKD_FRAME_SEGMENT) {
		context->damaged = absorb_segment(context, payload) < 0;
	} else if (frame_type == SINKD_FRAME_CHUNK) {
		context->after_chunk = true;
	} else if (frame_type == SINKD_FRAME_RECORDS && context->tasks) {
		if (context->after_chunk)
			taskmap_age(context->tasks);
		context->after_chunk = false;
		taskmap_fold(context->tasks, payload);
	}
}

void context_write(const struct context *context, struct buffer *buffer)
{
	if (!context->tasks)
		return;

	size_t frame = frame_begin(buffer, SINKD_FRAME_SEGMENT);
	buffer_append(buffer, context->segment.data, context->segment.size);
	size_t section = frame_begin(buffer, SINKD_SECTION_TASKS);
	taskmap_write(context->tasks, buffer);
	frame_end(buffer, section);
	frame_end(buffer, frame);
}

bool context_is_partial(const struct context *context)
{
	return context->damaged || (context->tasks && taskmap_overflowed(context->tasks));
}

size_t context_size(const struct context *context)
{
	return context->segment.allocated + (context->tasks ? taskmap_size(context->tasks) : 0);
}

void context_done(struct context *context)
{
	buffer_done(&context->segment);
	taskmap_free(context->tasks);
	*context = (struct context){.size_max = context->size_max};
}
