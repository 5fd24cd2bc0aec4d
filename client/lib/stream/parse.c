/* SPDX-License-Identifier: MIT */
#include "parse.h"

#include <inttypes.h>

#include "names.h"
#include "text.h"

#define TRACE_ID_MAX 0x7fU

static const struct frame_kind {
	const char *name;
	uint64_t length_max;
	bool needs_segment;
} kinds[] = {
	[SINKD_FRAME_SEGMENT] = {"SEGMENT", 256 * MIB, false},
	[SINKD_FRAME_RECORDS] = {"RECORDS", 256 * MIB, true},
	[SINKD_FRAME_CHUNK] = {"CHUNK", SINKD_FRAME_LENGTH_MAX, true},
	[SINKD_FRAME_WINDOW] = {"WINDOW", 64 * KIB, false},
	[SINKD_FRAME_GAP] = {"GAP", 64 * KIB, false},
	[SINKD_FRAME_END] = {"END", 64 * KIB, false},
	[SINKD_FRAME_HOST] = {"HOST", MIB, false},
	[SINKD_FRAME_ORIGIN] = {"ORIGIN", MIB, false},
	[SINKD_FRAME_TRIGGER] = {"TRIGGER", 64 * KIB, false},
};

static const struct frame_kind *kind_of(const struct sinkd_wire_frame *header)
{
	return header->type < ELEMENTSOF(kinds) && kinds[header->type].name ? &kinds[header->type] : NULL;
}

int frame_parser_admit(const struct frame_parser *parser, const struct sinkd_wire_frame *header,
		       size_t *ret_needed, struct sinkd_error *error)
{
	const struct frame_kind *kind = kind_of(header);
	uint64_t length_max = kind ? kind->length_max : SINKD_FRAME_LENGTH_MAX;
	size_t padded = align_up(header->length, SINKD_FRAME_ALIGN);

	if (memcmp(header, SINKD_STREAM_MAGIC, sizeof(*header)) == 0)
		return report_bad_stream(
			error,
			"a second stream begins where the first was cut short; split the input before its second '" SINKD_STREAM_MAGIC
			"', and convert each part");
	if (header->type == 0)
		return report_bad_stream(error, "the stream is damaged: a frame has no type");
	if (!kind && (header->flags & SINKD_FRAME_CRITICAL))
		return report_bad_stream(error,
					 "the stream has a frame of type %u, which needs a newer libsinkd",
					 header->type);
	if (header->length > length_max)
		return report_bad_stream(error,
					 "the stream is damaged: a frame of %" PRIu32
					 " bytes, where the limit is %" PRIu64,
					 header->length, length_max);
	if (kind && kind->needs_segment && !parser->segment)
		return report_bad_stream(error, "the stream is damaged: %s comes before any SEGMENT",
					 kind->name);

	*ret_needed = kind && header->type != SINKD_FRAME_CHUNK ? padded : MIN(padded, CHUNK_HEAD_MAX);
	return 0;
}

bool take_structure(struct frame_cursor *cursor, void *ret, size_t size)
{
	uint32_t stated;

	if (cursor->size < size)
		return false;

	memcpy(&stated, cursor->data, sizeof(stated));
	if (stated < size || stated > MIN(cursor->size, STRUCTURE_SIZE_MAX) ||
	    stated % SINKD_FRAME_ALIGN != 0)
		return false;

	memcpy(ret, cursor->data, size);
	cursor->data += stated;
	cursor->size -= stated;
	return true;
}

static const char *take_text(struct frame_parser *parser, struct frame_cursor text)
{
	char raw[sizeof(parser->message)] = "";

	memcpy(raw, text.data, MIN(text.size, sizeof(raw) - 1));
	return text_escape(parser->message, sizeof(parser->message), raw);
}

