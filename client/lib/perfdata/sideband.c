/* SPDX-License-Identifier: MIT */
#include "sideband.h"

#include <sys/mman.h>

/* perf sorts the records of two rounds at a time, so this bounds its memory. */
#define ROUND_SIZE MIB

void sideband_end_round(struct sideband *sideband)
{
	struct perf_event_header round = RECORD_HEADER(RECORD_FINISHED_ROUND, round);

	buffer_append(sideband->out, &round, sizeof(round));
	sideband->round_time = sideband->latest_time;
	sideband->round_size = 0;
}

/* A round may end only between frames, because only the records within one frame are in time order. */
void sideband_end_round_if_due(struct sideband *sideband)
{
	if (sideband->round_size >= ROUND_SIZE)
		sideband_end_round(sideband);
}

/* Only the types that perf 6.1 knows are passed on. AUX and HW_ID records are the writer's own to make. */
static bool is_passed_on(const struct perf_event_header *record)
{
	return record->type > 0 && record->type < PERF_RECORD_AUX_OUTPUT_HW_ID &&
	       record->type != PERF_RECORD_AUX;
}

static void adapt_sample(struct sideband *sideband, struct perf_event_header *record, int event)
{
	uint64_t *words = (uint64_t *)(record + 1);
	size_t time_at = sideband->events->attrs[event].sample_type & PERF_SAMPLE_IP ? 3 : 2;

	words[0] = EVENT_ID(event);
	sideband->latest_time = MAX(sideband->latest_time, words[time_at]);
}

static void adapt_side_band(struct sideband *sideband, struct perf_event_header *record)
{
	struct sinkd_wire_sample_id *sample =
		(struct sinkd_wire_sample_id *)((uint8_t *)record + record->size) - 1;
	int event = events_find(sideband->events, sample->id);

	sample->id = EVENT_ID(event >= 0 ? (size_t)event : MIN(1, sideband->events->count - 1));

	/* perf would apply a record without a time at once, ahead of older ones that it is still sorting. */
	if (sample->time == 0)
		sample->time = sideband->latest_time;
	sideband->latest_time = MAX(sideband->latest_time, sample->time);
}

static int put_record(struct sideband *sideband, const struct perf_event_header *record)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	int event = is_sample ? events_find(sideband->events, *(const uint64_t *)(record + 1)) : 0;

	if (event < 0 || !is_passed_on(record)) { /* perf would give up on the whole file */
		sideband->dropped++;
		return 0;
	}

	struct perf_event_header *copy =
		(struct perf_event_header *)buffer_extend(sideband->out, record->size);
	if (!copy)
		return -ENOMEM;

	memcpy(copy, record, record->size);
	if (is_sample)
		adapt_sample(sideband, copy, event);
	else
		adapt_side_band(sideband, copy);
	sideband->round_size += record->size;
	return binaries_add(sideband->binaries, copy);
}

int sideband_put(struct sideband *sideband, const struct sinkd_frame *frame)
{
	struct frame_cursor records = {frame->records, frame->records_size};
	const struct perf_event_header *record;
	int r = 0;

	sideband_end_round_if_due(sideband);
	while (r >= 0 && record_next(&records, &record) > 0)
		r = put_record(sideband, record);
	return r;
}

/* The kernel's mapping runs to the end of memory, since perf takes its true extent from kcore or vmlinux. */
void sideband_put_kernel(struct sideband *sideband, const struct sinkd_wire_host *kernel)
{
	struct named_mapping record = {
		.map =
			{
				.header = {PERF_RECORD_MMAP2, PERF_RECORD_MISC_KERNEL, sizeof(record)},
				.pid = KERNEL_PID,
				.address = kernel->kernel_text,
				.size = kernel->kernel_text > 0 ? UINT64_MAX - kernel->kernel_text : 0,
				.offset = kernel->kernel_text,
				.protection = PROT_READ | PROT_EXEC,
			},
		.path = KERNEL_NAME "_stext",
		.sample = {.pid = KERNEL_PID, .id = EVENT_ID(0)},
	};

	if (kernel->kernel_build_id_size > 0 && sideband->binaries->listed) {
		record.map.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		record.map.build_id.size = (uint8_t)kernel->kernel_build_id_size;
		memcpy(record.map.build_id.bytes, kernel->kernel_build_id, BUILD_ID_MAX);
	}
	buffer_append(sideband->out, &record, sizeof(record));
}
