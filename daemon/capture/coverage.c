/* SPDX-License-Identifier: MIT */
#include "coverage.h"

#include "collect.h"
#include "events.h"
#include "privilege.h"
#include "tracer.h"
#include "units.h"

#define CHECK_INTERVAL_NSEC (NSEC_PER_SEC / 4)

static struct cpuset untraced_cpus(const struct worker *worker)
{
	struct cpuset cpus = worker->cpus;

	cpuset_subtract(&cpus, &worker->covered);
	return cpus;
}

/* The kernel's count covers even a task that was there all along, and so never switched. */
static void check_untraced(struct worker *worker, struct ring *ring, uint64_t now)
{
	uint64_t total = ring_time_running(ring, ROLE_SWITCHES);

	if (total > ring->untraced_nsec && worker->started) {
		uint64_t spent = total - ring->untraced_nsec;
		struct loss loss = {
			.cause = SINKD_GAP_UNTRACED_CPU,
			.cpu = ring->cpu,
			.from = now - MIN(spent, now - ring->checked),
			.until = now,
		};

		gaps_add(&worker->gaps, loss,
			 "the target ran for %s on CPU %u, but the lease covers only CPUs %s",
			 DURATION_TEXT(spent / NSEC_PER_USEC), ring->cpu, CPUSET_TEXT(&worker->covered));
	}
	ring->untraced_nsec = total;
	cpuset_remove(&worker->ledger.heard, ring->cpu);
}

/* Going offline removes a CPU's events for good, and all that shows is that their clocks stop. */
static bool is_alive(const struct ring *ring)
{
	uint64_t before = ring_time_running(ring, ROLE_TRACKING);

	return ring_time_running(ring, ROLE_TRACKING) > before;
}

static int reopen(struct worker *worker, struct ring *ring)
{
	struct sinkd_wire_tracer tracer;
	struct failure failure;

	if (tracer_read(SYSFS_ROOT, ring->cpu, &tracer) < 0 || privilege_use(true) < 0)
		return 0;
	int opened = events_open_cpu(worker, ring->cpu, &failure);
	int r = privilege_use(false);

	/* It stays a gap, and the next check tries again. */
	if (opened < 0) {
		ring_close(ring);
		return r;
	}
	ring->reopened = true;
	if (r < 0 || !worker->started)
		return r;

	struct cpuset one = {0};
	cpuset_add(&one, ring->cpu);
	return events_enable(worker, &one);
}

static void report_offline(struct worker *worker, unsigned cpu, uint64_t now)
{
	struct loss loss = {
		.cause = SINKD_GAP_CPU_OFFLINE,
		.cpu = cpu,
		.from = worker->rings[cpu].checked,
		.until = now,
	};

	if (worker->started)
		gaps_add(&worker->gaps, loss, "CPU %u went offline, and is traced again once it is back",
			 cpu);
}

static int check_online(struct worker *worker, struct ring *ring, uint64_t now)
{
	if (ring->records && is_alive(ring))
		return 0;
	report_offline(worker, ring->cpu, now);

	/* The second round takes what the first left in the backlog. */
	for (int round = 0; ring->records && round < 2; round++) {
		int r = collect(worker);
		if (r < 0)
			return r;
	}
	ring_close(ring);
	return reopen(worker, ring);
}

int coverage_check(struct worker *worker)
{
	const struct cpuset *cpus = worker_is_cpu_wide(worker) ? &worker->order.spec.cpus : &worker->cpus;
	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	int r = 0;

	CPUSET_FOREACH(cpu, cpus) {
		struct ring *ring = &worker->rings[cpu];
		bool covered = cpuset_has(&worker->covered, cpu);

		if (!worker_is_cpu_wide(worker) && !covered)
			check_untraced(worker, ring, now);
		else if (!covered) /* offline at the grant, so that no reader knows its tracer */
			report_offline(worker, cpu, now);
		else if (worker_is_cpu_wide(worker) && r >= 0)
			r = check_online(worker, ring, now);
		ring->checked = now;
	}
	worker->coverage_due = now + CHECK_INTERVAL_NSEC;
	return r;
}

uint64_t coverage_next_due(const struct worker *worker)
{
	struct cpuset untraced = untraced_cpus(worker);

	if (worker->started &&
	    (worker_is_cpu_wide(worker) || cpuset_overlaps(&untraced, &worker->ledger.heard)))
		return worker->coverage_due;
	return UINT64_MAX;
}
