/* SPDX-License-Identifier: MIT */
#include "coverage.h"

#include "units.h"

#define CHECK_INTERVAL_NSEC (NSEC_PER_SEC / 4)

/* Goes by the kernel's count of time, since a task that was on the CPU all along leaves no switch record. */
static void check_untraced(struct coverage *coverage, struct collector *collector, unsigned cpu, uint64_t now)
{
	enum role role = collector->events->style.merged ? ROLE_TRACKING : ROLE_SWITCHES;
	uint64_t total = ring_time_running(&collector->events->rings[cpu], role);

	if (total > coverage->untraced_nsec[cpu] && collector->started) {
		uint64_t spent = total - coverage->untraced_nsec[cpu];
		struct loss loss =
			loss_since(SINKD_GAP_UNTRACED_CPU, false, now - MIN(spent, now - coverage->checked));

		loss.cpu = cpu;
		gaps_add(collector->tracker->gaps, loss,
			 "the target ran for %s on CPU %u, but the lease covers only CPUs %s",
			 DURATION_TEXT(spent / NSEC_PER_USEC), cpu, CPUSET_TEXT(&collector->events->covered));
	}
	coverage->untraced_nsec[cpu] = total;
	tracker_listen(collector->tracker, cpus_only(cpu));
}

/* Going offline removes a CPU's events for good, and the only sign is that their clocks stop. */
static bool is_alive(const struct ring *ring)
{
	uint64_t before = ring_time_running(ring, ROLE_TRACKING);

	return ring_time_running(ring, ROLE_TRACKING) > before;
}

static int check_online(const struct coverage *coverage, struct collector *collector, unsigned cpu)
{
	struct events *events = collector->events;
	int r = 0;

	if (is_alive(&events->rings[cpu]))
		return 0;
	if (collector->started) {
		struct loss loss = loss_since(SINKD_GAP_CPU_OFFLINE, false, coverage->checked);

		loss.cpu = cpu;
		gaps_add(collector->tracker->gaps, loss,
			 "CPU %u went offline, and is traced again once it is back", cpu);
	}
	/* A CPU that was offline at the grant stays closed, because no reader knows its tracer. */
	if (!cpuset_has(&events->covered, cpu))
		return 0;

	/* Reopening unmaps the CPU's last chunks. The first round may leave those in the backlog. */
	for (int round = 0; r >= 0 && events->rings[cpu].records && round < 2; round++)
		r = collect(collector);
	if (r >= 0)
		r = events_reopen_cpu(events, cpu);
	return r > 0 && collector->started ? events_switch(events, cpus_only(cpu), true) : MIN(r, 0);
}

int coverage_check(struct coverage *coverage, struct collector *collector)
{
	const struct events *events = collector->events;
	struct cpuset untraced = cpus_minus(events->cpus, events->covered);
	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	int r = 0;

	CPUSET_FOREACH(cpu, &untraced)
		check_untraced(coverage, collector, cpu, now);
	if (events_are_cpu_wide(events))
		CPUSET_FOREACH(cpu, &events->spec->cpus)
			r = r < 0 ? r : check_online(coverage, collector, cpu);
	coverage->checked = now;
	return r;
}

uint64_t coverage_next_due(const struct coverage *coverage, const struct collector *collector)
{
	const struct events *events = collector->events;
	bool needed = events_are_cpu_wide(events) ||
		      cpus_any(cpus_minus(collector->tracker->heard, events->covered));

	return collector->started && needed ? coverage->checked + CHECK_INTERVAL_NSEC : UINT64_MAX;
}
