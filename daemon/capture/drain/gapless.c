/* SPDX-License-Identifier: MIT */
/*
 * The gapless drain of tasks. Real-time threads hold the target off its CPUs whenever it could otherwise
 * outrun the writing of its trace, or the reader.
 */
#include "hold.h"

static int visit(struct drain *drain, uint64_t timeout_nsec, struct cpuset *ret_visited)
{
	struct hold hold = hold_prepare(drain, timeout_nsec);
	struct whereabouts target;

	/* Writing a chunk takes time, in which the target would run, so it is held first. */
	int r = collect_peek(drain->collector, &target);
	if (r < 0)
		return r;

	uint64_t start = now_nsec(CLOCK_MONOTONIC);
	tracker_listen(drain->tracker, drain->cpus);
	hold.holder->timed_out = !hold_seize(&hold, target);
	r = collect(drain->collector);

	*ret_visited = cpus_and(blockers_held(drain->blockers), drain->cpus);
	tracker_forget_silent(drain->tracker, *ret_visited);
	if (r >= 0 && !hold.holder->timed_out && cpus_any(*ret_visited)) {
		hold_watch_demand(drain);
		r = hold_wait_for_reader(&hold);
		hold_choose_home(drain, hold.several);
	}
	blockers_let_go(drain->blockers, blockers_held(drain->blockers));
	hold_note_occupied(drain, CPUS_NONE);
	if (hold.several)
		tracker_discount_hold(drain->tracker, now_nsec(CLOCK_MONOTONIC) - start);
	return r;
}

/* Whether the guards are enough to keep a task from overrunning its ring while its trace is written. */
static bool may_run_on(const struct hold *hold, struct cpuset running)
{
	const struct drain *drain = hold->drain;

	return cpus_any(running) && !hold_sees_several(drain, running) && !hold_is_due_to_wait(hold) &&
	       ring_unread(&drain->events->rings[cpuset_next(&running, 0)]) < drain->pace.trace_aim / 2;
}

/* A lone task loses only the time of the kernel's copy, if the worker has another CPU to write on. */
static int drain_tasks(struct drain *drain)
{
	struct hold hold = hold_prepare(drain, ARRIVAL_NSEC);
	struct whereabouts target;

	int r = collect_peek(drain->collector, &target);
	if (r < 0)
		return r;

	struct cpuset running = cpus_and(target.running, drain->cpus);
	if (!may_run_on(&hold, running) || !blockers_keep_off(drain->blockers, running))
		return visit(drain, ARRIVAL_NSEC, &running);

	tracker_listen(drain->tracker, running);
	hold_note_occupied(drain, running);
	struct cpuset swept = blockers_sweep(drain->blockers, running, ARRIVAL_NSEC);
	hold.holder->timed_out = !cpus_any(swept);
	hold.holder->released = now_nsec(CLOCK_MONOTONIC);
	return hold_collect_after_release(drain, swept, CPUS_NONE);
}

/* Guards wake out of turn, which on a shared sink is safe only while the target is a lone task. */
static void post_guards(struct drain *drain)
{
	bool several = hold_sees_several(drain, drain->tracker->target.running);
	struct cpuset cpus = {0};

	CPUSET_FOREACH(cpu, &drain->cpus)
		if (drain->collector->started && (!several || drain->spec->routes[cpu].kind == DEVICE_TRBE))
			cpuset_add(&cpus, cpu);
	blockers_guard(drain->blockers, drain->events->rings, cpus, pace_guard_interval(&drain->pace, 0));
}

static int flush(struct drain *drain)
{
	return drain_flush_tasks(drain, visit);
}

const struct drain_ops gapless_drain = {
	.size = sizeof(struct holder),
	.realtime = true,
	.drain = drain_tasks,
	.adapt = hold_adapt,
	.flush = flush,
	.before_sleep = post_guards,
};
