/* SPDX-License-Identifier: MIT */
/*
 * The exact drain of tasks on shared sinks. Both of the driver's races need the sink's last user to stop. So
 * each sink gets an anchor, a thread that uses it without making trace, and the target's tasks may start and
 * stop as they like. To drain, the worker takes every CPU and lifts the anchors, which then stop as the last
 * users while nothing else can start.
 *
 * An anchor goes down on another CPU each time. Nothing that is bound to one CPU waits for long that way, and
 * the kernel has no cause to throttle the anchor.
 */
#include <sched.h>

#include "anchor.h"
#include "hold.h"

/* Between drains, the target runs for at least this fraction of a drain's time. */
#define SHARE_DIVISOR 4

/* One sink's anchor. */
struct mooring {
	struct anchor *anchor;
	struct cpuset cpus; /* the sink's */
	unsigned cpu;       /* where the anchor is, or was last */
};

struct exact {
	struct holder holder;
	struct mooring moorings[CPUS_MAX / 2];
	size_t n_moorings;
	struct cpuset anchored; /* the CPUs that have an anchor now */
	bool waited;            /* the last drain did so for the reader, which has rests of its own */
	uint64_t share_nsec;    /* how long the target must run before the next drain */
};

static struct exact *exact_of(struct drain *drain)
{
	return container_of(drain, struct exact, holder.drain);
}

static int add_mooring(struct exact *exact, struct cpuset cpus, struct failure *failure)
{
	struct mooring *mooring = &exact->moorings[exact->n_moorings++];

	mooring->cpus = cpus;
	mooring->cpu = CPUS_MAX;
	int r = anchor_new(&mooring->anchor);
	if (r < 0)
		return fail(failure, r, "cannot make a thread for the exact drain: %s", strerror(-r));
	CPUSET_FOREACH(cpu, &cpus) {
		r = ring_open_anchor(&exact->holder.drain.events->rings[cpu], exact->holder.drain.spec,
				     anchor_tid(mooring->anchor), failure);
		if (r < 0)
			return r;
	}
	return 0;
}

/* A sink with one CPU cannot race, so it needs no anchor. */
static int init(struct drain *drain, struct failure *failure)
{
	int r = 0;

	blockers_guard_strictly(drain->blockers);
	for (struct cpuset left = drain->cpus; r >= 0 && cpus_any(left);) {
		struct cpuset cpus =
			cpus_and(left, plan_neighbours(drain->spec, cpus_only(cpuset_next(&left, 0))));

		if (cpuset_count(&cpus) > 1)
			r = add_mooring(exact_of(drain), cpus, failure);
		left = cpus_minus(left, cpus);
	}
	return r;
}

static void done(struct drain *drain)
{
	struct exact *exact = exact_of(drain);

	for (size_t i = 0; i < exact->n_moorings; i++)
		anchor_free(exact->moorings[i].anchor);
}

/*
 * Takes every CPU, so that each sink is copied. While the anchors are down, the others can be taken in any
 * order. Returns through ret_missed the CPUs on which the target runs on.
 */
static int seize_all(struct exact *exact, uint64_t timeout_nsec, struct cpuset *ret_missed)
{
	struct drain *drain = &exact->holder.drain;
	struct whereabouts target;

	tracker_listen(drain->tracker, drain->cpus);
	hold_note_occupied(drain, drain->cpus);
	(void)blockers_seize(drain->blockers, cpus_minus(drain->cpus, exact->anchored), CPUS_NONE, 0);

	/* The target's own CPUs are worth a longer wait. */
	int r = collect_peek(drain->collector, &target);
	struct cpuset running = cpus_and(target.running, drain->cpus);
	tracker_note_held(drain->tracker, blockers_held(drain->blockers), &drain->collector->backlog);
	exact->holder.timed_out = !blockers_seize(drain->blockers, running, running, timeout_nsec);
	*ret_missed = cpus_minus(running, blockers_held(drain->blockers));

	for (size_t i = 0; i < exact->n_moorings; i++)
		anchor_lift(exact->moorings[i].anchor);
	(void)blockers_seize(drain->blockers, exact->anchored, CPUS_NONE, 0);
	exact->anchored = CPUS_NONE;
	hold_note_occupied(drain, CPUS_NONE);
	return r;
}

