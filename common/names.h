/* SPDX-License-Identifier: MIT */
/* The public names of the stream's enumerations, as the bus and JSON spell them. */
#pragma once

#include <sinkd/stream.h>

#include "macro.h"

#define GAP_CAUSES (SINKD_GAP_RESTART + 1)

/* A value without a name is "unknown", and the other way round. SINKD_REASON_NONE is "". */
const char *reason_name(enum sinkd_reason reason);
enum sinkd_reason reason_from_name(const char *name);
const char *gap_cause_name(enum sinkd_gap_cause cause);
enum sinkd_gap_cause gap_cause_from_name(const char *name);
const char *completeness_name(enum sinkd_completeness completeness);
const char *trigger_kind_name(enum sinkd_trigger_kind kind);
enum sinkd_trigger_kind trigger_kind_from_name(const char *name);

/* The index of a name in a table, or -ENOENT. */
int name_lookup(const char *const *names, size_t n_names, const char *name);
