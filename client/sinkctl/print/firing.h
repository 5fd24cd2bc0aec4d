/* SPDX-License-Identifier: MIT */
/* Why a trigger kept a snapshot, as text and as JSON. */
#pragma once

#include "describe.h"

/* "crash (SIGSEGV) in thread 12 of process 10 at 10:02:11.250000" */
const char *describe_firing(const struct sinkd_kept_snapshot *snapshot, char buffer[static DESCRIPTION_MAX]);

/* Without its size, which a recording's trigger does not have. */
json_t *json_from_firing(const struct sinkd_kept_snapshot *snapshot);
