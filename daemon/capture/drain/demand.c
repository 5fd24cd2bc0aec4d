/* SPDX-License-Identifier: MIT */
#include "demand.h"

/* The kernel counts idle time in ticks of 10 ms, which must be small beside this. */
#define VERDICT_NSEC (NSEC_PER_SEC / 10)
/* A busy task gets half of a CPU that it shares with the target. */
#define WANTED_DIVISOR 4

void demand_occupy(struct demand *demand, struct cpuset cpus, uint64_t now)
{
	CPUSET_FOREACH(cpu, &demand->occupied)
		demand->occupied_nsec[cpu] += now - demand->occupied_at;
	demand->occupied = cpus;
	demand->occupied_at = now;
}

void demand_judge(struct demand *demand, const struct tracker *tracker, const uint64_t idle[static CPUS_MAX],
		  uint64_t now)
{
	demand_occupy(demand, demand->occupied, now);
	CPUSET_FOREACH(cpu, &tracker->covered) {
		struct cpu_times times = {now - demand->occupied_nsec[cpu], idle[cpu],
					  tracker->cpus[cpu].ran_nsec};
		struct cpu_times *last = &demand->last[cpu];
		uint64_t free = times.free - last->free;
		uint64_t explained = times.idle - MIN(last->idle, times.idle) + times.target - last->target;

		if (demand->judged_at > 0 && free < VERDICT_NSEC)
			continue;
		if (demand->judged_at > 0 && explained < free - free / WANTED_DIVISOR)
			cpuset_add(&demand->wanted, cpu);
		else
			cpuset_remove(&demand->wanted, cpu);
		*last = times;
	}
	demand->judged_at = now;
}
