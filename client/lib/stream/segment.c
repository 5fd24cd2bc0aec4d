/* SPDX-License-Identifier: MIT */
#include "parse.h"

#define RECORD_TIME_CONV 79U
#define TIME_CONV_SIZE_MIN 32U

/* The layout of struct sinkd_wire_sample_id, and an id that comes first in a sample. */
#define SAMPLE_REQUIRED (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)
#define SAMPLE_EXCLUDED (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)

struct builder {
	struct segment *segment;
	const struct sinkd_tracer **tracers;
	struct frame_cursor tasks;
};

void segment_free(struct segment *segment)
{
	if (!segment)
		return;
	arena_done(&segment->arena);
	free(segment);
}

DEFINE_CLEANUP(struct segment *, segment_free)

static int parse_event(struct segment *segment, struct frame_cursor section)
{
	struct sinkd_wire_event wire;

	if (segment->public.n_events == EVENTS_MAX || !take_structure(&section, &wire, sizeof(wire)) ||
	    wire.attr_size < PERF_ATTR_SIZE_VER0 || wire.attr_size > STRUCTURE_SIZE_MAX ||
	    wire.attr_size % sizeof(uint64_t) != 0 ||
	    wire.attr_size + (uint64_t)wire.n_ids * sizeof(uint64_t) > section.size)
		return -EBADMSG;

	/* Room for the whole structure, so that a caller with a newer one reads zeros. */
	struct perf_event_attr *attr = arena_alloc(&segment->arena, STRUCTURE_SIZE_MAX, 1);
	struct sinkd_event *event = arena_alloc(&segment->arena, 1, sizeof(*event));
	if (!attr || !event)
		return -ENOMEM;

	memcpy(attr, section.data, wire.attr_size);
	if (!attr->sample_id_all ||
	    (attr->sample_type & (SAMPLE_REQUIRED | SAMPLE_EXCLUDED)) != SAMPLE_REQUIRED)
		return -EBADMSG;

	*event = (struct sinkd_event){
		.name = arena_strndup(&segment->arena, wire.name, sizeof(wire.name)),
		.attr = attr,
		.attr_size = wire.attr_size,
		.ids = arena_copy(&segment->arena, section.data + wire.attr_size, wire.n_ids,
				  sizeof(uint64_t)),
		.n_ids = wire.n_ids,
	};
	segment->events[segment->public.n_events++] = event;
	return event->name && event->ids ? 0 : -ENOMEM;
}

static int parse_tracer(struct builder *builder, struct frame_cursor section)
{
	struct segment *segment = builder->segment;
	struct sinkd_wire_tracer wire;

	if (!take_structure(&section, &wire, sizeof(wire)) || wire.cpu >= CPUS_MAX ||
	    segment->tracer_of[wire.cpu])
		return -EBADMSG;

	struct sinkd_tracer *tracer = arena_alloc(&segment->arena, 1, sizeof(*tracer));
	if (!tracer)
		return -ENOMEM;

	*tracer = (struct sinkd_tracer){
		.cpu = wire.cpu,
		.kind = (enum sinkd_tracer_kind)wire.kind,
		.trcconfigr = wire.trcconfigr,
		.trcidr0 = wire.trcidr0,
		.trcidr1 = wire.trcidr1,
		.trcidr2 = wire.trcidr2,
		.trcidr8 = wire.trcidr8,
		.trcauthstatus = wire.trcauthstatus,
		.trcdevarch = wire.trcdevarch,
		.ts_source = wire.ts_source,
		.sink_id = wire.sink_id,
		.sink = arena_strndup(&segment->arena, wire.sink, sizeof(wire.sink)),
	};
	segment->tracer_of[wire.cpu] = tracer;
	builder->tracers[segment->public.n_tracers++] = tracer;
	return tracer->sink ? 0 : -ENOMEM;
}

static int parse_time_conv(struct segment *segment, struct frame_cursor section)
{
	const struct perf_event_header *record = (const struct perf_event_header *)section.data;

	if (segment->public.time_conv || section.size < TIME_CONV_SIZE_MIN ||
	    record->type != RECORD_TIME_CONV)
		return -EBADMSG;

	struct perf_event_header *copy = arena_alloc(&segment->arena, TIME_CONV_SIZE, 1);
	if (!copy)
		return -ENOMEM;

	size_t size = section.size < TIME_CONV_SIZE ? TIME_CONV_SIZE_MIN : TIME_CONV_SIZE;
	memcpy(copy, record, size);
	copy->size = (uint16_t)size;
	segment->public.time_conv = (const uint8_t *)copy;
	segment->public.time_conv_size = size;
	return 0;
}

static int parse_section(struct builder *builder, const struct sinkd_wire_frame *header,
			 struct frame_cursor section)
{
	switch (header->type) {
	case SINKD_SECTION_EVENT:
		return parse_event(builder->segment, section);
	case SINKD_SECTION_TRACER:
		return parse_tracer(builder, section);
	case SINKD_SECTION_TIME_CONV:
		return parse_time_conv(builder->segment, section);
	case SINKD_SECTION_TASKS:
		if (builder->tasks.data)
			return -EBADMSG;
		builder->tasks = section;
		return 0;
	default:
		return header->flags & SINKD_FRAME_CRITICAL ? -EPROTONOSUPPORT : 0;
	}
}

static int build(struct builder *builder, struct frame_cursor payload)
{
	struct segment *segment = builder->segment;
	struct sinkd_wire_segment wire;
	struct sinkd_wire_frame header;
	struct frame_cursor section;

	if (!take_structure(&payload, &wire, sizeof(wire)))
		return -EBADMSG;

	builder->tracers = arena_alloc(&segment->arena, CPUS_MAX, sizeof(struct sinkd_tracer *));
	segment->public = (struct sinkd_segment){
		.flags = wire.flags,
		.generation = wire.generation,
		.monotonic_nsec = wire.monotonic_nsec,
		.realtime_nsec = wire.realtime_nsec,
		.pmu_type = wire.pmu_type,
		.cpus_possible = wire.cpus_possible,
		.cpus_online = wire.cpus_online,
		.pid = wire.pid,
		.tid = wire.tid,
		.release = arena_strndup(&segment->arena, wire.release, sizeof(wire.release)),
		.events = segment->events,
		.tracers = builder->tracers,
	};

	int r = builder->tracers && segment->public.release ? 0 : -ENOMEM;
	while (r >= 0 && (r = frame_next(&payload, &header, &section)) > 0)
		r = parse_section(builder, &header, section);
	return r >= 0 && segment->public.n_events == 0 ? -EBADMSG : r;
}

int segment_parse(struct frame_cursor payload, struct segment **ret, struct frame_cursor *ret_tasks,
		  struct sinkd_error *error)
{
	_cleanup_(segment_freep) struct segment *segment = calloc(1, sizeof(*segment));
	struct builder builder = {.segment = segment};

	int r = segment ? build(&builder, payload) : -ENOMEM;
	if (r == -ENOMEM)
		return report_oom(error);
	if (r == -EPROTONOSUPPORT)
		return report_bad_stream(error, "the stream has a section that needs a newer libsinkd");
	if (r < 0)
		return report_bad_stream(error, "the stream is damaged: a bad SEGMENT frame");

	*ret = TAKE_PTR(segment);
	*ret_tasks = builder.tasks;
	return 0;
}
