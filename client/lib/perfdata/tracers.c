/* SPDX-License-Identifier: MIT */
#include "tracers.h"

#include <inttypes.h>

#define AUXTRACE_CS_ETM 3
#define MAGIC_ETM4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)

/* perf 6.1 rejects version 2. Later ones read ts_source from version 1 just as well. */
#define INFO_VERSION 1
#define INFO_HEADER_SIZE (5 * sizeof(uint64_t))
#define INFO_TRACER_SIZE (12 * sizeof(uint64_t))
#define INFO_TRACERS_MAX ((UINT16_MAX - INFO_HEADER_SIZE) / INFO_TRACER_SIZE)

#define TRACE_ID_FIRST 0x01U
#define TRACE_ID_LAST 0x6fU

int tracers_learn(struct tracers *tracers, const struct sinkd_segment *segment, struct sinkd_error *error)
{
	if (tracers->capacity == 0)
		tracers->capacity =
			MIN(MAX(MAX(segment->cpus_possible, segment->n_tracers), 1), INFO_TRACERS_MAX);

	for (size_t i = 0; i < segment->n_tracers; i++) {
		const struct sinkd_tracer *registers = segment->tracers[i];
		struct file_tracer *tracer = &tracers->cpus[registers->cpu];

		if (registers->kind != SINKD_TRACER_ETM4 && registers->kind != SINKD_TRACER_ETE)
			return report_bad_stream(error,
						 "the tracer of CPU %" PRIu32 " needs a newer libsinkd",
						 registers->cpu);
		if (tracer->used) /* keep its registers: they read as 0 if the CPU has gone offline */
			continue;
		tracer->known = true;
		tracer->registers = *registers;
		tracer->registers.sink = NULL;
	}
	return 0;
}

size_t tracers_info_room(const struct tracers *tracers)
{
	return INFO_HEADER_SIZE + tracers->capacity * INFO_TRACER_SIZE;
}

static void put_u64(struct buffer *buffer, uint64_t value)
{
	buffer_append(buffer, &value, sizeof(value));
}

static void put_tracer(const struct sinkd_tracer *tracer, uint32_t id, bool has_time_conv,
		       struct buffer *buffer)
{
	bool ete = tracer->kind == SINKD_TRACER_ETE;
	const uint64_t words[] = {
		ete ? MAGIC_ETE : MAGIC_ETM4,
		tracer->cpu,
		ete ? 9 : 8,
		tracer->trcconfigr,
		id,
		tracer->trcidr0,
		tracer->trcidr1,
		tracer->trcidr2,
		tracer->trcidr8,
		tracer->trcauthstatus,
	};

	buffer_append(buffer, words, sizeof(words));
	if (ete)
		put_u64(buffer, tracer->trcdevarch);
	/* With a time source but no way to convert it, perf yields no samples at all. */
	put_u64(buffer, has_time_conv ? (uint64_t)(int64_t)tracer->ts_source : UINT64_MAX);
}

void tracers_put_info(const struct tracers *tracers, uint32_t pmu_type, bool has_time_conv,
		      struct buffer *buffer)
{
	const struct file_tracer *any = tracers->cpus;
	size_t start = buffer->size;

	while (!any->known)
		if (++any == tracers->cpus + CPUS_MAX)
			return;

	put_u64(buffer, 0);
	put_u64(buffer, AUXTRACE_CS_ETM);
	put_u64(buffer, INFO_VERSION);
	put_u64(buffer, (uint64_t)pmu_type << 32 | MAX(tracers->n_used, 1));
	put_u64(buffer, 0); /* not snapshot mode: every chunk is whole */
	for (size_t i = 0; i < tracers->n_used; i++) {
		const struct file_tracer *tracer = &tracers->cpus[tracers->used[i]];

		put_tracer(&tracer->registers, tracer->header_id, has_time_conv, buffer);
	}
	if (tracers->n_used == 0) /* perf needs one */
		put_tracer(&any->registers, TRACE_ID_FIRST, has_time_conv, buffer);

	struct perf_event_header header = {.type = RECORD_AUXTRACE_INFO,
					   .size = (uint16_t)(buffer->size - start)};
	if (buffer->error == 0)
		memcpy(buffer->data + start, &header, sizeof(header));
}

