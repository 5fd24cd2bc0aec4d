/* SPDX-License-Identifier: MIT */
/*
 * A snapshot is the newest part of the session's log, so two snapshots either overlap or have a hole
 * between them. The overlap is skipped: it ends with the last chunk that was already taken, and the frames
 * that followed that chunk at the time. A hole is reported as a gap. If no earlier snapshot had a chunk,
 * there is a hole unless the new one reaches back to the start of the trace.
 */
#include "merge.h"

#include <linux/perf_event.h>

#include "clock.h"

/* Trace from a shared sink comes in frames of this size, and can be cut only between two. */
#define FORMATTER_FRAME_SIZE 16

struct walk {
	struct frame_cursor rest;
	uint32_t generation;
	struct frame_cursor bytes; /* of the current frame, with its header */
	struct sinkd_wire_frame frame;
	union {
		struct sinkd_wire_segment segment;
		struct sinkd_wire_chunk chunk;
		struct sinkd_wire_gap gap;
	};
};

/* 1 for a frame, 0 at END. */
static int walk_next(struct walk *walk)
{
	const uint8_t *start = walk->rest.data;
	struct frame_cursor payload;

	if (frame_next(&walk->rest, &walk->frame, &payload) <= 0)
		return -EBADMSG;
	walk->bytes = (struct frame_cursor){start, (size_t)(walk->rest.data - start)};

	/* The segment is the largest member. */
	memset(&walk->segment, 0, sizeof(walk->segment));
	memcpy(&walk->segment, payload.data, MIN(payload.size, sizeof(walk->segment)));
	if (walk->frame.type == SINKD_FRAME_SEGMENT)
		walk->generation = walk->segment.generation;
	if (walk->frame.type == SINKD_FRAME_CHUNK && walk->chunk.sample.cpu >= CPUS_MAX)
		return -EBADMSG;
	if (walk->frame.type == SINKD_FRAME_CHUNK &&
	    (payload.size < sizeof(walk->chunk) || walk->chunk.aux_size > payload.size - sizeof(walk->chunk)))
		return -EBADMSG;
	return walk->frame.type != SINKD_FRAME_END;
}

static bool is_taken_chunk(const struct merge *merge, const struct walk *walk)
{
	if (walk->frame.type != SINKD_FRAME_CHUNK)
		return false;
	return walk->generation < merge->generation ||
	       (walk->generation == merge->generation &&
		walk->chunk.aux_offset < merge->ring_ends[walk->chunk.sample.cpu]);
}

/* A slow-reader gap is made for one reader and is not in the log, so it is never part of an overlap. */
static bool is_own_loss(const struct walk *walk)
{
	return walk->frame.type == SINKD_FRAME_GAP && walk->gap.cause == SINKD_GAP_SLOW_READER;
}

/* Checks the whole snapshot, and leaves the walk before its first new frame. 1 if there is an overlap. */
static int skip_overlap(const struct merge *merge, struct walk *walk)
{
	const uint8_t *start = walk->rest.data;
	size_t trailing = 0;
	struct walk scout = *walk;
	int r;

	while ((r = walk_next(&scout)) > 0) {
		if (is_taken_chunk(merge, &scout)) {
			trailing = merge->trailing;
			*walk = scout;
		} else if (trailing > 0 && scout.frame.type != SINKD_FRAME_CHUNK && !is_own_loss(&scout)) {
			trailing--;
			*walk = scout;
		} else {
			trailing = 0;
		}
	}
	return r < 0 ? r : walk->rest.data != start;
}

static void count_gap(struct merge *merge, const struct sinkd_wire_gap *gap)
{
	uint32_t completeness = gap->flags & SINKD_GAP_POSSIBLE ? SINKD_POSSIBLE_GAPS : SINKD_GAPS;

	merge->totals.gaps++;
	merge->has_cut_short |= gap->cause == SINKD_GAP_CUT_SHORT;
	merge->totals.completeness = MAX(merge->totals.completeness, completeness);
}

static void note_frame(struct merge *merge, const struct walk *walk)
{
	merge->trailing++;
	if (walk->frame.type == SINKD_FRAME_GAP) {
		count_gap(merge, &walk->gap);
	} else if (walk->frame.type == SINKD_FRAME_CHUNK) {
		if (walk->generation != merge->generation)
			memset(merge->ring_ends, 0, sizeof(merge->ring_ends));
		merge->generation = walk->generation;
		merge->ring_ends[walk->chunk.sample.cpu] = walk->chunk.aux_offset + walk->chunk.aux_size;
		merge->trailing = 0;
	}
}

/* Judges the hole before a snapshot that has no chunk in common with the earlier ones. */
static enum sinkd_completeness judge_sequel(const struct merge *merge, struct walk walk)
{
	while (walk_next(&walk) > 0) {
		if (walk.frame.type != SINKD_FRAME_CHUNK)
			continue;
		/* If its ring went on seamlessly, only another CPU's chunks can be missing. */
		bool seamless = walk.generation == merge->generation &&
				walk.chunk.aux_offset == merge->ring_ends[walk.chunk.sample.cpu];
		return seamless ? SINKD_POSSIBLE_GAPS : SINKD_GAPS;
	}
	/* The log always keeps its newest chunk, so a snapshot that lacks it has a gap of its own. */
	return SINKD_COMPLETE;
}

/* Judges the hole after snapshots without chunks. A whole trace begins with a WINDOW, and at offset 0. */
static enum sinkd_completeness judge_beginning(struct walk walk)
{
	enum sinkd_completeness verdict = SINKD_COMPLETE;
	struct cpuset seen = {0};
	bool has_window = false;

