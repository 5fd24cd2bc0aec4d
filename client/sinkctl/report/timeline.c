/* SPDX-License-Identifier: MIT */
/* Calls as slices of time, in the Trace Event format. */
#include <inttypes.h>

#include "json.h"
#include "reports.h"

#define DEFAULT_SLICES_MAX 500000U

/* Entries and exits are numbered in the order in which they happen. */
struct moment {
	uint64_t time_nsec;
	uint64_t number;
};

struct slice {
	const struct sinkd_thread *thread;
	const struct sinkd_function *function; /* NULL for a gap */
	const struct sinkd_problem *problem;
	struct moment start;
	struct moment end;
	bool cut_off; /* the trace lacks its call or its return */
};

struct track {
	struct buffer open;  /* of slices, by depth */
	struct moment known; /* since when the thread's trace has had no gap */
};

struct timeline {
	struct buffer tracks;
	struct buffer kept; /* a heap with the least slice first */
	size_t kept_max;
	uint64_t n_moments;
	uint64_t n_dropped;
	int error; /* 0 or -ENOMEM */
};

static uint64_t duration_of(const struct slice *slice)
{
	return slice->end.time_nsec - slice->start.time_nsec;
}

/* A caller is never less than its callee, so it is never dropped first. Gaps are dropped last. */
static bool is_less(const struct slice *a, const struct slice *b)
{
	int order = order_of(!a->function, !b->function) ?: order_of(duration_of(a), duration_of(b));

	return (order ?: order_of(a->end.number, b->end.number)) < 0;
}

static void keep_slice(struct timeline *timeline, const struct slice *slice)
{
	size_t count = ARRAY_COUNT(struct slice, &timeline->kept), at = count;

	if (count < timeline->kept_max && !buffer_extend(&timeline->kept, sizeof(*slice)))
		return;

	struct slice *heap = ARRAY_ITEMS(struct slice, &timeline->kept);
	if (count < timeline->kept_max) {
		for (; at > 0 && is_less(slice, &heap[(at - 1) / 2]); at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
		heap[at] = *slice;
		return;
	}

	timeline->n_dropped++;
	if (is_less(slice, &heap[0]))
		return;
	at = 0;
	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && is_less(&heap[child + 1], &heap[child]);
		if (!is_less(&heap[child], slice))
			break;
		heap[at] = heap[child];
	}
	heap[at] = *slice;
}

static void on_event(const struct sinkd_trace_event *event, void *userdata)
{
	struct timeline *timeline = userdata;
	struct track *track = ARRAY_SLOT(struct track, &timeline->tracks, event->thread->index);
	struct moment now = {event->time_nsec, timeline->n_moments++};

	if (event->type == SINKD_TRACE_GAP) {
		keep_slice(timeline, &(struct slice){event->thread,
						     NULL,
						     event->problem,
						     {now.time_nsec - event->duration_nsec, now.number},
						     now,
						     false});
		return;
	}

	struct slice *slice = track ? ARRAY_SLOT(struct slice, &track->open, event->depth - 1) : NULL;
	if (!slice) {
		timeline->error = -ENOMEM;
	} else if (event->type == SINKD_TRACE_ENTER) {
		bool revealed = event->reason == SINKD_TRACE_REVEALED;
		bool found = event->reason == SINKD_TRACE_FOUND && event->depth == 1;

		if (found)
			track->known = now;
		*slice = (struct slice){event->thread, event->to.function,
					.start = revealed ? track->known : now,
					.cut_off = revealed || (found && event->callers_unknown)};
	} else {
		slice->end = now;
		slice->cut_off |= event->reason == SINKD_TRACE_LOST;
		keep_slice(timeline, slice);
	}
}

/* A caller comes before its callees. */
static int compare_slices(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;
	int order =
		order_of(a->thread->index, b->thread->index) ?: order_of(a->start.number, b->start.number);

	return order ?: order_of(b->end.number, a->end.number);
}

static void move_past(struct moment *moment, uint64_t *earliest)
{
	moment->time_nsec = MAX(moment->time_nsec, *earliest);
	*earliest = moment->time_nsec + 1;
}

/*
 * A viewer works out from the times alone which slice is within which, and gets it wrong where several begin
 * or end together. So each of a thread's moments is put at least a nanosecond after the one before.
 */
