/* SPDX-License-Identifier: MIT */
#include "gapless.h"

#include <sched.h>

#include "collect.h"
#include "whereabouts.h"

/* How long one hold waits for the reader, and all of them for one that takes nothing. */
#define ROOM_WAIT_NSEC (NSEC_PER_SEC / 2)
#define STUCK_NSEC (5 * NSEC_PER_SEC)
#define STALLED_NSEC (NSEC_PER_SEC / 10)
/* How long after another task has run the target counts as having several. */
#define COMPANY_NSEC (NSEC_PER_SEC / 4)
/* Tasks that leave a free CPU alone for this long are taken to be pinned. */
#define SETTLED_NSEC (NSEC_PER_SEC / 20)

struct hold {
	struct cpuset among;
	uint64_t timeout_nsec;
	uint64_t tight_until; /* no CPU is let go before this */
	bool several;         /* tasks, so the hold covers their whole sinks */
};

/* A held target still gets moments to run, so holds begin when half of the log is taken. */
bool gapless_reader_lags(struct worker *worker)
{
	struct pacing_reader *reader = &worker->reader;
	uint64_t room = output_room(&worker->output), taken = worker->output.control->taken;

	if (worker->order.spec.drain != DRAIN_GAPLESS || room == UINT64_MAX)
		return false;
	if (taken != reader->taken) {
		reader->taken = taken;
		reader->taken_at = now_nsec(CLOCK_MONOTONIC);
		reader->waited = 0;
	}
	reader->most_room = MAX(reader->most_room, room);
	return room <= reader->most_room / 2 && reader->waited < STUCK_NSEC;
}

/*
 * A task that starts during another's copy finds the sink stopped, so several get nowhere to go, and the
 * CPUs where they run come last. The worker's own CPU gets a holder too, for when it sleeps or moves.
 */
static int seize(struct worker *worker, struct hold *hold, struct whereabouts target)
{
	cpuset_intersect(&target.running, &hold->among);
	cpuset_intersect(&target.waiting, &hold->among);
	struct cpuset wanted = target.running;

	cpuset_unite(&wanted, &target.waiting);
	if (cpuset_count(&wanted) == 0)
		return 0;

	hold->several |= cpuset_count(&target.running) > 1 ||
			 now_nsec(CLOCK_MONOTONIC) < worker->ledger.last_company + COMPANY_NSEC;
	if (hold->several)
		wanted = with_neighbours(worker, &wanted);
	cpuset_add(&wanted, (unsigned)sched_getcpu());
	int r = holders_seize(worker->holders, &wanted, &target.running, hold->timeout_nsec);

	/* What was not to be had is not tried again in this hold. */
	cpuset_subtract(&target.running, holders_held(worker->holders));
	cpuset_subtract(&hold->among, &target.running);
	return r;
}

/* A lone task's CPU makes the best timer. Among several, the worker's waking would be an unordered stop. */
static void choose_home(struct worker *worker, bool aside)
{
	/* Only on a held CPU is it sure that no task of higher priority would starve the worker. */
	struct cpuset spare = *holders_held(worker->holders), busy = busy_cpus(worker, &spare);

	cpuset_intersect(&spare, &worker->covered);
	cpuset_subtract(&spare, &busy);
	if (aside && cpuset_count(&spare) > 0)
		holders_move_in(worker->holders, &spare);
	else if (cpuset_count(&busy) > 0)
		holders_move_in(worker->holders, &busy);
}

/* One CPU of each sink, taking turns. */
static struct cpuset one_for_each_sink(struct worker *worker, struct cpuset cpus)
{
	struct cpuset chosen = {0};

	while (cpuset_count(&cpus) > 0) {
		struct cpuset one = {0};
		unsigned cpu = cpuset_next(&cpus, worker->reader.last_cpu + 1);

		worker->reader.last_cpu = cpu < CPUS_MAX ? cpu : cpuset_next(&cpus, 0);
		cpuset_add(&one, worker->reader.last_cpu);
		cpuset_unite(&chosen, &one);
		cpuset_subtract(&cpus, &one);
		one = with_neighbours(worker, &one);
		cpuset_subtract(&cpus, &one);
	}
	return chosen;
}

