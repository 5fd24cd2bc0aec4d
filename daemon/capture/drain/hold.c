/* SPDX-License-Identifier: MIT */
#include "hold.h"

#include <sched.h>

#include "idle.h"

/* For this long after two different tasks have run, the target counts as having several. */
#define COMPANY_NSEC (NSEC_PER_SEC / 4)
/* Held tasks that have not moved to a free CPU after this long are taken to be pinned. */
#define SETTLED_NSEC (NSEC_PER_SEC / 20)

/* How often demand is judged while no hold waits for the reader. */
#define DEMAND_INTERVAL_NSEC NSEC_PER_SEC

struct hold hold_prepare(struct drain *drain, uint64_t timeout_nsec)
{
	return (struct hold){.holder = container_of(drain, struct holder, drain),
			     .drain = drain,
			     .among = drain->cpus,
			     .timeout_nsec = timeout_nsec};
}

bool hold_sees_several(const struct drain *drain, struct cpuset running)
{
	return cpuset_count(&running) > 1 ||
	       now_nsec(CLOCK_MONOTONIC) < drain->tracker->last_company + COMPANY_NSEC;
}

void hold_note_occupied(struct drain *drain, struct cpuset others)
{
	demand_occupy(&container_of(drain, struct holder, drain)->demand,
		      cpus_or(blockers_held(drain->blockers), others), now_nsec(CLOCK_MONOTONIC));
}

/*
 * Without the idle times, every CPU counts as wanted once it has been idle, which errs in the others' favour.
 */
static void judge_demand(struct holder *holder)
{
	uint64_t idle[CPUS_MAX] = {0};

	(void)idle_times_read("/proc/stat", idle);
	demand_judge(&holder->demand, holder->drain.tracker, idle, now_nsec(CLOCK_MONOTONIC));
}

void hold_watch_demand(struct drain *drain)
{
	struct holder *holder = container_of(drain, struct holder, drain);

	if (now_nsec(CLOCK_MONOTONIC) >= holder->demand.judged_at + DEMAND_INTERVAL_NSEC)
		judge_demand(holder);
}

int hold_collect_after_release(struct drain *drain, struct cpuset visited, struct cpuset anchored)
{
	hold_note_occupied(drain, cpus_or(anchored, cpus_only((unsigned)sched_getcpu())));
	int r = collect(drain->collector);
	tracker_forget_silent(drain->tracker, visited);
	hold_watch_demand(drain);
	hold_note_occupied(drain, anchored);
	return r;
}

static bool reader_lags(const struct hold *hold)
{
	const struct log_writer *writer = hold->drain->collector->writer;

	return patience_reader_lags(&hold->holder->patience, log_writer_room(writer), writer->control->taken,
				    now_nsec(CLOCK_MONOTONIC));
}

/*
 * A task that starts during another's copy finds the sink stopped. With several tasks, the sink's idle CPUs
 * are therefore taken first, which leaves a preempted task nowhere to start. The worker's own CPU gets a
 * blocker too, to keep it while the worker sleeps or moves.
 */
bool hold_seize(struct hold *hold, struct whereabouts target)
{
	const struct drain *drain = hold->drain;
	struct cpuset running = cpus_and(target.running, hold->among);
	struct cpuset wanted = cpus_and(plan_busy(target), hold->among);

	if (!cpus_any(wanted))
		return true;
	hold->several |= hold_sees_several(drain, running);
	if (hold->several)
		wanted = cpus_and(plan_neighbours(drain->spec, wanted), drain->cpus);
	cpuset_add(&wanted, (unsigned)sched_getcpu());

	hold_note_occupied(hold->drain, wanted);
	bool arrived = blockers_seize(drain->blockers, wanted, running, hold->timeout_nsec);
	hold->among = cpus_minus(hold->among, cpus_minus(running, blockers_held(drain->blockers)));
	hold_note_occupied(hold->drain, CPUS_NONE);
	return arrived;
}

/*
 * No task of higher priority is known to starve the worker on a held CPU. On the CPU of a
 * lone task, its timer's waking is what stops that task, so no other CPU's delay can make a drain late. With
 * several tasks that stop would come out of turn.
 */