static int separate_moments(struct buffer *slices)
{
	_cleanup_buffer_ struct buffer open = {0};
	struct slice *all = ARRAY_ITEMS(struct slice, slices);
	size_t count = ARRAY_COUNT(struct slice, slices);
	uint64_t earliest = 0;

	for (size_t i = 0; i <= count; i++) {
		bool same_thread = i > 0 && i < count && all[i].thread == all[i - 1].thread;

		for (; open.size > 0; open.size -= sizeof(size_t)) {
			struct slice *top = &all[ARRAY_ITEMS(size_t, &open)[ARRAY_COUNT(size_t, &open) - 1]];

			if (same_thread && top->end.number > all[i].end.number)
				break;
			move_past(&top->end, &earliest);
		}
		earliest = same_thread ? earliest : 0;
		if (i < count) {
			move_past(&all[i].start, &earliest);
			buffer_append(&open, &i, sizeof(i));
		}
	}
	return open.error;
}

static void write_name(FILE *file, const char *kind, const struct sinkd_thread *thread)
{
	(void)fprintf(file,
		      "{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
		      ",\"args\":{\"name\":",
		      kind, thread->pid, thread->tid);
	json_write_string(file, thread->name);
	(void)fputs("}},\n", file);
}

/* The format counts in microseconds. */
static void write_slice(FILE *file, const struct slice *slice)
{
	uint64_t start = slice->start.time_nsec, duration = duration_of(slice);

	(void)fprintf(file,
		      "{\"ph\":\"X\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":%" PRIu64 ".%03" PRIu64
		      ",\"dur\":%" PRIu64 ".%03" PRIu64 ",\"cat\":\"%s\",\"name\":",
		      slice->thread->pid, slice->thread->tid, start / 1000, start % 1000, duration / 1000,
		      duration % 1000, slice->function ? "call" : "gap");
	if (slice->function) {
		json_write_string(file, slice->function->name);
		(void)fputs(slice->cut_off ? ",\"args\":{\"cut_off\":true}}" : "}", file);
	} else {
		(void)fprintf(file, "\"[gap: %s]\",\"args\":{\"why\":",
			      sinkd_problem_kind_name(slice->problem->kind));
		json_write_string(file, slice->problem->message);
		(void)fputs("}}", file);
	}
}

static void write_timeline(const struct analysis *analysis, const struct timeline *timeline, FILE *file)
{
	const struct sinkd_decode_status *status = analysis->status;
	const char *separator = "";

	(void)fprintf(
		file,
		"{\"displayTimeUnit\":\"ns\",\"otherData\":{\"completeness\":\"%s\",\"timing\":\"%s\",\"slices_left_out\":%" PRIu64
		"},\"traceEvents\":[\n",
		sinkd_completeness_name(status->completeness),
		status->timing == SINKD_TIMING_EXACT ? "exact" : "estimated", timeline->n_dropped);
	for (size_t i = 0; i < status->n_threads; i++) {
		if (!analysis_covers_thread(analysis, status->threads[i]))
			continue;
		if (status->threads[i]->pid == status->threads[i]->tid)
			write_name(file, "process_name", status->threads[i]);
		write_name(file, "thread_name", status->threads[i]);
	}
	ARRAY_FOREACH(const struct slice, slice, &timeline->kept) {
		(void)fputs(separator, file);
		write_slice(file, slice);
		separator = ",\n";
	}
	(void)fputs("\n]}\n", file);
}

static void timeline_done(struct timeline *timeline)
{
	ARRAY_FOREACH(struct track, track, &timeline->tracks)
		buffer_done(&track->open);
	buffer_done(&timeline->tracks);
	buffer_done(&timeline->kept);
}

int export_timeline(struct analysis *analysis, FILE *file, struct sinkd_error *error)
{
	_cleanup_(timeline_done) struct timeline timeline = {.kept_max = analysis->options->max_slices
										 ?: DEFAULT_SLICES_MAX};

	int r = analysis_run(analysis, SINKD_TRACE_ENTER | SINKD_TRACE_LEAVE | SINKD_TRACE_GAP, on_event,
			     &timeline, error);
	if (r < 0)
		return r;
	if (timeline.error < 0 || timeline.kept.error < 0 || !timeline.kept.data)
		return error_set_oom(error);
	if (analysis->status->timing == SINKD_TIMING_NONE)
		return error_set(error, SINKD_ERROR_BAD_STREAM, -ENODATA,
				 "%s has no times; record it with 'sinkctl record', or with 'perf record -T'",
				 analysis->input);

	if (analysis->status->timing == SINKD_TIMING_ESTIMATED)
		say("warning: the trace has no timestamps on perf's clock, so times within each chunk are estimated");
	if (timeline.n_dropped > 0)
		say("left out %" PRIu64 " calls of up to %" PRIu64 " ns; --max-slices keeps more",
		    timeline.n_dropped, duration_of(ARRAY_ITEMS(struct slice, &timeline.kept)));
	array_sort(&timeline.kept, sizeof(struct slice), compare_slices);
	if (separate_moments(&timeline.kept) < 0)
		return error_set_oom(error);
	write_timeline(analysis, &timeline, file);
	return 0;
}
