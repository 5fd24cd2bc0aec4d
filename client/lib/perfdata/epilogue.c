/* SPDX-License-Identifier: MIT */
#include "epilogue.h"

#define FORMATTER_FRAME_SIZE 16U
#define FORMATTER_NULL_ID 0x01
#define PACKET_IGNORE 0x70 /* an ETE packet; only ETE yields raw trace */

/*
 * An A-sync packet, then an empty Trace Info. Its odd bytes fall where a formatter frame leaves them as they
 * are.
 */
static const uint8_t sync_packets[FORMATTER_FRAME_SIZE - 2] = {[11] = 0x80, 0x01, 0x00};

size_t tail_size(const struct sinkd_chunk *chunk)
{
	return align_up(chunk->size, sizeof(uint64_t)) - chunk->size + FORMATTER_FRAME_SIZE;
}

void tail_put(const struct sinkd_chunk *chunk, struct buffer *buffer)
{
	uint8_t *tail = buffer_extend(buffer, tail_size(chunk));
	if (!tail)
		return;

	memset(tail, chunk->raw ? PACKET_IGNORE : 0, tail_size(chunk));
	if (!chunk->raw)
		tail[0] = FORMATTER_NULL_ID;
}

void epilogues_learn(struct epilogues *epilogues, const struct perf_event_header *record)
{
	const struct record_hw_id *hw_id = (const struct record_hw_id *)record;
	const struct record_auxtrace *trace = (const struct record_auxtrace *)record;

	if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID && record->size == sizeof(*hw_id) &&
	    hw_id->sample.cpu < CPUS_MAX) {
		cpuset_add(&epilogues->sources, hw_id->sample.cpu);
		epilogues->hw_ids[hw_id->sample.cpu] = hw_id->hw_id;
	}
	if (record->type == RECORD_AUXTRACE && record->size == sizeof(*trace) && trace->cpu < CPUS_MAX)
		cpuset_add(&epilogues->rings, trace->cpu);
}

static bool is_raw(const struct epilogues *epilogues, unsigned cpu)
{
	return !(epilogues->hw_ids[cpu] & HW_ID_PER_SINK);
}

static void put_trace(const struct epilogues *epilogues, unsigned ring, struct buffer *trace)
{
	if (is_raw(epilogues, ring)) {
		buffer_append(trace, sync_packets, sizeof(sync_packets));
		buffer_append(trace, (uint8_t[]){PACKET_IGNORE, PACKET_IGNORE}, 2);
		return;
	}

	CPUSET_FOREACH(cpu, &epilogues->sources) {
		uint8_t frame[FORMATTER_FRAME_SIZE] = {(uint8_t)(epilogues->hw_ids[cpu] << 1 | 1)};

		memcpy(frame + 1, sync_packets, sizeof(sync_packets));
		if (epilogues->hw_ids[cpu] >> HW_ID_SINK_SHIFT == epilogues->hw_ids[ring] >> HW_ID_SINK_SHIFT)
			buffer_append(trace, frame, sizeof(frame));
	}
}

void epilogues_put(const struct epilogues *epilogues, uint64_t place, struct buffer *records,
		   struct buffer *index)
{
	CPUSET_FOREACH(cpu, &epilogues->rings) {
		_cleanup_buffer_ struct buffer trace = {0};
		uint64_t header_place = place + records->size + sizeof(struct record_aux);

		put_trace(epilogues, cpu, &trace);
		struct record_auxtrace header =
			auxtrace_record(cpu, UINT32_MAX, header_place + sizeof(header), trace.size);
		struct record_aux aux = {
			.header = RECORD_HEADER(PERF_RECORD_AUX, aux),
			.offset = header.offset,
			.size = trace.size,
			.flags = is_raw(epilogues, cpu) ? PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW : 0,
			.sample = taskless_sample(cpu, 0),
		};

		buffer_append(records, &aux, sizeof(aux));
		buffer_append(records, &header, sizeof(header));
		buffer_append(records, trace.data, trace.size);
		buffer_append(index, &(struct file_section){header_place, sizeof(header)},
			      sizeof(struct file_section));
		if (trace.error < 0)
			records->error = trace.error;
	}
}
