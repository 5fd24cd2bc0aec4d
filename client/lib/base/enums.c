/* SPDX-License-Identifier: MIT */
#include "enums.h"

#include "names.h"

_Static_assert(GAP_CAUSES <= SINKD_GAP_CAUSE_SLOTS, "the public arrays cannot grow");

static const char *const states[] = {"unknown", "queued", "ready", "running", "ended"};
static const char *const priorities[] = {"unknown", "background", "normal", "high"};
static const char *const scopes[] = {"unknown", "process", "thread", "cpus", "cgroup", "processes"};
static const char *const drains[] = {"unknown", "auto", "gapless", "off", "exact"};

#define DEFINE_NAMES(type, table)                                                        \
	const char *sinkd_##type##_name(enum sinkd_##type type)                          \
	{                                                                                \
		return (table)[(size_t)(type) < ELEMENTSOF(table) ? (size_t)(type) : 0]; \
	}                                                                                \
	enum sinkd_##type type##_from_name(const char *name)                             \
	{                                                                                \
		int index = name_lookup(table, ELEMENTSOF(table), name);                 \
		return (enum sinkd_##type)MAX(index, 0);                                 \
	}

DEFINE_NAMES(state, states)
DEFINE_NAMES(priority, priorities)
DEFINE_NAMES(scope, scopes)
DEFINE_NAMES(drain, drains)

enum sinkd_completeness completeness_from_name(const char *name)
{
	if (streq(name, completeness_name(SINKD_COMPLETE)))
		return SINKD_COMPLETE;
	return streq(name, completeness_name(SINKD_POSSIBLE_GAPS)) ? SINKD_POSSIBLE_GAPS : SINKD_GAPS;
}

const char *sinkd_reason_name(enum sinkd_reason reason)
{
	return reason_name(reason);
}

const char *sinkd_gap_cause_name(enum sinkd_gap_cause cause)
{
	return gap_cause_name(cause);
}

const char *sinkd_completeness_name(enum sinkd_completeness completeness)
{
	return completeness_name(completeness);
}

const char *sinkd_trigger_kind_name(enum sinkd_trigger_kind kind)
{
	return trigger_kind_name(kind);
}

const char *sinkd_version(void)
{
	return SINKD_VERSION;
}
