/* SPDX-License-Identifier: MIT */
#include "collect.h"

#include "frame.h"

void collector_done(struct collector *collector)
{
	backlog_done(&collector->backlog);
}

void collector_set_started(struct collector *collector, bool started)
{
	struct sinkd_wire_window window = {sizeof(window), started, now_nsec(CLOCK_MONOTONIC)};

	collector->started = started;
	frame_put(&collector->writer->frames, SINKD_FRAME_WINDOW, &window, sizeof(window), NULL);
}

static void show_segment(struct collector *collector, struct frame_cursor segment)
{
	struct frame_cursor sections = {segment.data + sizeof(struct sinkd_wire_segment),
					segment.size - sizeof(struct sinkd_wire_segment)},
			    payload;
	struct sinkd_wire_frame section;

	while (frame_next(&sections, &section, &payload) > 0)
		if (section.type == SINKD_SECTION_TASKS)
			buffer_append(collector->for_triggers, payload.data, payload.size);
}

void collector_show_frames(struct collector *collector, size_t start)
{
	const struct buffer *written = &collector->writer->frames;
	struct frame_cursor frames = {written->data + start, written->size - start}, payload;
	struct sinkd_wire_frame frame;

	while (collector->for_triggers && frame_next(&frames, &frame, &payload) > 0)
		if (frame.type == SINKD_FRAME_SEGMENT)
			show_segment(collector, payload);
		else if (frame.type == SINKD_FRAME_RECORDS)
			buffer_append(collector->for_triggers, payload.data, payload.size);
}

static int read_rings(struct collector *collector)
{
	CPUSET_FOREACH(cpu, &collector->events->cpus) {
		int r = ring_read(&collector->events->rings[cpu], &collector->backlog);
		if (r < 0)
			return r;
		if (r == 0)
			continue;

		collector->n_overflows++;
		/* The kernel reports drops only with its next record, and there may never be one. */
		gaps_add(collector->tracker->gaps, loss_now(SINKD_GAP_RECORDS_LOST, true, cpu),
			 "the ring of records on CPU %u was full", cpu);
		if (collector->started)
			tracker_lose_track(collector->tracker);
	}
	return 0;
}

static bool samples_kernel(const struct spec *spec)
{
	for (size_t i = 0; i < spec->n_samples; i++)
		if (spec->samples[i].kernel)
			return true;
	return false;
}

static void put_records(struct collector *collector, size_t n)
{
	struct buffer *frames = &collector->writer->frames;
	bool kernel = samples_kernel(collector->events->spec), any = false;
	size_t start = frame_begin(frames, SINKD_FRAME_RECORDS);

	for (size_t i = 0; i < n; i++) {
		const struct record *record = backlog_at(&collector->backlog, i);
		const struct ring *ring = &collector->events->rings[record->sample.cpu];
		uint8_t *bytes = collector->backlog.bytes.data + record->position;

		if (!(collector->started ? record_is_deliverable(record, kernel)
					 : record_describes_tasks(record)))
			continue;
		if (ring->unannounced_from > 0)
			record_set_id(bytes, ring_announced_id(ring, record->sample.id));
		buffer_append(frames, bytes, record->header.size);
		any = true;
	}
	if (any)
		frame_end(frames, start);
	else
		frames->size = start;
}

static void put_chunk(struct collector *collector, const struct ring *ring, const struct record *record,
		      const struct span *bytes)
{
	const struct spec_route *routes = collector->events->spec->routes;
	struct buffer *frames = &collector->writer->frames;
	struct sinkd_wire_source sources[CPUS_MAX];
	struct sinkd_wire_chunk chunk = {
		.size = sizeof(chunk),
		.aux_offset = ring->aux_base + record->aux.offset,
		.aux_size = bytes->size[0] + bytes->size[1],
		.aux_flags = record->aux.flags,
		.sample = record->sample,
		.sink_id = routes[ring->cpu].sink_id,
	};

	chunk.sample.id = ring_announced_id(ring, chunk.sample.id);
	if (record->from_anchor) {
		chunk.sample.pid = collector->tracker->last_pid;
		chunk.sample.tid = collector->tracker->last_tid;
	}
	CPUSET_FOREACH(cpu, &collector->events->covered)
		if (routes[cpu].device == routes[ring->cpu].device &&
		    collector->events->rings[cpu].trace_id != 0)
			sources[chunk.n_sources++] =
				(struct sinkd_wire_source){cpu, collector->events->rings[cpu].trace_id};

	size_t start = frame_begin(frames, SINKD_FRAME_CHUNK);
	buffer_append(frames, &chunk, sizeof(chunk));
	buffer_append(frames, sources, chunk.n_sources * sizeof(sources[0]));
	log_writer_end_frame(collector->writer, start, bytes);
}

