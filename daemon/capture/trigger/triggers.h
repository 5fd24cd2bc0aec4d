/* SPDX-License-Identifier: MIT */
/* A session's triggers: finds out from the records which have fired, and tells the broker, which keeps the
 * trace. */
#pragma once

#include "collect.h"

struct triggers;

/* Call once the SEGMENT is among the writer's frames, and the capabilities are no longer effective. */
int triggers_new(const struct capture_order *order, struct collector *collector, struct triggers **ret,
		 struct failure *failure);
struct triggers *triggers_free(struct triggers *triggers);

/* Acts on the records that have been collected. True if a trigger has fired: then drain before the report. */
bool triggers_update(struct triggers *triggers);

/* Reports what has fired. How many have been missed is reported only now and then, unless it is urgent. */
int triggers_report(struct triggers *triggers, bool urgent);

/* When to collect and update again, on CLOCK_MONOTONIC. Or UINT64_MAX. */
uint64_t triggers_next_due(const struct triggers *triggers);
