/* SPDX-License-Identifier: MIT */
/*
 * The drain of CPU-wide events on a shared sink, and the gapless one on any sink. Such events never stop by
 * themselves, so the worker turns them off and on again, which makes the kernel copy the sink. Real-time
 * threads keep other tasks off the CPUs meanwhile. Each CPU's tracer goes off as soon as the CPU is taken,
 * and on just before it is given back, so that the threads' waiting does not fill the trace.
 */
#include <sched.h>

#include "drain.h"
#include "gauge.h"

/* However empty the sinks are, readers get their trace after this long. */
#define SPARED_MAX_NSEC (5 * NSEC_PER_SEC)

struct cpu_wide {
	struct drain drain;
	uint64_t bases[CPUS_MAX]; /* of each sink's buffer, by the sink's first CPU; 0 until it is read */
	uint64_t level;           /* of the fullest sink, at the last look */
	uint64_t growth;          /* of that, since the look before; 0 if it is not known */
	uint64_t spared_since;
};

struct pause {
	struct drain *drain;
	unsigned home;        /* the worker's CPU, which needs no blocker while the worker runs */
	struct cpuset others; /* the other CPUs that go off */
	bool at_home;         /* the worker's CPU goes off too */
	bool held;            /* every CPU was taken in time */
};

static int turn_off(struct drain *drain, unsigned cpu)
{
	int r = collect_peek(drain->collector, &(struct whereabouts){0});

	tracker_begin_pause(drain->tracker, cpu, &drain->collector->backlog);
	return r < 0 ? r : ring_switch(&drain->events->rings[cpu], ROLE_TRACE, false);
}

static void take(struct pause *pause, unsigned cpu)
{
	struct blockers *blockers = pause->drain->blockers;

	pause->held = pause->held && blockers_seize(blockers, cpus_only(cpu), cpus_only(cpu), ARRIVAL_NSEC) &&
		      cpus_any(cpus_and(blockers_held(blockers), cpus_only(cpu)));
}

static int begin_pause(struct pause *pause)
{
	int r = pause->at_home ? turn_off(pause->drain, pause->home) : 0;

	CPUSET_FOREACH(cpu, &pause->others) {
		take(pause, cpu);
		r = r < 0 ? r : turn_off(pause->drain, cpu);
	}
	return r;
}

/* Writing to the log can sleep, so the worker's own CPU needs a blocker first. */
static int collect_in_pause(struct pause *pause)
{
	if (pause->at_home)
		take(pause, pause->home);
	return collect(pause->drain->collector);
}

static int end_pause(struct pause *pause)
{
	const struct drain *drain = pause->drain;
	int r = 0;

	CPUSET_FOREACH(cpu, &pause->others) {
		r = r < 0 ? r : ring_switch(&drain->events->rings[cpu], ROLE_TRACE, true);
		blockers_let_go(drain->blockers, cpus_only(cpu));
	}
	if (r >= 0 && pause->at_home)
		r = ring_switch(&drain->events->rings[pause->home], ROLE_TRACE, true);
	if (cpus_any(pause->others))
		pause->held &= blockers_in_time(drain->blockers);
	blockers_let_go(drain->blockers, cpus_only(pause->home));
	return r;
}

static int pause_cpus(struct drain *drain, struct cpuset cpus)
{
	unsigned home = (unsigned)sched_getcpu();
	struct pause pause = {drain, home, cpus_minus(cpus, cpus_only(home)), cpuset_has(&cpus, home),
			      blockers_go_realtime(drain->blockers)};
	uint64_t from = now_nsec(CLOCK_MONOTONIC), n_intrusions = drain->tracker->n_intrusions;
	bool needs_room = spec_is_gapless(drain->spec);

	/* Saving a chunk while the kernel is traced would make another of about its size. */
	needs_room |= drain->spec->kernel;
	blockers_move_in(drain->blockers, cpus_only(home));
	int r = begin_pause(&pause);
	CPUSET_FOREACH(cpu, &cpus)
		needs_room |= ring_unread(&drain->events->rings[cpu]) >= drain->spec->aux_size / 2;
	if (r >= 0 && needs_room)
		r = collect_in_pause(&pause);

	/*
	 * On a traced CPU, the worker's timer stops that CPU's tasks even if other CPUs are slow to
	 * answer.
	 */
	if (pause.held && !cpuset_has(&drain->cpus, home))
		blockers_move_in(drain->blockers, pause.others);
	int ended = end_pause(&pause);
	r = r < 0 ? r : ended < 0 ? ended : collect(drain->collector);

	if (!pause.held || drain->tracker->n_intrusions > n_intrusions)
		drain_report_window(drain, from, !pause.held,
				    pause.held ? "tasks ran" : "tasks may have run");
	else if (drain->spec->kernel)
		drain_report_window(drain, from, true, "interrupts may have been handled");
	return r;
}

