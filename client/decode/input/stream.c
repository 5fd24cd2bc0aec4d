/* SPDX-License-Identifier: MIT */
/* Items from libsinkd's reader. */
#include <poll.h>
#include <sys/stat.h>

#include "code/catalog.h"
#include "code/files.h"
#include "error.h"
#include "kernel-records.h"
#include "vdso.h"

struct stream_input {
	struct input input;
	struct sinkd_reader *reader;
	bool owns_reader;
	struct catalog *catalog;
	struct frame_cursor records; /* what is left of the frame's */
};

static int find_binary(struct stream_input *stream, struct kernel_record *record, struct sinkd_error *error)
{
	struct binary *binary = catalog_get_binary(stream->catalog, record->path, record->id);
	size_t size;

	if (!binary)
		return report_oom(error);

	const uint8_t *vdso =
		streq(record->path, VDSO_NAME) ? sinkd_reader_get_vdso(stream->reader, &size) : NULL;
	if (vdso)
		files_take_image(binary, vdso, size);
	else if (sinkd_reader_is_local(stream->reader))
		files_take_from_process(binary, record->item.pid);
	record->item.mapping.binary = binary;
	return 0;
}

static int next_record(struct stream_input *stream, struct item *ret, struct sinkd_error *error)
{
	const struct perf_event_header *header;
	struct sinkd_wire_sample_id sample;
	struct kernel_record record;

	while (record_next(&stream->records, &header) > 0) {
		struct frame_cursor body = {(const uint8_t *)(header + 1),
					    header->size - sizeof(*header) - sizeof(sample)};

		memcpy(&sample, body.data + body.size, sizeof(sample));
		int r = kernel_record_parse(header, body,
					    (struct origin){sample.pid, sample.tid, sample.cpu, sample.time},
					    &record);
		if (r < 0)
			return report_bad_stream(error, "the stream is damaged: a bad record of type %u",
						 header->type);
		if (r == 0)
			continue;

		r = record.path ? find_binary(stream, &record, error) : 0;
		*ret = record.item;
		return r < 0 ? r : 1;
	}
	return 0;
}

/* A task's own trace buffer is emptied when it leaves the CPU, and a lone sink holds all trace in order. */
static bool chunks_come_in_order(const struct sinkd_segment *segment, bool raw)
{
	if (raw)
		return !(segment->flags & SINKD_SEGMENT_CPU_WIDE);
	for (size_t i = 1; i < segment->n_tracers; i++)
		if (segment->tracers[i]->sink_id != segment->tracers[0]->sink_id)
			return false;
	return true;
}

static int take_chunk(const struct sinkd_frame *frame, struct item *ret, struct sinkd_error *error)
{
	const struct sinkd_segment *segment = frame->segment;
	const struct sinkd_chunk *wire = frame->chunk;
	struct chunk *chunk = chunk_new(wire->size, wire->n_sources);

	if (!chunk)
		return report_oom(error);
	memcpy(chunk->trace, wire->data, wire->size);
	chunk->raw = wire->raw;
	chunk->truncated = wire->aux_flags & PERF_AUX_FLAG_TRUNCATED;
	chunk->overtakes_nothing = chunks_come_in_order(segment, wire->raw);
	chunk->pid = wire->pid;
	chunk->tid = wire->tid;
	chunk->end_nsec = wire->time;
	if (segment->time_conv)
		chunk->conversion = kernel_record_parse_time_conversion(
			(struct frame_cursor){segment->time_conv + sizeof(struct perf_event_header),
					      segment->time_conv_size - sizeof(struct perf_event_header)});

	for (size_t i = 0; i < wire->n_sources; i++)
		if (!wire->raw || wire->sources[i].cpu == wire->cpu)
			chunk_add_source(chunk, wire->tracers[i], wire->sources[i].trace_id);

	*ret = (struct item){.kind = ITEM_CHUNK, .cpu = wire->cpu, .time = wire->time, .chunk = chunk};
	return 1;
}

static int next_frame(struct stream_input *stream, bool may_wait, const struct sinkd_frame **ret,
		      struct sinkd_error *error)
{
	struct pollfd readable = {sinkd_reader_get_fd(stream->reader), POLLIN, 0};
	const struct sinkd_totals *totals = sinkd_reader_get_totals(stream->reader);
	struct sinkd_error cause;

	if (!may_wait && !totals->ended && poll(&readable, 1, 0) == 0)
		return report(error, SINKD_ERROR_AGAIN, -EAGAIN, "no more of the stream has come yet");

	int r = sinkd_reader_next(stream->reader, ret, &cause);
	stream->input.completeness = totals->completeness;
	if (r >= 0)
		return r;
	return cause.kind == SINKD_ERROR_CUT_SHORT ? 0 : error_forward(error, &cause);
}

static int stream_next(struct input *input, bool may_wait, struct item *ret, struct sinkd_error *error)
{
	struct stream_input *stream = container_of(input, struct stream_input, input);
	const struct sinkd_frame *frame = NULL;
	int r;

	while ((r = next_record(stream, ret, error)) == 0 &&
	       (r = next_frame(stream, may_wait, &frame, error)) > 0) {
		stream->records = (struct frame_cursor){frame->records, frame->records_size};
		if (frame->trigger)
			input_set_trigger(input, frame->trigger);
		if (frame->chunk && !frame->chunk->data && frame->chunk->size > 0)
			return report_invalid(error, "a writer has consumed the reader's trace");
		if (frame->chunk && frame->chunk->size > 0)
			return take_chunk(frame, ret, error);
		if (frame->gap && !frame->gap->possible) {
			*ret = (struct item){.kind = ITEM_LOSS};
			return 1;
		}
	}
	return r;
}

static void stream_free(struct input *input)
{
	struct stream_input *stream = container_of(input, struct stream_input, input);

	if (stream->owns_reader)
		sinkd_reader_free(stream->reader);
	free(stream);
}

int stream_input_new(struct sinkd_reader *reader, bool owns_reader, struct catalog *catalog,
		     struct input **ret, struct sinkd_error *error)
{
	struct stream_input *stream = malloc(sizeof(*stream));
	struct stat status;

	if (!stream)
		return report_oom(error);
	*stream = (struct stream_input){
		{.next = stream_next, .free = stream_free}, reader, owns_reader, catalog, {0}};
	if (fstat(sinkd_reader_get_fd(reader), &status) == 0 && S_ISREG(status.st_mode))
		stream->input.total_bytes = (uint64_t)status.st_size;
	*ret = &stream->input;
	return 0;
}
