/* SPDX-License-Identifier: MIT */
#include "perf-tracers.h"

#define AUXTRACE_CS_ETM 3U
#define MAGIC_ETM4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)
#define NEWEST_INFO_VERSION 2U
#define HW_ID_MINOR_VERSION (UINT64_C(0xf) << 56)

/* Version 0 does not state how many words a tracer has. */
#define FIRST_VERSION_WORDS 7U

/* Past the end, every word is 0. */
static uint64_t take_word(struct frame_cursor *cursor)
{
	uint64_t word = 0;

	if (cursor->size >= sizeof(word)) {
		memcpy(&word, cursor->data, sizeof(word));
		cursor->data += sizeof(word);
		cursor->size -= sizeof(word);
	}
	return word;
}

static struct perf_tracer parse_tracer(uint64_t magic, uint32_t cpu, struct frame_cursor words)
{
	struct perf_tracer tracer = {.registers.cpu = cpu};
	struct sinkd_tracer *registers = &tracer.registers;

	if (magic == MAGIC_ETM4 || magic == MAGIC_ETE)
		registers->kind = magic == MAGIC_ETE ? SINKD_TRACER_ETE : SINKD_TRACER_ETM4;
	registers->trcconfigr = (uint32_t)take_word(&words);
	tracer.trace_id = (uint32_t)take_word(&words);
	registers->trcidr0 = (uint32_t)take_word(&words);
	registers->trcidr1 = (uint32_t)take_word(&words);
	registers->trcidr2 = (uint32_t)take_word(&words);
	registers->trcidr8 = (uint32_t)take_word(&words);
	registers->trcauthstatus = (uint32_t)take_word(&words);
	if (magic == MAGIC_ETE)
		registers->trcdevarch = (uint32_t)take_word(&words);
	registers->ts_source = (int32_t)take_word(&words);
	return tracer;
}

int perf_tracers_load(struct perf_tracers *tracers, struct frame_cursor body, struct sinkd_error *error)
{
	if ((uint32_t)take_word(&body) != AUXTRACE_CS_ETM)
		return report_bad_stream(error, "the perf.data holds another kind of trace than CoreSight's");

	uint64_t version = take_word(&body);
	uint32_t count = (uint32_t)take_word(&body);
	(void)take_word(&body); /* whether it has snapshots, which each AUX record says too */
	if (version > NEWEST_INFO_VERSION)
		return report_bad_stream(
			error, "the perf.data describes its tracers in a way that needs a newer decoder");
	if (count > CPUS_MAX)
		return report_damaged_file(error, "it lists too many tracers");

	for (tracers->count = 0; tracers->count < count; tracers->count++) {
		uint64_t magic = take_word(&body), cpu = take_word(&body);
		uint64_t n_words = version == 0 ? FIRST_VERSION_WORDS : take_word(&body);

		if (magic == 0 || cpu >= CPUS_MAX || n_words > body.size / sizeof(uint64_t))
			return report_damaged_file(error, "a bad list of tracers");

		struct frame_cursor words = {body.data, n_words * sizeof(uint64_t)};
		tracers->items[tracers->count] = parse_tracer(magic, (uint32_t)cpu, words);
		body.data += words.size;
		body.size -= words.size;
	}
	return 0;
}

/* The count if there is none. */
static size_t index_of(const struct perf_tracers *tracers, uint32_t cpu)
{
	size_t i = 0;

	while (i < tracers->count && tracers->items[i].registers.cpu != cpu)
		i++;
	return i;
}

void perf_tracers_announce(struct perf_tracers *tracers, const struct perf_record *record)
{
	struct frame_cursor body = record->body;
	size_t index = index_of(tracers, record->origin.cpu);
	uint64_t hw_id = take_word(&body);

	if (index == tracers->count)
		return;

	struct perf_tracer *tracer = &tracers->items[index];
	tracer->trace_id = (uint8_t)hw_id;
	tracer->registers.sink_id = hw_id & HW_ID_MINOR_VERSION ? (uint32_t)(hw_id >> HW_ID_SINK_SHIFT) : 0;
	tracer->announced = true;
	tracers->any_announced = true;
}

/* A per-thread recording may not say which CPU it was. Raw trace is then taken to be the first one's. */
void perf_tracers_add_sources(const struct perf_tracers *tracers, uint32_t cpu, struct chunk *chunk)
{
	size_t index = index_of(tracers, cpu);
	const struct perf_tracer *own = index < tracers->count ? &tracers->items[index] : NULL;

	for (size_t i = 0; i < tracers->count; i++) {
		const struct perf_tracer *tracer = &tracers->items[i];
		bool shares_sink =
			!own || !own->announced || own->registers.sink_id == tracer->registers.sink_id;

		if (chunk->raw ? tracer == (own ?: tracers->items)
			       : shares_sink && tracer->announced == tracers->any_announced)
			chunk_add_source(chunk, &tracer->registers, tracer->trace_id);
	}
}

bool perf_tracers_share_one_sink(const struct perf_tracers *tracers)
{
	uint32_t sink_id = 0;

	for (size_t i = 0; i < tracers->count; i++) {
		const struct perf_tracer *tracer = &tracers->items[i];

		if (tracer->announced && sink_id != 0 && tracer->registers.sink_id != sink_id)
			return false;
		if (tracer->announced)
			sink_id = tracer->registers.sink_id;
	}
	return sink_id != 0;
}
