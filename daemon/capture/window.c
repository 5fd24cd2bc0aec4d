/* SPDX-License-Identifier: MIT */
#include "window.h"

int window_open(struct collector *collector, struct coverage *coverage, bool wait_for_exec)
{
	int r = collect(collector);
	if (r < 0)
		return r;

	/* An exec enables the events even while stopped, and the window must not get what they made then. */
	bool armed = wait_for_exec && collector->tracker->awaits_exec && !collector->stray;
	if (collector->stray || (collector->events->spec->on_exec && !armed))
		r = collect_strays(collector);
	if (r >= 0)
		r = coverage_check(coverage, collector);
	if (r < 0)
		return r;

	collector_set_started(collector, true);
	if (!armed) {
		tracker_skip_exec(collector->tracker);
		r = events_switch(collector->events, collector->events->cpus, true);
	}
	if (r >= 0)
		r = collect(collector);
	tracker_set_live(collector->tracker, true);
	return r;
}

int window_close(struct collector *collector, struct coverage *coverage)
{
	bool cpu_wide = events_are_cpu_wide(collector->events);
	int r = collect(collector);

	/* Checking a CPU-wide session can enable a reopened CPU, so it comes before the events go off. */
	tracker_begin_disable(collector->tracker);
	if (r >= 0 && cpu_wide)
		r = coverage_check(coverage, collector);
	if (r >= 0)
		r = events_switch(collector->events, collector->events->cpus, false);
	if (r >= 0)
		r = collect(collector);
	if (r >= 0 && !cpu_wide)
		r = coverage_check(coverage, collector);
	if (r < 0)
		return r;

	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	tracker_end_disable(collector->tracker, now);
	gaps_put(collector->tracker->gaps, now, true, &collector->writer->frames);
	collector_set_started(collector, false);
	return 0;
}