/* Only a held CPU is known to be free for an anchor. */
static int drop_anchors(struct exact *exact)
{
	struct drain *drain = &exact->holder.drain;
	struct cpuset held = blockers_held(drain->blockers);
	struct whereabouts target;

	int r = collect_peek(drain->collector, &target);
	struct cpuset busy = cpus_or(plan_busy(target), cpus_only((unsigned)sched_getcpu()));
	for (size_t i = 0; i < exact->n_moorings; i++) {
		struct mooring *mooring = &exact->moorings[i];

		mooring->cpu = plan_anchor(cpus_and(mooring->cpus, held), busy, mooring->cpu);
		if (mooring->cpu < CPUS_MAX)
			cpuset_add(&exact->anchored, mooring->cpu);
	}
	if (!blockers_keep_off(drain->blockers, exact->anchored))
		exact->anchored = CPUS_NONE;

	for (size_t i = 0; r >= 0 && cpus_any(exact->anchored) && i < exact->n_moorings; i++) {
		const struct mooring *mooring = &exact->moorings[i];

		if (mooring->cpu == CPUS_MAX)
			continue;
		r = ring_enable_anchor(&drain->events->rings[mooring->cpu]);
		if (r < 0 || !anchor_drop(mooring->anchor, mooring->cpu, ARRIVAL_NSEC))
			cpuset_remove(&exact->anchored, mooring->cpu);
	}
	return r;
}

/* Without an anchor the target still runs, and the tracker reports the races that it may then have met. */
static int release(struct drain *drain)
{
	struct exact *exact = exact_of(drain);

	drain->needs_timer = drain->collector->started && events_have_tasks(drain->events);
	int r = drain->needs_timer ? drop_anchors(exact) : 0;
	struct cpuset held = blockers_held(drain->blockers);

	/*
	 * A short period that began before the CPUs were really free could leave the target no time at all.
	 */
	blockers_let_go(drain->blockers, held);
	blockers_await_leaving(drain->blockers, cpus_minus(held, exact->anchored));
	hold_note_occupied(drain, exact->anchored);
	exact->holder.released = now_nsec(CLOCK_MONOTONIC);
	return r;
}

/* The anchors stay lifted meanwhile. Their CPUs are the ones that the reader can have without a race. */
static int wait_for_reader(struct drain *drain, struct cpuset *ret_missed)
{
	struct hold hold = hold_prepare(drain, ARRIVAL_NSEC);

	hold.several = hold.exact = true;
	exact_of(drain)->waited = !hold.holder->timed_out && hold_is_due_to_wait(&hold);
	if (!exact_of(drain)->waited)
		return 0;

	int r = collect(drain->collector);
	if (r >= 0)
		r = hold_wait_for_reader(&hold);
	return r < 0 ? r : seize_all(exact_of(drain), ARRIVAL_NSEC, ret_missed);
}

/* The chunks are in other rings than those that the anchors go on with, so writing them needs no hold. */
static int release_and_collect(struct drain *drain, int status)
{
	struct cpuset held = blockers_held(drain->blockers);

	int r = release(drain);
	return status < 0 ? status
	       : r < 0    ? r
			  : hold_collect_after_release(drain, held, exact_of(drain)->anchored);
}

static int drain_sinks(struct drain *drain)
{
	struct cpuset missed;

	int r = seize_all(exact_of(drain), ARRIVAL_NSEC, &missed);
	return release_and_collect(drain, r < 0 ? r : wait_for_reader(drain, &missed));
}

static int flush(struct drain *drain)
{
	struct cpuset missed;

	int r = seize_all(exact_of(drain), FLUSH_ARRIVAL_NSEC, &missed);
	if (r >= 0 && cpus_any(missed))
		r = drain_by_force(drain);
	return release_and_collect(drain, r);
}

/* The events go on and off while no task runs, so that only the anchors ever stop a sink. */
static int before_switch(struct drain *drain)
{
	return seize_all(exact_of(drain), ARRIVAL_NSEC, &(struct cpuset){0});
}

/* Taking every CPU can be slow. The target must still get its share, or the kernel would give it that by
 * force. */
static void adapt(struct drain *drain, const struct drain_round *round)
{
	struct exact *exact = exact_of(drain);

	hold_adapt(drain, round);
	exact->share_nsec = exact->waited ? 0 : round->took / SHARE_DIVISOR;
	if (exact->waited)
		return;

	uint64_t period = drain->pace.period;
	pace_spare_slow_sink(&drain->pace, round->took);
	drain->pace.period = MAX(period, MIN(drain->pace.period, drain->pace.longest));
	pace_rest(&drain->pace, exact->share_nsec);
}

static void post_guards(struct drain *drain)
{
	blockers_guard(drain->blockers, drain->events->rings, drain->needs_timer ? drain->cpus : CPUS_NONE,
		       pace_guard_interval(&drain->pace, exact_of(drain)->share_nsec));
}

const struct drain_ops exact_drain = {
	.size = sizeof(struct exact),
	.realtime = true,
	.init = init,
	.done = done,
	.drain = drain_sinks,
	.adapt = adapt,
	.flush = flush,
	.before_sleep = post_guards,
	.before_switch = before_switch,
	.after_switch = release,
};
