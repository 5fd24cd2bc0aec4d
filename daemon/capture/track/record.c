/* SPDX-License-Identifier: MIT */
#include "record.h"

/* The start of a PERF_RECORD_SAMPLE. */
struct sample_body {
	uint64_t id;
	uint64_t ip;
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
};

static int parse_sample(const uint8_t *body, size_t size, struct record *record)
{
	struct sample_body sample;

	if (size < sizeof(sample))
		return -EBADMSG;
	memcpy(&sample, body, sizeof(sample));
	record->ip = sample.ip;
	record->sample = (struct sinkd_wire_sample_id){
		.pid = sample.pid,
		.tid = sample.tid,
		.time = sample.time,
		.id = sample.id,
	};
	return 0;
}

static int parse_side_band(const uint8_t *body, size_t size, struct record *record)
{
	size_t skip = 0, wanted = 0;

	if (record->header.type == PERF_RECORD_AUX)
		wanted = sizeof(record->aux);
	else if (record->header.type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		wanted = sizeof(record->hardware_id);
	else if (record->header.type == PERF_RECORD_LOST)
		skip = wanted = sizeof(record->n_lost); /* an event id comes first */

	if (size < skip + wanted + sizeof(record->sample))
		return -EBADMSG;
	memcpy(&record->aux, body + skip, wanted);
	memcpy(&record->sample, body + size - sizeof(record->sample), sizeof(record->sample));
	return 0;
}

int record_parse(const struct perf_event_header *header, unsigned cpu, struct record *ret)
{
	if (header->size < sizeof(*header))
		return -EBADMSG;

	const uint8_t *body = (const uint8_t *)(header + 1);
	size_t size = header->size - sizeof(*header);

	*ret = (struct record){.header = *header};
	int r = header->type == PERF_RECORD_SAMPLE ? parse_sample(body, size, ret)
						   : parse_side_band(body, size, ret);
	ret->sample.cpu = cpu;
	return r;
}

void record_set_id(uint8_t *bytes, uint64_t id)
{
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	memcpy(bytes + (header.type == PERF_RECORD_SAMPLE ? sizeof(header) : header.size - sizeof(id)), &id,
	       sizeof(id));
}

bool record_describes_tasks(const struct record *record)
{
	uint32_t type = record->header.type;

	return type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
	       type == PERF_RECORD_EXIT || type == PERF_RECORD_NAMESPACES;
}

bool record_is_deliverable(const struct record *record, bool kernel)
{
	bool user_mode = (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

	if (record->from_anchor)
		return false;
	switch (record->header.type) {
	case PERF_RECORD_SAMPLE:
		return !record_is_hit(record) && (kernel || (user_mode && record->ip >> 63 == 0));
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_ITRACE_START:
		return true;
	default:
		return record_describes_tasks(record);
	}
}

int backlog_add(struct backlog *backlog, const struct perf_event_header *header, unsigned cpu)
{
	struct record record;

	int r = record_parse(header, cpu, &record);
	if (r < 0)
		return r;
	record.position = backlog->bytes.size;
	backlog->newest = MAX(backlog->newest, record.sample.time);

	buffer_append(&backlog->bytes, header, header->size);
	if (backlog->bytes.error < 0)
		return backlog->bytes.error;
	buffer_append(&backlog->records, &record, sizeof(record));
	return backlog->records.error;
}

static int compare_records(const void *left, const void *right)
{
	const struct record *a = left, *b = right;

	if (a->sample.time != b->sample.time)
		return a->sample.time < b->sample.time ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

size_t backlog_sort(struct backlog *backlog, uint64_t horizon)
{
	size_t n = backlog_count(backlog);

	if (n > 1)
		qsort(backlog->records.data, n, sizeof(struct record), compare_records);
	while (n > 0 && backlog_at(backlog, n - 1)->sample.time > horizon)
		n--;
	return n;
}

void backlog_drop(struct backlog *backlog, size_t n)
{
	struct buffer kept = backlog->spare;
	size_t left = backlog_count(backlog) - n;

	kept.size = 0;
	for (size_t i = 0; i < left; i++) {
		struct record record = *backlog_at(backlog, n + i);
		size_t position = kept.size;

		buffer_append(&kept, backlog->bytes.data + record.position, record.header.size);
		record.position = position;
		*backlog_at(backlog, i) = record;
	}
	backlog->records.size = kept.error < 0 ? 0 : left * sizeof(struct record);
	backlog->spare = backlog->bytes;
	backlog->bytes = kept;
}

void backlog_done(struct backlog *backlog)
{
	buffer_done(&backlog->bytes);
	buffer_done(&backlog->records);
	buffer_done(&backlog->spare);
}
