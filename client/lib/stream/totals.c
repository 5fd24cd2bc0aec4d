/* SPDX-License-Identifier: MIT */
#include "totals.h"

#include "records.h"

void totals_add_gap(struct sinkd_totals *totals, const struct sinkd_gap *gap)
{
	enum sinkd_completeness completeness = gap->possible ? SINKD_POSSIBLE_GAPS : SINKD_GAPS;

	totals->gaps++;
	totals->gaps_by_cause[gap->cause]++;
	totals->lost_bytes = add_saturating(totals->lost_bytes, gap->bytes);
	totals->lost_nsec = add_saturating(totals->lost_nsec, gap->duration_nsec);
	totals->completeness = MAX(totals->completeness, completeness);
}

static void add_end(struct sinkd_totals *totals, const struct sinkd_end *end)
{
	totals->ended = true;
	totals->reason = end->reason;
	totals->message = end->message;
	totals->completeness = MAX(totals->completeness, end->completeness);

	/* A recording without trace is never complete, nor is one whose frames went missing on the way. */
	if (totals->bytes == 0 || totals->bytes < end->bytes)
		totals->completeness = SINKD_GAPS;
}

/* The kernel leaves a task's id out of per-task trace while the task is in such a namespace. */
static bool has_task_in_pid_namespace(const struct sinkd_frame *frame)
{
	struct frame_cursor records = {frame->records, frame->records_size};
	const struct perf_event_header *record;

	if (frame->segment->flags & SINKD_SEGMENT_PID_NAMESPACE)
		return true;
	while (!(frame->segment->flags & SINKD_SEGMENT_CPU_WIDE) && record_next(&records, &record) > 0)
		if (record_enters_pid_namespace(record))
			return true;
	return false;
}

void totals_add_frame(struct sinkd_totals *totals, const struct sinkd_frame *frame)
{
	if (frame->segment && !totals->pid_namespace)
		totals->pid_namespace = has_task_in_pid_namespace(frame);
	for (size_t i = 0; i < frame->n_mappings; i++)
		totals->anonymous_mappings += frame->mappings[i]->anonymous;
	if (frame->chunk) {
		totals->bytes += frame->chunk->size;
		totals->chunks++;
	}
	if (frame->window)
		totals->windows += frame->window->started;
	if (frame->gap)
		totals_add_gap(totals, frame->gap);
	if (frame->end)
		add_end(totals, frame->end);
}

bool totals_lack_cut_short_gap(const struct sinkd_totals *totals)
{
	if (totals->gaps_by_cause[SINKD_GAP_CUT_SHORT] > 0)
		return false;
	if (!totals->ended)
		return true;
	if (totals->windows == 0 && totals->chunks == 0) /* tracing never began */
		return false;

	switch (totals->reason) {
	case SINKD_REASON_NONE:
	case SINKD_REASON_RELEASED:
	case SINKD_REASON_TARGET_EXITED:
	case SINKD_REASON_EXPIRED: /* END does not say whose limit it was, and the user's own is no gap */
	case SINKD_REASON_BUDGET:
		return false;
	case SINKD_REASON_OWNER_EXITED: /* a daemon that explains this has judged it too */
		return totals->message[0] == '\0';
	case SINKD_REASON_TIMED_OUT:
	case SINKD_REASON_REVOKED:
	case SINKD_REASON_ACCESS_LOST:
	case SINKD_REASON_FAILED:
	case SINKD_REASON_SHUTDOWN:
	case SINKD_REASON_UNKNOWN:
		break;
	}
	return totals->gaps_by_cause[SINKD_GAP_CAPTURE_FAILED] == 0 &&
	       totals->gaps_by_cause[SINKD_GAP_WITHHELD] == 0;
}
