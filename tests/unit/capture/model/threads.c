/* SPDX-License-Identifier: MIT */
/* Stands in for the worker's blockers and anchors, which here get their CPUs at once. */
#include "anchor.h"
#include "blockers.h"
#include "kernel.h"

struct anchor {
	unsigned cpu; /* CPUS_MAX while it is lifted */
};

static struct anchor anchors[CPUS_MAX];
static unsigned n_anchors;

struct blockers *blockers_new(void)
{
	return (struct blockers *)&held;
}

bool blockers_seize(_unused_ struct blockers *blockers, struct cpuset cpus, _unused_ struct cpuset in_turn,
		    _unused_ uint64_t timeout_nsec)
{
	CPUSET_FOREACH(cpu, &held)
		outcome->traced_holds += cores[cpu].tracing;
	held = cpus_or(held, cpus);
	outcome->most_held = MAX(outcome->most_held, cpuset_count(&held));
	CPUSET_FOREACH(cpu, &cpus)
		schedule_task(cpu);
	return true;
}

void blockers_let_go(_unused_ struct blockers *blockers, struct cpuset cpus)
{
	held = cpus_minus(held, cpus);
	CPUSET_FOREACH(cpu, &cpus)
		schedule_task(cpu);
}

struct cpuset blockers_sweep(struct blockers *blockers, struct cpuset cpus, uint64_t timeout_nsec)
{
	(void)blockers_seize(blockers, cpus, cpus, timeout_nsec);
	blockers_let_go(blockers, cpus);
	return cpus;
}

struct cpuset blockers_held(_unused_ const struct blockers *blockers)
{
	return held;
}

void blockers_pause(void)
{
	step();
}

bool blockers_go_realtime(_unused_ struct blockers *blockers)
{
	return true;
}
bool blockers_in_time(_unused_ const struct blockers *blockers)
{
	return true;
}
void blockers_free(_unused_ struct blockers *blockers)
{
}
void blockers_move_in(_unused_ struct blockers *blockers, _unused_ struct cpuset cpus)
{
}
void blockers_move_out(_unused_ struct blockers *blockers)
{
}
void blockers_before_sleep(_unused_ struct blockers *blockers)
{
}
void blockers_guard(_unused_ struct blockers *blockers, _unused_ const struct ring *rings, struct cpuset cpus,
		    _unused_ uint64_t interval_nsec)
{
	outcome->most_guarded = MAX(outcome->most_guarded, cpuset_count(&cpus));
}
void blockers_fit_brakes(_unused_ struct blockers *blockers, _unused_ struct cpuset cpus)
{
	outcome->has_brakes = true;
}

void blockers_await_leaving(_unused_ const struct blockers *blockers, _unused_ struct cpuset cpus)
{
}
void blockers_guard_strictly(_unused_ struct blockers *blockers)
{
}
bool blockers_keep_off(_unused_ struct blockers *blockers, _unused_ struct cpuset cpus)
{
	return true;
}

int anchor_new(struct anchor **ret)
{
	*ret = &anchors[n_anchors++];
	(*ret)->cpu = CPUS_MAX;
	return 0;
}

void anchor_free(_unused_ struct anchor *anchor)
{
}

pid_t anchor_tid(_unused_ const struct anchor *anchor)
{
	return ANCHOR_TID;
}

bool anchor_drop(struct anchor *anchor, unsigned cpu, _unused_ uint64_t timeout_nsec)
{
	static unsigned last_cpu = CPUS_MAX;

	assert_int_equal(anchor->cpu, CPUS_MAX);
	assert_true(cpuset_has(&held, cpu));
	if (cpu != last_cpu)
		cores[cpu].anchored_at = now;
	anchor->cpu = last_cpu = cpu;
	cores[cpu].anchored = true;
	outcome->n_anchors++;
	outcome->most_anchors = MAX(outcome->most_anchors, outcome->n_anchors);
	run_anchor(cpu, true);
	return true;
}

void anchor_lift(struct anchor *anchor)
{
	if (anchor->cpu == CPUS_MAX)
		return;
	outcome->n_anchors--;
	outcome->longest_anchorage = MAX(outcome->longest_anchorage, now - cores[anchor->cpu].anchored_at);
	run_anchor(anchor->cpu, false);
	cores[anchor->cpu].anchored = false;
	anchor->cpu = CPUS_MAX;
}
