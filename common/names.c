/* SPDX-License-Identifier: MIT */
#include "names.h"

static const char *const reasons[] = {
	[SINKD_REASON_NONE] = "",
	[SINKD_REASON_RELEASED] = "released",
	[SINKD_REASON_TARGET_EXITED] = "target-exited",
	[SINKD_REASON_OWNER_EXITED] = "owner-exited",
	[SINKD_REASON_TIMED_OUT] = "timed-out",
	[SINKD_REASON_EXPIRED] = "expired",
	[SINKD_REASON_BUDGET] = "budget",
	[SINKD_REASON_REVOKED] = "revoked",
	[SINKD_REASON_ACCESS_LOST] = "access-lost",
	[SINKD_REASON_FAILED] = "failed",
	[SINKD_REASON_SHUTDOWN] = "shutdown",
};

static const char *const gap_causes[GAP_CAUSES] = {
	[SINKD_GAP_UNKNOWN] = "unknown",
	[SINKD_GAP_SINK_WRAP] = "sink-wrap",
	[SINKD_GAP_RING_FULL] = "ring-full",
	[SINKD_GAP_SLOW_READER] = "slow-reader",
	[SINKD_GAP_DRAIN_WINDOW] = "drain-window",
	[SINKD_GAP_CONTENTION] = "contention",
	[SINKD_GAP_UNTRACED_CPU] = "untraced-cpu",
	[SINKD_GAP_PRIVILEGED_EXEC] = "privileged-exec",
	[SINKD_GAP_YIELDED] = "yielded",
	[SINKD_GAP_CPU_OFFLINE] = "cpu-offline",
	[SINKD_GAP_SINK_RACE] = "sink-race",
	[SINKD_GAP_RECORDS_LOST] = "records-lost",
	[SINKD_GAP_LATE_READER] = "late-reader",
	[SINKD_GAP_WITHHELD] = "withheld",
	[SINKD_GAP_CAPTURE_FAILED] = "capture-failed",
	[SINKD_GAP_CUT_SHORT] = "cut-short",
	[SINKD_GAP_CHILDREN_ALIVE] = "children-alive",
	[SINKD_GAP_SINK_PAUSE] = "sink-pause",
	[SINKD_GAP_LEFT_OUT] = "left-out",
	[SINKD_GAP_LATE_TASK] = "late-task",
	[SINKD_GAP_RETARGETED] = "retargeted",
	[SINKD_GAP_RESTART] = "restart",
};

static const char *const completenesses[] = {
	[SINKD_COMPLETE] = "complete",
	[SINKD_POSSIBLE_GAPS] = "possible-gaps",
	[SINKD_GAPS] = "gaps",
};

static const char *const trigger_kinds[] = {
	[SINKD_TRIGGER_UNKNOWN] = "unknown",
	[SINKD_TRIGGER_CRASH] = "crash",
	[SINKD_TRIGGER_CALL] = "call",
	[SINKD_TRIGGER_SLOW] = "slow",
};

#define NAME_OF(table, value) ((size_t)(value) < ELEMENTSOF(table) ? (table)[value] : "unknown")

int name_lookup(const char *const *names, size_t n_names, const char *name)
{
	for (size_t i = 0; i < n_names; i++)
		if (names[i] && streq(names[i], name))
			return (int)i;
	return -ENOENT;
}

const char *reason_name(enum sinkd_reason reason)
{
	return NAME_OF(reasons, reason);
}

enum sinkd_reason reason_from_name(const char *name)
{
	int index = name_lookup(reasons, ELEMENTSOF(reasons), name);

	return index < 0 ? SINKD_REASON_UNKNOWN : (enum sinkd_reason)index;
}

const char *gap_cause_name(enum sinkd_gap_cause cause)
{
	return NAME_OF(gap_causes, cause);
}

enum sinkd_gap_cause gap_cause_from_name(const char *name)
{
	int index = name_lookup(gap_causes, ELEMENTSOF(gap_causes), name);

	return index < 0 ? SINKD_GAP_UNKNOWN : (enum sinkd_gap_cause)index;
}

const char *completeness_name(enum sinkd_completeness completeness)
{
	return NAME_OF(completenesses, completeness);
}

const char *trigger_kind_name(enum sinkd_trigger_kind kind)
{
	return NAME_OF(trigger_kinds, kind);
}

enum sinkd_trigger_kind trigger_kind_from_name(const char *name)
{
	int index = name_lookup(trigger_kinds, ELEMENTSOF(trigger_kinds), name);

	return index < 0 ? SINKD_TRIGGER_UNKNOWN : (enum sinkd_trigger_kind)index;
}