static int parse_records(struct frame_parser *parser, struct frame_cursor records)
{
	const struct perf_event_header *record;
	struct sinkd_mapping mapping;
	int r;

	parser->frame.records = records.data;
	parser->frame.records_size = records.size;
	while ((r = record_next(&records, &record)) > 0 && (r = record_get_mapping(record, &mapping)) >= 0) {
		if (r == 0)
			continue;

		const struct sinkd_mapping *copy = arena_copy(&parser->arena, &mapping, 1, sizeof(mapping));
		buffer_append(&parser->mappings, &copy, sizeof(struct sinkd_mapping *));
		if (!copy || parser->mappings.error < 0)
			return -ENOMEM;

		parser->frame.mappings = (const struct sinkd_mapping *const *)parser->mappings.data;
		parser->frame.n_mappings++;
	}
	return r;
}

static int parse_chunk(struct frame_parser *parser, struct frame_cursor payload)
{
	struct sinkd_wire_chunk wire;

	if (!parser->segment || !take_structure(&payload, &wire, sizeof(wire)) || wire.n_sources > CPUS_MAX ||
	    wire.sample.cpu >= CPUS_MAX)
		return -EBADMSG;

	const struct sinkd_wire_source *sources = (const struct sinkd_wire_source *)payload.data;
	size_t sources_size = wire.n_sources * sizeof(*sources);
	if (sources_size > payload.size || wire.aux_size != payload.size - sources_size)
		return -EBADMSG;
	for (size_t i = 0; i < wire.n_sources; i++) {
		parser->tracers[i] =
			sources[i].cpu < CPUS_MAX ? parser->segment->tracer_of[sources[i].cpu] : NULL;
		if (!parser->tracers[i] || sources[i].trace_id > TRACE_ID_MAX)
			return -EBADMSG;
	}

	parser->chunk = (struct sinkd_chunk){
		.data = payload.data + sources_size,
		.size = wire.aux_size,
		.raw = (wire.aux_flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK) ==
		       PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW,
		.aux_flags = wire.aux_flags,
		.aux_offset = wire.aux_offset,
		.time = wire.sample.time,
		.cpu = wire.sample.cpu,
		.pid = wire.sample.pid,
		.tid = wire.sample.tid,
		.sink_id = wire.sink_id,
		.sources = sources,
		.tracers = parser->tracers,
		.n_sources = wire.n_sources,
	};
	parser->frame.chunk = &parser->chunk;
	return 0;
}

static int parse_window(struct frame_parser *parser, struct frame_cursor payload)
{
	struct sinkd_wire_window wire;

	if (!take_structure(&payload, &wire, sizeof(wire)))
		return -EBADMSG;

	parser->window =
		(struct sinkd_window){.started = wire.started != 0, .monotonic_nsec = wire.monotonic_nsec};
	parser->frame.window = &parser->window;
	return 0;
}

static int parse_gap(struct frame_parser *parser, struct frame_cursor payload)
{
	struct sinkd_wire_gap wire;

	if (!take_structure(&payload, &wire, sizeof(wire)))
		return -EBADMSG;

	parser->gap = (struct sinkd_gap){
		.cause = wire.cause < GAP_CAUSES ? (enum sinkd_gap_cause)wire.cause : SINKD_GAP_UNKNOWN,
		.possible = (wire.flags & SINKD_GAP_POSSIBLE) != 0,
		.cpu = wire.cpu,
		.monotonic_nsec = wire.monotonic_nsec,
		.duration_nsec = wire.duration_nsec,
		.bytes = wire.bytes,
		.message = take_text(parser, payload),
	};
	parser->frame.gap = &parser->gap;
	return 0;
}

static int parse_end(struct frame_parser *parser, struct frame_cursor payload)
{
	struct sinkd_wire_end wire;

	if (!take_structure(&payload, &wire, sizeof(wire)))
		return -EBADMSG;

	parser->end = (struct sinkd_end){
		.reason = reason_from_name(reason_name((enum sinkd_reason)wire.reason)),
		.completeness = (enum sinkd_completeness)MIN(wire.completeness, SINKD_GAPS),
		.monotonic_nsec = wire.monotonic_nsec,
		.bytes = wire.bytes,
		.chunks = wire.chunks,
		.gaps = wire.gaps,
		.message = take_text(parser, payload),
	};
	parser->frame.end = &parser->end;
	return 0;
}

