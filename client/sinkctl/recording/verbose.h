/* SPDX-License-Identifier: MIT */
/* What -v prints: the lease, and the events and tracers that sinkd opened for it. */
#pragma once

#include <sinkd/sinkd.h>

void verbose_print_lease(struct sinkd_lease *lease);

/* From verbosity 2 on, this includes each event's perf_event_attr and each tracer's registers. */
void verbose_print_segment(const struct sinkd_segment *segment, unsigned verbosity);
