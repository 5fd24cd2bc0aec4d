/* SPDX-License-Identifier: MIT */
/*
 * The gapless drain of tasks. Real-time threads hold the target off its CPUs until its trace is in the log
 * and the reader has room for more.
 */
#include <sched.h>

#include "drain.h"
#include "patience.h"

/* For this long after two different tasks have run, the target counts as having several. */
#define COMPANY_NSEC (NSEC_PER_SEC / 4)
/* Held tasks that have not moved to a free CPU after this long are taken to be pinned. */
#define SETTLED_NSEC (NSEC_PER_SEC / 20)

struct gapless {
	struct drain drain;
	struct patience patience;
	unsigned turn;  /* for plan_one_per_sink */
	bool timed_out; /* one of the target's CPUs did not come free in the last hold */
};

struct hold {
	struct gapless *gapless;
	struct drain *drain;
	struct cpuset among; /* the CPUs that it may still try to take */
	uint64_t timeout_nsec;
	uint64_t tight_until; /* no CPU is let go before this */
	bool several; /* the target has several tasks, so the hold takes all the CPUs of their sinks */
};

static bool has_several(const struct drain *drain, struct cpuset running)
{
	return cpuset_count(&running) > 1 ||
	       now_nsec(CLOCK_MONOTONIC) < drain->tracker->last_company + COMPANY_NSEC;
}

static bool reader_lags(const struct hold *hold)
{
	const struct log_writer *writer = hold->drain->collector->writer;

	return patience_reader_lags(&hold->gapless->patience, log_writer_room(writer), writer->control->taken,
				    now_nsec(CLOCK_MONOTONIC));
}

/*
 * A task that starts during another's copy finds the sink stopped. With several tasks, the sink's idle CPUs
 * are therefore taken first, which leaves a preempted task nowhere to start. The worker's own CPU gets a
 * blocker too, to keep it while the worker sleeps or moves. False if one of the target's CPUs was not to be
 * had.
 */
static bool seize(struct hold *hold, struct whereabouts target)
{
	const struct drain *drain = hold->drain;
	struct cpuset running = cpus_and(target.running, hold->among);
	struct cpuset wanted = cpus_and(plan_busy(target), hold->among);

	if (!cpus_any(wanted))
		return true;
	hold->several |= has_several(drain, running);
	if (hold->several)
		wanted = cpus_and(plan_neighbours(drain->spec, wanted), drain->cpus);
	cpuset_add(&wanted, (unsigned)sched_getcpu());

	bool arrived = blockers_seize(drain->blockers, wanted, running, hold->timeout_nsec);
	hold->among = cpus_minus(hold->among, cpus_minus(running, blockers_held(drain->blockers)));
	return arrived;
}

/*
 * Binds the worker to a held CPU, where no task of higher priority is known to starve it. On the CPU of a
 * lone task, its timer's waking is what stops that task, so no other CPU's delay can make a drain late. With
 * several tasks that stop would come out of turn, so `aside` asks for a CPU that has none of them.
 */
static void choose_home(const struct drain *drain, bool aside)
{
	struct cpuset held = cpus_and(blockers_held(drain->blockers), drain->cpus);
	struct cpuset busy = cpus_and(held, plan_busy(drain->tracker->target)),
		      spare = cpus_minus(held, busy);

	if (aside && cpus_any(spare))
		blockers_move_in(drain->blockers, spare);
	else if (cpus_any(busy))
		blockers_move_in(drain->blockers, busy);
}

/* Frees CPUs for the reader. Tasks will escape to them, but cannot race if each sink has only one free. */
static void make_way(const struct hold *hold, bool sparingly)
{
	const struct drain *drain = hold->drain;

	choose_home(drain, false);
	struct cpuset kept = cpus_or(plan_busy(drain->tracker->target), cpus_only((unsigned)sched_getcpu()));
	struct cpuset spare = cpus_minus(blockers_held(drain->blockers), kept);
	if (sparingly)
		spare = plan_one_per_sink(drain->spec, spare, &hold->gapless->turn);

	/* Every free CPU lets one more task escape, and together they can outrun the reader. */
	if (sparingly && cpus_any(spare) && patience_is_short(&hold->gapless->patience))
		spare = cpus_only(hold->gapless->turn);
	blockers_let_go(drain->blockers, spare);
}

static bool has_escaped(const struct hold *hold)
{
	const struct drain *drain = hold->drain;

	return cpus_any(cpus_minus(cpus_and(drain->tracker->target.running, hold->among),
				   blockers_held(drain->blockers)));
}

