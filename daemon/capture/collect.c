/* SPDX-License-Identifier: MIT */
#include "collect.h"

#include "frame.h"

#define HARDWARE_ID_TRACE_ID 0xffU

/* What Linux 6.1 gives a CPU without saying so. Later kernels correct it with a record. */
static uint32_t legacy_trace_id(unsigned cpu)
{
	return 0x10 + 2 * cpu;
}

static int read_rings(struct worker *worker)
{
	CPUSET_FOREACH(cpu, &worker->cpus) {
		int r = ring_read(&worker->rings[cpu], &worker->backlog);
		if (r < 0)
			return r;
		if (r == 0)
			continue;

		/* The kernel reports drops only with its next record, and there may never be one. */
		struct loss loss = {
			.cause = SINKD_GAP_RECORDS_LOST,
			.possible = true,
			.cpu = cpu,
			.from = now_nsec(CLOCK_MONOTONIC),
		};
		gaps_add(&worker->gaps, loss, "the ring of records on CPU %u was full", cpu);
		if (worker->started)
			ledger_lose_track(&worker->ledger);
	}
	return 0;
}

/* Readers know only the ids in the SEGMENT. */
static uint64_t announced_id(const struct ring *ring, uint64_t id)
{
	for (size_t i = 0; ring->reopened && i < ring_count(ring); i++)
		if (ring_events(ring)[i].id == id)
			return ring->first_ids[ring_events(ring)[i].role];
	return id;
}

static bool samples_kernel(const struct spec *spec)
{
	for (size_t i = 0; i < spec->n_samples; i++)
		if (spec->samples[i].kernel)
			return true;
	return false;
}

static void put_records(struct worker *worker, size_t n)
{
	struct buffer *frames = &worker->output.frames;
	bool kernel = samples_kernel(&worker->order.spec), any = false;
	size_t start = frame_begin(frames, SINKD_FRAME_RECORDS);

	for (size_t i = 0; i < n; i++) {
		const struct record *record = backlog_at(&worker->backlog, i);
		const struct ring *ring = &worker->rings[record->sample.cpu];
		uint8_t *bytes = worker->backlog.bytes.data + record->position;

		if (!(worker->started ? record_is_deliverable(record, kernel)
				      : record_describes_tasks(record)))
			continue;
		if (ring->reopened)
			record_set_id(bytes, announced_id(ring, record->sample.id));
		buffer_append(frames, bytes, record->header.size);
		any = true;
	}
	if (any)
		frame_end(frames, start);
	else
		frames->size = start;
}

static void put_chunk(struct worker *worker, const struct ring *ring, const struct record *record,
		      const struct span *bytes)
{
	const struct spec_route *routes = worker->order.spec.routes;
	struct buffer *frames = &worker->output.frames;
	struct sinkd_wire_source sources[CPUS_MAX];
	struct sinkd_wire_chunk chunk = {
		.size = sizeof(chunk),
		.aux_offset = ring->aux_base + record->aux.offset,
		.aux_size = bytes->size[0] + bytes->size[1],
		.aux_flags = record->aux.flags,
		.sample = record->sample,
		.sink_id = routes[ring->cpu].sink_id,
	};

	chunk.sample.id = announced_id(ring, chunk.sample.id);
	CPUSET_FOREACH(cpu, &worker->covered)
		if (routes[cpu].device == routes[ring->cpu].device && worker->rings[cpu].trace_id != 0)
			sources[chunk.n_sources++] =
				(struct sinkd_wire_source){cpu, worker->rings[cpu].trace_id};

	size_t start = frame_begin(frames, SINKD_FRAME_CHUNK);
	buffer_append(frames, &chunk, sizeof(chunk));
	buffer_append(frames, sources, chunk.n_sources * sizeof(sources[0]));
	output_end_frame(&worker->output, start, bytes);
}

/* Trace is useless without its AUX record. A TRBE skips bytes by itself, to align its buffer. */
static void check_continuity(struct worker *worker, const struct ring *ring, const struct record_aux *aux)
{
	if (aux->offset <= ring->aux_next || worker->order.spec.routes[ring->cpu].kind == DEVICE_TRBE)
		return;

	struct loss loss = {
		.cause = SINKD_GAP_RECORDS_LOST,
		.cpu = ring->cpu,
		.from = now_nsec(CLOCK_MONOTONIC),
		.bytes = aux->offset - ring->aux_next,
	};
	gaps_add(&worker->gaps, loss, "the kernel dropped the records for some trace of CPU %u", ring->cpu);
}

static void take_chunk(struct worker *worker, struct ring *ring, const struct record *record)
{
	struct span bytes = ring_chunk(ring, &record->aux);

	if (worker->started) {
		check_continuity(worker, ring, &record->aux);
		if (ledger_note_chunk(&worker->ledger, record, &bytes, ring_was_full(ring, &record->aux)))
			put_chunk(worker, ring, record, &bytes);
		cpuset_add(&worker->copied, ring->cpu);
	}
	ring->trace_bytes += record->aux.size;
	ring->aux_next = record->aux.offset + record->aux.size;
}

static void take_record(struct worker *worker, const struct record *record)
{
	struct ring *ring = &worker->rings[record->sample.cpu];
	uint32_t type = record->header.type;

	if (type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		ring->trace_id = record->hardware_id & HARDWARE_ID_TRACE_ID;
	else if (type == PERF_RECORD_ITRACE_START && ring->trace_id == 0)
		ring->trace_id = legacy_trace_id(ring->cpu);

	if (type == PERF_RECORD_AUX && ring->aux)
		take_chunk(worker, ring, record);
	else if (worker->started || type == PERF_RECORD_LOST)
		ledger_note(&worker->ledger, record);
	else
		ledger_note_exec(&worker->ledger, record);

	if (!worker->started && !record_describes_tasks(record))
		worker->stray = true;
}

int collect_peek(struct worker *worker, struct whereabouts *ret)
{
	int r = read_rings(worker);

	*ret = ledger_foresee(&worker->ledger, &worker->backlog);
	return r;
}

int collect(struct worker *worker)
{
	struct backlog *backlog = &worker->backlog;

	int r = read_rings(worker);
	if (r < 0 || backlog_count(backlog) == 0)
		return r;

	/* Whatever led to a record of the first pass is in some ring by the second. */
	uint64_t horizon = backlog->newest;
	r = read_rings(worker);
	if (r < 0)
		return r;
	ledger_align_clocks(&worker->ledger, backlog->newest, now_nsec(CLOCK_MONOTONIC));

	size_t n = backlog_sort(backlog, horizon);
	put_records(worker, n);
	for (size_t i = 0; i < n; i++)
		take_record(worker, backlog_at(backlog, i));
	backlog_drop(backlog, n);

	CPUSET_FOREACH(cpu, &worker->covered)
		ring_release(&worker->rings[cpu]);
	return backlog->bytes.error < 0 ? backlog->bytes.error : 1;
}