void hold_choose_home(const struct drain *drain, bool aside)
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

	hold_choose_home(drain, false);
	struct cpuset kept = cpus_or(plan_busy(drain->tracker->target), cpus_only((unsigned)sched_getcpu()));
	struct cpuset spare = cpus_minus(blockers_held(drain->blockers), kept);
	struct cpuset wanted = cpus_and(spare, hold->holder->demand.wanted);

	/* A CPU that other work wants is the best one to free. */
	if (sparingly)
		spare = plan_one_per_sink(
			drain->spec, cpus_or(wanted, cpus_minus(spare, plan_neighbours(drain->spec, wanted))),
			&hold->holder->turn);

	/* Every free CPU lets one more task escape, and together they can outrun the reader. */
	if (sparingly && cpus_any(spare) && patience_is_short(&hold->holder->patience))
		spare = cpus_only(hold->holder->turn);
	blockers_let_go(drain->blockers, spare);
	hold_note_occupied(hold->drain, CPUS_NONE);
}

static bool has_escaped(const struct hold *hold)
{
	const struct drain *drain = hold->drain;

	return cpus_any(cpus_minus(cpus_and(drain->tracker->target.running, hold->among),
				   blockers_held(drain->blockers)));
}

static bool may_go_on(const struct hold *hold, uint64_t now, uint64_t deadline)
{
	return now < deadline && hold->imposed < IMPOSE_MAX_NSEC && reader_lags(hold);
}

/* Charges the time since `from` to the hold if it keeps a CPU from other work. Returns the time now. */
static uint64_t charge(struct hold *hold, uint64_t from)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC);

	if (cpus_any(cpus_and(blockers_held(hold->drain->blockers), hold->holder->demand.wanted)))
		hold->imposed += now - from;
	return now;
}

/* Gives the reader time until it has caught up, or the scheduler has moved a task to a free CPU. */
static int watch(struct hold *hold, uint64_t deadline)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC), settled = MAX(now, hold->tight_until) + SETTLED_NSEC;
	bool made_way = false;
	int r = 0;

	while (r >= 0 && may_go_on(hold, now, deadline) && !has_escaped(hold)) {
		if (made_way ? now >= settled && !hold->exact : now >= hold->tight_until) {
			make_way(hold, hold->several && !made_way);
			made_way = true;
		}
		r = log_writer_report(hold->drain->collector->writer, CAPTURE_WROTE);
		blockers_pause();
		if (r >= 0)
			r = collect(hold->drain->collector);
		now = charge(hold, now);
	}
	return r;
}

static int recapture(struct hold *hold)
{
	uint64_t start = now_nsec(CLOCK_MONOTONIC);

	(void)hold_seize(hold, hold->drain->tracker->target);
	int r = collect(hold->drain->collector);
	uint64_t now = charge(hold, start);
	hold->tight_until =
		MAX(now, hold->tight_until) + patience_after_escape(&hold->holder->patience, start, now);
	return r;
}

bool hold_is_due_to_wait(const struct hold *hold)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC);

	return reader_lags(hold) && now < patience_deadline(&hold->holder->patience, now);
}

int hold_wait_for_reader(struct hold *hold)
{
	uint64_t start = now_nsec(CLOCK_MONOTONIC), now = start;
	uint64_t deadline = patience_deadline(&hold->holder->patience, start);
	int r = 0;

	if (may_go_on(hold, now, deadline))
		judge_demand(hold->holder);
	for (; r >= 0 && may_go_on(hold, now, deadline); now = now_nsec(CLOCK_MONOTONIC)) {
		r = watch(hold, deadline);
		if (r >= 0)
			r = recapture(hold);
	}
	if (now > start)
		patience_note_hold(&hold->holder->patience, start, now, hold->imposed);
	return r;
}

/*
 * A held target makes no trace, and one that was let go before its trace was written makes it from then on.
 * So the next period begins at its release, but leaves the worker a rest.
 */
void hold_adapt(struct drain *drain, const struct drain_round *round)
{
	const struct holder *holder = container_of(drain, struct holder, drain);

	pace_observe(&drain->pace, round->ran, round->intake.trace_bytes, round->intake.record_bytes);
	if (holder->released >= round->end - round->took) {
		drain->period_start = holder->released;
		pace_rest(&drain->pace, (round->end - holder->released) * (REST_DIVISOR + 1) / REST_DIVISOR);
	}
	if (holder->timed_out)
		pace_rest(&drain->pace, ARRIVAL_NSEC / REST_DIVISOR);
}