static int parse_trigger(struct frame_parser *parser, struct frame_cursor payload)
{
	struct sinkd_wire_trigger wire;

	if (!take_structure(&payload, &wire, sizeof(wire)))
		return -EBADMSG;

	parser->trigger = (struct sinkd_trigger){
		.kind = trigger_kind_from_name(trigger_kind_name((enum sinkd_trigger_kind)wire.kind)),
		.name = take_text(parser, payload),
		.number = wire.number,
		.pid = wire.pid,
		.tid = wire.tid,
		.signal = wire.signal,
		.address = wire.address,
		.time = wire.time,
		.realtime_nsec = wire.realtime_nsec,
		.duration_nsec = wire.duration_nsec,
	};
	parser->frame.trigger = &parser->trigger;
	return 0;
}

static int parse_host(struct frame_parser *parser, struct frame_cursor payload)
{
	struct sinkd_wire_host wire;

	if (!take_structure(&payload, &wire, sizeof(wire)) || wire.kernel_build_id_size > BUILD_ID_MAX)
		return -EBADMSG;

	parser->host.kernel = wire;
	parser->host.vdso.size = 0;
	buffer_append(&parser->host.vdso, payload.data, payload.size);
	return parser->host.vdso.error;
}

static int parse_origin(struct frame_parser *parser, struct frame_cursor payload)
{
	struct host *host = &parser->host;

	if (!take_structure(&payload, &host->origin, sizeof(host->origin)) ||
	    (payload.size > 0 && payload.data[payload.size - 1] != '\0'))
		return -EBADMSG;

	host->command_line.size = 0;
	buffer_append(&host->command_line, payload.data, payload.size);
	return host->command_line.error;
}

static int parse_payload(struct frame_parser *parser, uint16_t type, struct frame_cursor payload)
{
	switch (type) {
	case SINKD_FRAME_SEGMENT: /* by now the payload is its TASKS section */
	case SINKD_FRAME_RECORDS:
		return parse_records(parser, payload);
	case SINKD_FRAME_CHUNK:
		return parse_chunk(parser, payload);
	case SINKD_FRAME_WINDOW:
		return parse_window(parser, payload);
	case SINKD_FRAME_GAP:
		return parse_gap(parser, payload);
	case SINKD_FRAME_END:
		return parse_end(parser, payload);
	case SINKD_FRAME_TRIGGER:
		return parse_trigger(parser, payload);
	case SINKD_FRAME_HOST:
		return parse_host(parser, payload);
	case SINKD_FRAME_ORIGIN:
		return parse_origin(parser, payload);
	default:
		return 0;
	}
}

int frame_parser_parse(struct frame_parser *parser, const struct sinkd_wire_frame *header,
		       const uint8_t *payload, struct sinkd_error *error)
{
	const struct frame_kind *kind = kind_of(header);
	struct frame_cursor cursor = {payload, header->length};

	arena_done(&parser->arena);
	parser->mappings.size = 0;
	parser->frame = (struct sinkd_frame){0};
	if (!kind)
		return 0;

	if (header->type == SINKD_FRAME_SEGMENT) {
		struct segment *segment;

		int r = segment_parse(cursor, &segment, &cursor, error);
		if (r < 0)
			return r;
		segment_free(parser->segment);
		parser->segment = segment;
	}

	if (header->type != SINKD_FRAME_HOST && header->type != SINKD_FRAME_ORIGIN)
		parser->frame.type = (enum sinkd_frame_type)header->type;
	parser->frame.segment = parser->segment ? &parser->segment->public : NULL;

	int r = parse_payload(parser, header->type, cursor);
	if (r == -ENOMEM)
		return report_oom(error);
	return r < 0 ? report_bad_stream(error, "the stream is damaged: a bad %s frame", kind->name) : 0;
}

void frame_parser_done(struct frame_parser *parser)
{
	segment_free(parser->segment);
	arena_done(&parser->arena);
	buffer_done(&parser->mappings);
	buffer_done(&parser->host.vdso);
	buffer_done(&parser->host.command_line);
}