	while (walk_next(&walk) > 0) {
		has_window |= walk.frame.type == SINKD_FRAME_WINDOW;
		if (walk.frame.type != SINKD_FRAME_CHUNK || cpuset_has(&seen, walk.chunk.sample.cpu))
			continue;
		if (walk.chunk.aux_offset > 0)
			return SINKD_GAPS;
		if (!has_window)
			verdict = SINKD_POSSIBLE_GAPS;
		cpuset_add(&seen, walk.chunk.sample.cpu);
	}
	return verdict;
}

static void put_gap(struct merge *merge, enum sinkd_gap_cause cause, enum sinkd_completeness loss,
		    const char *text, struct buffer *stream)
{
	struct sinkd_wire_gap gap = {
		.size = sizeof(gap),
		.cause = cause,
		.flags = loss == SINKD_POSSIBLE_GAPS ? SINKD_GAP_POSSIBLE : 0,
		.cpu = SINKD_CPU_ANY,
		.monotonic_nsec = now_nsec(CLOCK_MONOTONIC),
	};

	count_gap(merge, &gap);
	frame_put(stream, SINKD_FRAME_GAP, &gap, sizeof(gap), text);
}

/* The log drops only whole chunks, so it can hold more than was asked for. */
static uint64_t measure_excess(const struct merge *merge, struct walk walk)
{
	uint64_t bytes = 0;

	while (walk_next(&walk) > 0)
		if (walk.frame.type == SINKD_FRAME_CHUNK)
			bytes += walk.chunk.aux_size;
	return merge->size_max > 0 && bytes > merge->size_max ? bytes - merge->size_max : 0;
}

/*
 * Whether this is a gap in trace that is older than all that will be kept. Lost mappings matter at any age.
 */
static bool is_outdated_gap(struct walk walk, uint64_t excess)
{
	if (walk.frame.type != SINKD_FRAME_GAP || walk.gap.cause == SINKD_GAP_RECORDS_LOST || excess == 0)
		return false;
	while (walk_next(&walk) > 0)
		if (walk.frame.type == SINKD_FRAME_CHUNK)
			return walk.chunk.aux_size <= excess;
	return false;
}

/*
 * Leaves out the first bytes of the chunk's trace. A decoder skips what remains before the next sync packet.
 */
static void put_chunk(struct merge *merge, const struct walk *walk, uint64_t cut, struct buffer *stream)
{
	const uint8_t *payload = walk->bytes.data + sizeof(walk->frame);
	size_t trace_start = walk->frame.length - walk->chunk.aux_size;
	struct sinkd_wire_chunk chunk = walk->chunk;

	chunk.aux_offset += cut;
	chunk.aux_size -= cut;
	size_t start = frame_begin(stream, SINKD_FRAME_CHUNK);
	buffer_append(stream, &chunk, sizeof(chunk));
	buffer_append(stream, payload + sizeof(chunk), trace_start - sizeof(chunk));
	buffer_append(stream, payload + trace_start + cut, chunk.aux_size);
	frame_end(stream, start);
	merge->totals.chunks++;
	merge->totals.bytes += chunk.aux_size;
}

int merge_add(struct merge *merge, const struct buffer *snapshot, struct buffer *stream)
{
	struct sinkd_wire_header header;

	if (snapshot->size < sizeof(header))
		return -EBADMSG;
	memcpy(&header, snapshot->data, sizeof(header));
	if (header.size < sizeof(header) || header.size % SINKD_FRAME_ALIGN != 0 ||
	    header.size > snapshot->size)
		return -EBADMSG;

	struct walk walk = {.rest = {snapshot->data + header.size, snapshot->size - header.size}};
	int r = skip_overlap(merge, &walk);
	if (r < 0)
		return r;

	uint64_t excess = measure_excess(merge, walk);
	enum sinkd_completeness hole = SINKD_COMPLETE;
	if (merge->n_snapshots > 0 && excess > 0)
		hole = SINKD_GAPS;
	else if (merge->n_snapshots > 0 && r == 0)
		hole = merge->totals.chunks > 0 ? judge_sequel(merge, walk) : judge_beginning(walk);
	if (merge->n_snapshots++ == 0)
		buffer_append(stream, snapshot->data, header.size);

	while (walk_next(&walk) > 0) {
		if (is_outdated_gap(walk, excess))
			continue;
		note_frame(merge, &walk);
		if (walk.frame.type != SINKD_FRAME_CHUNK) {
			buffer_append(stream, walk.bytes.data, walk.bytes.size);
			continue;
		}
		if (hole != SINKD_COMPLETE)
			put_gap(merge, SINKD_GAP_LATE_READER, hole,
				"the trace between two snapshots was not kept", stream);
		hole = SINKD_COMPLETE;

		bool is_raw = walk.chunk.aux_flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;
		uint64_t cut =
			MIN(is_raw ? excess : align_up(excess, FORMATTER_FRAME_SIZE), walk.chunk.aux_size);
		excess -= MIN(excess, cut);
		if (cut == 0 || cut < walk.chunk.aux_size)
			put_chunk(merge, &walk, cut, stream);
	}
	return stream->error;
}

void merge_end(struct merge *merge, enum sinkd_reason reason, const char *message, struct buffer *stream)
{
	if (merge->n_snapshots == 0)
		frame_put_stream_header(stream);
	if (merge->owes_cut_short && !merge->has_cut_short)
		put_gap(merge, SINKD_GAP_CUT_SHORT, SINKD_GAPS, message, stream);
	merge->totals.size = sizeof(merge->totals);
	merge->totals.reason = reason;
	merge->totals.monotonic_nsec = now_nsec(CLOCK_MONOTONIC);
	frame_put(stream, SINKD_FRAME_END, &merge->totals, sizeof(merge->totals), message);
}