/* Leaves CPUs to the reader. Tasks will escape to them, but cannot race if that is one for each sink. */
static void make_way(struct worker *worker, bool sparingly)
{
	struct cpuset spare = *holders_held(worker->holders), busy = busy_cpus(worker, &spare);

	choose_home(worker, false);
	cpuset_subtract(&spare, &busy);
	cpuset_remove(&spare, (unsigned)sched_getcpu());
	if (sparingly)
		spare = one_for_each_sink(worker, spare);
	holders_let_go(worker->holders, &spare);
}

static bool has_escaped(const struct worker *worker, const struct hold *hold)
{
	struct cpuset escaped = worker->ledger.target.running;

	cpuset_subtract(&escaped, holders_held(worker->holders));
	return cpuset_overlaps(&escaped, &hold->among);
}

/* Gives the reader time until it has caught up, or the scheduler has moved a task to a free CPU. */
static int watch(struct worker *worker, const struct hold *hold, uint64_t deadline)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC), settled = MAX(now, hold->tight_until) + SETTLED_NSEC;
	bool made_way = false;
	int r = 0;

	while (r >= 0 && now < deadline && gapless_reader_lags(worker) && !has_escaped(worker, hold)) {
		if (now >= (made_way ? settled : hold->tight_until)) {
			make_way(worker, hold->several && !made_way);
			made_way = true;
		}
		r = output_report(&worker->output, CAPTURE_WROTE);
		holders_pause();
		if (r >= 0)
			r = collect(worker);
		now = now_nsec(CLOCK_MONOTONIC);
	}
	return r;
}

/* A task runs while it is being caught, so a reader that makes no use of free CPUs gets them less often. */
static int recapture(struct worker *worker, struct hold *hold)
{
	uint64_t start = now_nsec(CLOCK_MONOTONIC);

	(void)seize(worker, hold, worker->ledger.target);
	int r = collect(worker);
	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	if (now > worker->reader.taken_at + STALLED_NSEC)
		hold->tight_until = MAX(now, hold->tight_until) + (now - start) * REST_DIVISOR;
	return r;
}

static int wait_for_reader(struct worker *worker, struct hold *hold)
{
	uint64_t start = now_nsec(CLOCK_MONOTONIC), waited = 0;
	int r = 0;

	if (start < worker->reader.next_hold)
		return 0;
	while (r >= 0 && waited < ROOM_WAIT_NSEC && gapless_reader_lags(worker)) {
		r = watch(worker, hold, start + ROOM_WAIT_NSEC);
		if (r >= 0)
			r = recapture(worker, hold);
		waited = now_nsec(CLOCK_MONOTONIC) - start;
	}
	worker->reader.waited += waited;
	worker->reader.next_hold = start + waited + waited / REST_DIVISOR;
	return r;
}

int gapless_drain(struct worker *worker, const struct cpuset *among, uint64_t timeout_nsec,
		  struct cpuset *ret_visited)
{
	struct hold hold = {.among = *among, .timeout_nsec = timeout_nsec};
	struct whereabouts target;

	/* Writing a chunk takes time, so not before the target is held. */
	int r = collect_peek(worker, &target);
	if (r < 0)
		return r;

	uint64_t start = now_nsec(CLOCK_MONOTONIC);
	cpuset_subtract(&worker->ledger.heard, &worker->covered);
	int arrived = seize(worker, &hold, target);
	int came = r = collect(worker);

	*ret_visited = *holders_held(worker->holders);
	cpuset_intersect(ret_visited, &worker->covered);
	forget_silent(worker, ret_visited);
	if (r >= 0 && arrived >= 0 && cpuset_count(ret_visited) > 0) {
		r = wait_for_reader(worker, &hold);
		choose_home(worker, hold.several);
	}
	(void)holders_release(worker->holders);

	/* Tasks that are held cannot show that they are still there. */
	if (hold.several)
		worker->ledger.last_company += now_nsec(CLOCK_MONOTONIC) - start;
	return r < 0 ? r : arrived < 0 ? arrived : came;
}