/* Gives the reader time until it has caught up, or the scheduler has moved a task to a free CPU. */
static int watch(const struct hold *hold, uint64_t deadline)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC), settled = MAX(now, hold->tight_until) + SETTLED_NSEC;
	bool made_way = false;
	int r = 0;

	while (r >= 0 && now < deadline && reader_lags(hold) && !has_escaped(hold)) {
		if (now >= (made_way ? settled : hold->tight_until)) {
			make_way(hold, hold->several && !made_way);
			made_way = true;
		}
		r = log_writer_report(hold->drain->collector->writer, CAPTURE_WROTE);
		blockers_pause();
		if (r >= 0)
			r = collect(hold->drain->collector);
		now = now_nsec(CLOCK_MONOTONIC);
	}
	return r;
}

static int recapture(struct hold *hold)
{
	uint64_t start = now_nsec(CLOCK_MONOTONIC);

	(void)seize(hold, hold->drain->tracker->target);
	int r = collect(hold->drain->collector);
	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	hold->tight_until =
		MAX(now, hold->tight_until) + patience_after_escape(&hold->gapless->patience, start, now);
	return r;
}

static int wait_for_reader(struct hold *hold)
{
	uint64_t start = now_nsec(CLOCK_MONOTONIC), now = start;
	uint64_t deadline = patience_deadline(&hold->gapless->patience, start);
	int r = 0;

	for (; r >= 0 && now < deadline && reader_lags(hold); now = now_nsec(CLOCK_MONOTONIC)) {
		r = watch(hold, deadline);
		if (r >= 0)
			r = recapture(hold);
	}
	if (now > start)
		patience_note_hold(&hold->gapless->patience, start, now);
	return r;
}

static int visit(struct drain *drain, uint64_t timeout_nsec, struct cpuset *ret_visited)
{
	struct gapless *gapless = container_of(drain, struct gapless, drain);
	struct hold hold = {
		.gapless = gapless, .drain = drain, .among = drain->cpus, .timeout_nsec = timeout_nsec};
	struct whereabouts target;

	/* Writing a chunk takes time, in which the target would run, so it is held first. */
	int r = collect_peek(drain->collector, &target);
	if (r < 0)
		return r;

	uint64_t start = now_nsec(CLOCK_MONOTONIC);
	tracker_listen(drain->tracker, drain->cpus);
	gapless->timed_out = !seize(&hold, target);
	r = collect(drain->collector);

	*ret_visited = cpus_and(blockers_held(drain->blockers), drain->cpus);
	tracker_forget_silent(drain->tracker, *ret_visited);
	if (r >= 0 && !gapless->timed_out && cpus_any(*ret_visited)) {
		r = wait_for_reader(&hold);
		choose_home(drain, hold.several);
	}
	blockers_let_go(drain->blockers, blockers_held(drain->blockers));
	if (hold.several)
		tracker_discount_hold(drain->tracker, now_nsec(CLOCK_MONOTONIC) - start);
	return r;
}

static int hold_and_collect(struct drain *drain)
{
	return visit(drain, ARRIVAL_NSEC, &(struct cpuset){0});
}

/* A held target makes no trace, so the drain's own time does not count towards its rate. */
static void adapt(struct drain *drain, const struct drain_round *round)
{
	pace_observe(&drain->pace, round->ran, round->intake.trace_bytes, round->intake.record_bytes);
	if (container_of(drain, struct gapless, drain)->timed_out)
		pace_rest(&drain->pace, ARRIVAL_NSEC / REST_DIVISOR);
}

/* Guards wake out of turn, which on a shared sink is safe only while the target is a lone task. */
static void post_guards(struct drain *drain)
{
	bool several = has_several(drain, drain->tracker->target.running);
	struct cpuset cpus = {0};

	CPUSET_FOREACH(cpu, &drain->cpus)
		if (drain->collector->started && (!several || drain->spec->routes[cpu].kind == DEVICE_TRBE))
			cpuset_add(&cpus, cpu);
	blockers_guard(drain->blockers, drain->events->rings, cpus, 2 * drain->pace.period);
}

static int flush(struct drain *drain)
{
	return drain_flush_tasks(drain, visit);
}

const struct drain_ops gapless_drain = {
	.size = sizeof(struct gapless),
	.realtime = true,
	.drain = hold_and_collect,
	.adapt = adapt,
	.flush = flush,
	.before_sleep = post_guards,
};