static void take_chunk(struct collector *collector, const struct ring *ring, const struct record *record)
{
	struct span bytes = ring_chunk(ring, &record->aux);

	/*
	 * Trace cannot be decoded without its AUX record. Only a TRBE skips bytes on purpose, to align
	 * them.
	 */
	if (record->aux.offset > ring->aux_next &&
	    collector->events->spec->routes[ring->cpu].kind != DEVICE_TRBE) {
		struct loss loss = loss_now(SINKD_GAP_RECORDS_LOST, false, ring->cpu);

		loss.bytes = record->aux.offset - ring->aux_next;
		gaps_add(collector->tracker->gaps, loss,
			 "the kernel dropped the records for some trace of CPU %u", ring->cpu);
	}
	if (tracker_note_chunk(collector->tracker, record, &bytes, ring_was_full(ring, &record->aux)))
		put_chunk(collector, ring, record, &bytes);
}

static void note_fork(struct collector *collector, const struct record *record)
{
	struct {
		struct perf_event_header header;
		pid_t pid, parent_pid;
	} fork;

	memcpy(&fork, collector->backlog.bytes.data + record->position, sizeof(fork));
	if (fork.pid != fork.parent_pid)
		buffer_append(collector->forks, &fork.pid, sizeof(fork.pid));
}

static void take_record(struct collector *collector, const struct record *record)
{
	struct ring *ring = &collector->events->rings[record->sample.cpu];
	uint32_t type = record->header.type;

	if (collector->started && type == PERF_RECORD_AUX && ring->aux)
		take_chunk(collector, ring, record);
	else if (collector->started || type == PERF_RECORD_LOST)
		tracker_note(collector->tracker, record);
	else
		tracker_note_exec(collector->tracker, record);
	if (collector->forks && type == PERF_RECORD_FORK)
		note_fork(collector, record);
	if (collector->for_triggers &&
	    (record_describes_tasks(record) || (collector->started && record_is_hit(record))))
		buffer_append(collector->for_triggers, collector->backlog.bytes.data + record->position,
			      record->header.size);
	ring_note(ring, record);

	bool always_on = record_describes_tasks(record) || record->from_anchor ||
			 (type == PERF_RECORD_SWITCH && collector->events->style.merged);
	collector->stray |= !collector->started && !always_on;
}

int collect_peek(struct collector *collector, struct whereabouts *ret)
{
	int r = read_rings(collector);

	*ret = tracker_foresee(collector->tracker, &collector->backlog);
	return r;
}

int collect(struct collector *collector)
{
	struct backlog *backlog = &collector->backlog;

	int r = read_rings(collector);
	if (r < 0 || backlog_count(backlog) == 0)
		return r;

	/*
	 * The rings are read one after another, so the first pass can miss a record that is older than one
	 * that it found. A second pass has them all, up to the first one's newest. Later ones must wait.
	 */
	uint64_t horizon = backlog->newest;
	r = read_rings(collector);
	if (r < 0)
		return r;
	tracker_align_clocks(collector->tracker, backlog->newest, now_nsec(CLOCK_MONOTONIC));

	size_t n = backlog_sort(backlog, horizon);
	put_records(collector, n);
	for (size_t i = 0; i < n; i++)
		take_record(collector, backlog_at(backlog, i));
	backlog_drop(backlog, n);
	collector->n_records += n;

	log_writer_sync(collector->writer);
	CPUSET_FOREACH(cpu, &collector->events->covered)
		ring_release(&collector->events->rings[cpu]);
	return backlog->bytes.error;
}

int collect_strays(struct collector *collector)
{
	int r = events_switch(collector->events, collector->events->cpus, false);

	if (r >= 0)
		r = collect(collector);
	tracker_end_disable(collector->tracker, now_nsec(CLOCK_MONOTONIC));
	collector->stray = false;
	return r;
}