/* The wanted ID if it is valid and free, else any that is, else 0. */
static uint8_t pick_id(const bool taken[static TRACE_IDS], uint32_t wanted)
{
	if (wanted >= TRACE_ID_FIRST && wanted <= TRACE_ID_LAST && !taken[wanted])
		return (uint8_t)wanted;
	for (uint8_t id = TRACE_ID_FIRST; id <= TRACE_ID_LAST; id++)
		if (!taken[id])
			return id;
	return 0;
}

static uint8_t pick_id_within_sink(const struct tracers *tracers, const struct file_tracer *tracer,
				   uint32_t wanted)
{
	bool taken[TRACE_IDS] = {0};

	for (size_t i = 0; i < tracers->n_used && !tracer->raw; i++) {
		const struct file_tracer *other = &tracers->cpus[tracers->used[i]];

		taken[other->id] |= other->registers.sink_id == tracer->registers.sink_id;
	}
	return pick_id(taken, wanted);
}

static void put_hw_id(const struct file_tracer *tracer, struct buffer *records)
{
	struct record_hw_id record = {
		.header = RECORD_HEADER(PERF_RECORD_AUX_OUTPUT_HW_ID, record),
		.hw_id = tracer->id,
		.sample = taskless_sample(tracer->registers.cpu, 0),
	};

	if (!tracer->raw)
		record.hw_id |= HW_ID_PER_SINK | (uint64_t)tracer->registers.sink_id << HW_ID_SINK_SHIFT;
	buffer_append(records, &record, sizeof(record));
}

static int use_cpu(struct tracers *tracers, struct sinkd_wire_source source, bool raw, struct buffer *records,
		   struct sinkd_error *error)
{
	struct file_tracer *tracer = &tracers->cpus[source.cpu];

	if (!tracer->known)
		return report_bad_stream(
			error, "the stream is damaged: it has trace of CPU %" PRIu32 " but no tracer for it",
			source.cpu);
	if (tracer->used && tracer->raw != raw)
		return report_bad_stream(
			error, "CPU %" PRIu32 " has both raw and formatted trace, which perf cannot decode",
			source.cpu);
	if (tracer->used)
		return 0;

	tracer->raw = raw;
	tracer->id = pick_id(tracers->id_taken, source.trace_id);
	tracer->header_id = tracer->id;
	if (tracer->id == 0) {
		tracer->id = pick_id_within_sink(tracers, tracer, source.trace_id);
		tracer->header_id = TRACE_ID_FIRST + (uint32_t)tracers->n_used;
	}
	if (tracer->id == 0 || tracers->n_used == tracers->capacity)
		return report_bad_stream(error, "perf.data cannot hold the trace of more than these %zu CPUs",
					 tracers->n_used);

	tracer->used = true;
	tracers->id_taken[tracer->id] = true;
	tracers->used[tracers->n_used++] = source.cpu;
	put_hw_id(tracer, records);
	return 0;
}

int tracers_admit(struct tracers *tracers, const struct sinkd_chunk *chunk, struct buffer *records,
		  struct id_map *ret, struct sinkd_error *error)
{
	/* An ID that no source claims goes to 0, which decoders ignore. The reserved ones stay. */
	*ret = (struct id_map){0};
	for (uint8_t id = TRACE_ID_LAST + 1; id < TRACE_IDS; id++)
		ret->to[id] = id;

	for (size_t i = 0; i < chunk->n_sources; i++) {
		struct sinkd_wire_source source = chunk->sources[i];

		if (chunk->raw && source.cpu != chunk->cpu)
			continue;
		int r = use_cpu(tracers, source, chunk->raw, records, error);
		if (r < 0)
			return r;
		if (chunk->raw || source.trace_id < TRACE_ID_FIRST || source.trace_id > TRACE_ID_LAST)
			continue;

		ret->to[source.trace_id] = tracers->cpus[source.cpu].id;
		ret->needed |= ret->to[source.trace_id] != source.trace_id;
	}
	return use_cpu(tracers, (struct sinkd_wire_source){.cpu = chunk->cpu}, chunk->raw, records, error);
}

/* In a 16-byte formatter frame, a byte at an even place with bit 0 set changes the ID to its other bits. */
void id_map_apply(const struct id_map *map, uint8_t *trace, size_t size)
{
	for (size_t i = 0; i < size; i += 2)
		if (trace[i] & 1)
			trace[i] = (uint8_t)(map->to[trace[i] >> 1] << 1 | 1);
}