/* `auto` takes the CPUs of one sink at a time. `gapless` takes all, so that none outruns the copying. */
static int drain_cpus(struct drain *drain)
{
	struct cpuset left = {0};

	CPUSET_FOREACH(cpu, &drain->cpus)
		if (drain->events->rings[cpu].records)
			cpuset_add(&left, cpu);

	container_of(drain, struct cpu_wide, drain)->level = 0;
	int r = collect(drain->collector);
	while (r >= 0 && cpus_any(left)) {
		struct cpuset cpus = left;

		if (!spec_is_gapless(drain->spec))
			cpus = cpus_and(left, plan_neighbours(drain->spec, cpus_only(cpuset_next(&left, 0))));
		r = pause_cpus(drain, cpus);
		left = cpus_minus(left, cpus);
	}
	return r;
}

static uint64_t fullest_level(struct cpu_wide *wide)
{
	const struct drain *drain = &wide->drain;
	uint64_t fullest = 0;

	for (struct cpuset left = drain->cpus; cpus_any(left);) {
		unsigned cpu = cpuset_next(&left, 0);
		const struct spec_route *route = &drain->spec->routes[cpu];

		if (wide->bases[cpu] == 0) {
			wide->bases[cpu] = gauge_base(drain->events, route);
			pace_limit_sink(&wide->drain.pace, gauge_size(drain->events, route));
		}
		uint64_t level = gauge_level(drain->events, route, wide->bases[cpu]);
		fullest = MAX(fullest, level);
		left = cpus_minus(left, plan_neighbours(drain->spec, cpus_only(cpu)));
	}
	return fullest;
}

/*
 * With kernel trace, a drain itself makes so much trace that the timer would soon call for the next. So the
 * timer first looks how full the sinks are, which makes far less. A level that has not risen is not believed.
 */
static bool can_spare_drain(struct cpu_wide *wide)
{
	uint64_t level = fullest_level(wide), now = now_nsec(CLOCK_MONOTONIC);

	wide->growth = level != GAUGE_UNKNOWN && level > wide->level ? level - wide->level : 0;
	wide->spared_since = wide->level > 0 ? wide->spared_since : now;
	wide->level = level;
	return wide->growth > 0 && pace_has_room(&wide->drain.pace, level, wide->growth) &&
	       now < wide->spared_since + SPARED_MAX_NSEC;
}

static int drain_if_needed(struct drain *drain)
{
	if (drain->spec->kernel && can_spare_drain(container_of(drain, struct cpu_wide, drain)))
		return collect(drain->collector);
	return drain_cpus(drain);
}

static void adapt(struct drain *drain, const struct drain_round *round)
{
	uint64_t growth = container_of(drain, struct cpu_wide, drain)->growth;

	pace_observe(&drain->pace, round->ran, growth ?: round->intake.trace_bytes,
		     round->intake.record_bytes);
	pace_rest(&drain->pace, round->took / REST_DIVISOR);
	if (spec_is_gapless(drain->spec))
		return;
	pace_rest(&drain->pace, MIN(round->took, drain->pace.longest));
	pace_bound_slowdown(&drain->pace, round->ran, round->took);
}

const struct drain_ops cpu_wide_drain = {
	.size = sizeof(struct cpu_wide),
	.realtime = true,
	.drain = drain_if_needed,
	.adapt = adapt,
	.flush = drain_cpus,
};
