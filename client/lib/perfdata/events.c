/* SPDX-License-Identifier: MIT */
#include "events.h"

#include "tracers.h"

/* Where perf 6.1 and 6.12 look for timestamps, although later kernels have moved the field. */
#define CONFIG_TIMESTAMP (UINT64_C(1) << 28)

_Static_assert(sizeof(struct perf_event_attr) >= FILE_ATTR_SIZE, "needs the headers of Linux 5.13");

struct event_id {
	uint64_t id;
	int index;
};

static int compare_ids(const void *first, const void *second)
{
	const struct event_id *a = first;
	const struct event_id *b = second;

	return (a->id > b->id) - (a->id < b->id);
}

static void adopt(struct events *events, const struct sinkd_segment *segment)
{
	events->count = segment->n_events;
	for (size_t i = 0; i < events->count; i++) {
		memcpy(&events->attrs[i], segment->events[i]->attr, FILE_ATTR_SIZE);
		events->attrs[i].size = FILE_ATTR_SIZE;
	}
	if (segment->n_tracers > 0 && (segment->tracers[0]->trcconfigr & TRCCONFIGR_TIMESTAMP))
		events->attrs[0].config |= CONFIG_TIMESTAMP;
}

static bool has_same_events(const struct events *events, const struct sinkd_segment *segment)
{
	if (segment->n_events != events->count)
		return false;
	for (size_t i = 0; i < events->count; i++)
		if (segment->events[i]->attr->type != events->attrs[i].type ||
		    segment->events[i]->attr->sample_type != events->attrs[i].sample_type)
			return false;
	return true;
}

int events_learn(struct events *events, const struct sinkd_segment *segment, struct sinkd_error *error)
{
	if (events->count == 0)
		adopt(events, segment);
	else if (!has_same_events(events, segment))
		return report_bad_stream(
			error, "the stream's events change part way, which one perf.data cannot hold");

	events->ids.size = 0;
	for (size_t i = 0; i < events->count; i++)
		for (size_t k = 0; k < segment->events[i]->n_ids; k++)
			buffer_append(&events->ids, &(struct event_id){segment->events[i]->ids[k], (int)i},
				      sizeof(struct event_id));
	if (events->ids.error < 0)
		return report_oom(error);

	if (events->ids.size > 0)
		qsort(events->ids.data, events->ids.size / sizeof(struct event_id), sizeof(struct event_id),
		      compare_ids);
	return 0;
}

void events_set_placeholder(struct events *events)
{
	events->count = 1;
	events->attrs[0] = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = FILE_ATTR_SIZE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
	};
}

void events_done(struct events *events)
{
	buffer_done(&events->ids);
}

int events_find(const struct events *events, uint64_t id)
{
	if (events->ids.size == 0)
		return -ENOENT;

	const struct event_id *found =
		bsearch(&(struct event_id){.id = id}, events->ids.data, events->ids.size / sizeof(*found),
			sizeof(*found), compare_ids);
	return found ? found->index : -ENOENT;
}

void events_put(const struct events *events, struct buffer *buffer)
{
	uint64_t ids_offset = buffer->size + events->count * sizeof(struct file_attr);

	for (size_t i = 0; i < events->count; i++) {
		struct file_attr entry = {.ids = {ids_offset + i * sizeof(uint64_t), sizeof(uint64_t)}};

		memcpy(entry.attr, &events->attrs[i], FILE_ATTR_SIZE);
		buffer_append(buffer, &entry, sizeof(entry));
	}
	for (size_t i = 0; i < events->count; i++)
		buffer_append(buffer, &(uint64_t){EVENT_ID(i)}, sizeof(uint64_t));
}
