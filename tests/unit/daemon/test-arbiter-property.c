/* SPDX-License-Identifier: MIT */
/*
 * A million random operations against a model that shares no code with the arbiter: it has its own
 * notion of conflict, and works every answer out afresh. SINKD_TEST_SEED picks another run.
 */
#include "testing.h"

#include <inttypes.h>

#include "arbiter.h"
#include "clock.h"
#include "quota.h"

#define OPERATIONS 1000000
#define LEASES 96 /* so that the arbiter's sets span two words */
#define USERS 3
#define MEMORY_LIMIT 2000
#define NEVER USEC_INFINITY
#define TICK USEC_PER_SEC /* so that the random times lie on both sides of the arbiter's own limits */

enum phase {
	ABSENT,
	WAITING,
	HOLDING,
	YIELDING
};

struct lease {
	enum phase phase;
	bool closing, admitted, was_granted, has_waited, is_ready;
	unsigned devices, cpus, task; /* masks, and a number; cpus is 0 for a per-task session */
	uint64_t arrival, own_deadline, contested_at, turn_end;
	struct ticket_request request;
	struct claim claim;
	struct ticket *ticket;
	struct charge charge;
	uint64_t memory;
};

static struct lease leases[LEASES], *live[LEASES]; /* live is in order of arrival */
static size_t n_live;
static struct arbiter *arbiter;
static struct quotas *quotas;
static uint64_t seed = 1, random_state, now, step, n_actions[4], n_busy, n_over_quota, n_contested;
static uint64_t n_arrivals, n_turns_ended, n_turns_cut, n_slipped_past;

#define FOREACH_LIVE(name)                                                                             \
	for (struct lease **at_##name = live, *name; at_##name < live + n_live && (name = *at_##name); \
	     at_##name++)

#define check(condition)                                                                                 \
	do {                                                                                             \
		if (!(condition))                                                                        \
			fail_msg("seed %" PRIu64 ", operation %" PRIu64 ": %s", seed, step, #condition); \
	} while (0)

static unsigned below(size_t limit)
{
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (unsigned)((random_state >> 33) % limit);
}

static uint64_t some_time(void)
{
	return below(2) ? NEVER : (1 + below(200)) * TICK;
}

static bool clash(const struct lease *a, const struct lease *b)
{
	if (a == b)
		return false;
	return (a->devices & b->devices) || !a->cpus != !b->cpus ||
	       (a->cpus ? (a->cpus & b->cpus) != 0 : a->task == b->task);
}

static bool queues(const struct lease *lease)
{
	return lease->phase == WAITING && !lease->closing;
}

static bool holds(const struct lease *lease)
{
	return lease->phase == HOLDING || lease->phase == YIELDING;
}

static bool background(const struct lease *lease)
{
	return lease->request.priority == PRIORITY_BACKGROUND;
}

static bool waits_ahead(const struct lease *other, const struct lease *lease)
{
	int theirs = other->admitted ? 9 : (int)other->request.priority;
	int ours = lease->admitted ? 9 : (int)lease->request.priority;

	return queues(other) && (theirs > ours || (theirs == ours && other->arrival < lease->arrival));
}

static bool brief(const struct lease *lease)
{
	return lease->request.planned_usec != 0 && lease->request.planned_usec <= SHORT_LEASE_USEC;
}

static uint64_t turn_of(const struct lease *lease)
{
	bool outlasts_slice = brief(lease) && lease->request.planned_usec > lease->request.slice_usec;

	return outlasts_slice ? lease->request.planned_usec : lease->request.slice_usec;
}

static bool kept_out(const struct lease *lease)
{
	if (!queues(lease) || !background(lease) || lease->admitted)
		return false;
	FOREACH_LIVE(other)
		if (clash(lease, other) && !background(other) && !other->closing)
			return true;
	return false;
}

static bool first_in_line(const struct lease *lease)
{
	if (!queues(lease) || kept_out(lease))
		return false;
	FOREACH_LIVE(other)
		if (clash(lease, other) && waits_ahead(other, lease) && !kept_out(other))
			return false;
	return true;
}

static bool may_run(const struct lease *lease)
{
	FOREACH_LIVE(other)
		if (clash(lease, other) && holds(other))
			return false;
	return first_in_line(lease);
}

/* Whether the holder is leaving, or would leave for this background waiter. */
static bool would_leave(const struct lease *holder, const struct lease *waiter)
{
	if (holder->closing || holder->phase == YIELDING)
		return true;
	if (!background(holder) || holder->request.slice_usec == NEVER)
		return false;
	return now >= holder->turn_end || (brief(waiter) && !brief(holder) && !holder->has_waited);
}

static bool has_its_turn(const struct lease *lease)
{
	FOREACH_LIVE(other)
		if (clash(lease, other) && holds(other) && !would_leave(other, lease))
			return false;
	return first_in_line(lease);
}

static bool obstructs(const struct lease *other, const struct lease *lease)
{
	bool wants_free_sinks = lease->request.wait_usec == 0 && !lease->was_granted && !brief(lease);

	if (!clash(lease, other) || other->closing || (background(other) && !background(lease)))
		return false;
	if (holds(other))
		return wants_free_sinks || !would_leave(other, lease);
	return waits_ahead(other, lease) && !kept_out(other);
}

static bool obstructed(const struct lease *lease)
{
	FOREACH_LIVE(other)
		if (obstructs(other, lease))
			return true;
	return false;
}

static bool wanted_in_the_foreground(const struct lease *lease)
{
	FOREACH_LIVE(other)
		if (queues(other) && !background(other) && clash(lease, other))
			return true;
	return false;
}

static bool must_yield(const struct lease *lease)
{
	if (lease->phase != HOLDING || !background(lease))
		return false;
	FOREACH_LIVE(other)
		if (queues(other) && background(other) && clash(lease, other) && has_its_turn(other))
			return true;
	return wanted_in_the_foreground(lease);
}

/* Searches outward from the holder, through its own user's waiters, for one of another user. */
static bool delays_a_stranger(const struct lease *holder)
{
	const struct lease *found[LEASES] = {holder};
	bool seen[LEASES] = {0};

	for (size_t next = 0, n = 1; next < n; next++)
		FOREACH_LIVE(other) {
			if (seen[other - leases] || !queues(other) || background(other) ||
			    !clash(found[next], other) || (next > 0 && !waits_ahead(found[next], other)))
				continue;
			if (other->request.uid != holder->request.uid)
				return true;
			seen[other - leases] = true;
			found[n++] = other;
		}
	return false;
}

static void update_contests(void)
{
	FOREACH_LIVE(lease)
		if (lease->phase != HOLDING || background(lease) || !delays_a_stranger(lease))
			lease->contested_at = NEVER;
		else if (lease->contested_at == NEVER)
			lease->contested_at = now;
}

static void update_model(void)
{
	update_contests();
	FOREACH_LIVE(lease)
		if (queues(lease) && !lease->has_waited)
			lease->has_waited = !may_run(lease);
}

static uint64_t deadline(const struct lease *lease)
{
	return MIN(lease->own_deadline, add_saturating(lease->contested_at, lease->request.contested_usec));
}

static void invent(struct lease *lease)
{
	static const enum priority priorities[] = {PRIORITY_BACKGROUND, PRIORITY_NORMAL, PRIORITY_NORMAL,
						   PRIORITY_HIGH};
	bool wide = below(16) == 0 ? step >> 14 & 1 : !(step >> 14 & 1);

	*lease = (struct lease){
		.devices = below(5) == 0 ? 0 : 1U << below(6) | (below(3) == 0 ? 1U << below(6) : 0),
		.cpus = wide ? 1U << below(12) : 0,
		.task = 1 + below(12),
		.arrival = n_arrivals++,
		.contested_at = NEVER,
		.memory = below(200),
		.request = {.lease = lease, .claim = &lease->claim},
	};
	lease->request.uid = below(USERS);
	lease->request.priority = step >> 13 & 1 && below(4) > 0 ? PRIORITY_BACKGROUND : priorities[below(4)];
	lease->request.wait_usec = below(3) == 0 ? 0 : some_time();
	lease->request.duration_usec = some_time();
	lease->request.contested_usec = some_time();
	lease->request.slice_usec = below(8) == 0 ? NEVER : (1 + below(30)) * TICK;
	lease->request.planned_usec = below(2) ? 0 : (1 + below(90)) * TICK;
	lease->claim.scope = wide ? SCOPE_CPUS : SCOPE_THREAD;
	lease->claim.cpus.words[0] = lease->cpus;
	lease->claim.devices.words[0] = lease->devices;
	lease->claim.target.tid = wide ? 0 : (pid_t)lease->task;
}

static uint64_t memory_of(uid_t uid)
{
	uint64_t total = 0;

	FOREACH_LIVE(lease)
		total += lease->request.uid == uid ? lease->memory : 0;
	return total;
}

static struct lease *new_lease(void)
{
	struct lease *lease = leases;

	while (lease->phase != ABSENT)
		lease++;
	invent(lease);
	return lease;
}

static void submit(struct lease *lease)
{
	struct lease *blocker = NULL;

	lease->own_deadline = add_saturating(now, lease->request.wait_usec ?: NEVER);

	int r = quotas_charge(quotas, lease->request.uid, RESOURCE_MEMORY, lease->memory, MEMORY_LIMIT,
			      &lease->charge);
	check(r == (memory_of(lease->request.uid) + lease->memory > MEMORY_LIMIT ? -EDQUOT : 0));
	if (r < 0) {
		n_over_quota++;
		return;
	}

	r = arbiter_submit(arbiter, &lease->request, now, &lease->ticket, &blocker);
	check(r == (lease->request.wait_usec == 0 && obstructed(lease) ? -EBUSY : 0));
	if (r < 0) {
		check(obstructs(blocker, lease));
		charge_refund(&lease->charge);
		n_busy++;
		return;
	}
	lease->phase = WAITING;
	lease->admitted = lease->request.wait_usec == 0;
	live[n_live++] = lease;
}

static void release(size_t index)
{
	struct lease *lease = live[index];

	ticket_free(lease->ticket);
	charge_refund(&lease->charge);
	lease->phase = ABSENT;
	for (n_live--; index < n_live; index++)
		live[index] = live[index + 1];
}

static unsigned waiters_ahead(const struct lease *lease)
{
	unsigned count = 0;

	FOREACH_LIVE(other)
		count += waits_ahead(other, lease) && clash(lease, other);
	return count;
}

static void follow(const struct action *action)
{
	struct lease *lease = action->lease;

	check(lease->phase != ABSENT && !lease->closing);
	n_actions[action->kind]++;
	if (action->kind == ACTION_GRANT) {
		/* No conflicting holder, and nobody overtaken. */
		check(may_run(lease) && (!lease->was_granted || now < lease->own_deadline));
		n_slipped_past += waiters_ahead(lease) > 0;
		lease->phase = HOLDING;
		lease->is_ready = false;
		lease->turn_end = add_saturating(now, MAX(turn_of(lease), TURN_OPENING_USEC));
		if (!lease->was_granted)
			lease->own_deadline = add_saturating(now, lease->request.duration_usec);
		lease->was_granted = true;
	} else if (action->kind == ACTION_YIELD) {
		check(must_yield(lease));
		if (!wanted_in_the_foreground(lease))
			++*(now >= lease->turn_end ? &n_turns_ended : &n_turns_cut);
		lease->phase = YIELDING;
	} else {
		check(deadline(lease) <= now && lease->was_granted == (action->kind == ACTION_EXPIRE));
		n_contested += now < lease->own_deadline;
		lease->closing = true;
	}
}

/* Nothing is left undone, and every answer agrees with the model's. */
static void check_at_rest(void)
{
	uint64_t wakeup = NEVER;

	FOREACH_LIVE(lease) {
		FOREACH_LIVE(other)
			check(!(holds(lease) && holds(other) && clash(lease, other)));
		check(ticket_position(lease->ticket) == (queues(lease) ? 1 + waiters_ahead(lease) : 0));
		if (lease->closing)
			continue;
		check(!may_run(lease) && !must_yield(lease) && deadline(lease) > now);
		check(ticket_deadline(lease->ticket) == deadline(lease));
		check(ticket_is_blocked(lease->ticket) == (queues(lease) && obstructed(lease)));
		wakeup = MIN(wakeup, deadline(lease));
		if (lease->phase == HOLDING && background(lease) && lease->turn_end > now)
			wakeup = MIN(wakeup, lease->turn_end);
	}
	check(arbiter_next_wakeup(arbiter) == wakeup);
	for (uid_t uid = 0; uid < USERS; uid++)
		check(quotas_usage(quotas, uid, RESOURCE_MEMORY) == memory_of(uid));
}

static void run_actions(void)
{
	update_model();
	for (struct action action; arbiter_next_action(arbiter, now, &action); update_model())
		follow(&action);
}

static void finish_yielding(struct lease *lease)
{
	ticket_yielded(lease->ticket);
	lease->phase = WAITING;
	lease->admitted = false;
	lease->has_waited = true;
	lease->arrival = n_arrivals++;
}

static void become_ready(struct lease *lease)
{
	ticket_ready(lease->ticket, now);
	if (!lease->is_ready && now < lease->turn_end)
		lease->turn_end = add_saturating(now, turn_of(lease));
	lease->is_ready = true;
}

static void change_one(size_t index)
{
	struct lease *lease = live[index];
	unsigned choice = below(4);

	if (lease->phase == YIELDING && choice > 0) {
		finish_yielding(lease);
	} else if (lease->phase == HOLDING && !lease->closing && below(lease->is_ready ? 8 : 2) == 0) {
		become_ready(lease);
	} else if (lease->closing || choice == 0) {
		release(index);
	} else if (choice == 1) {
		ticket_close(lease->ticket);
		lease->closing = true;
	} else if (choice == 2) {
		ticket_renew(lease->ticket, now);
		if (lease->was_granted)
			lease->own_deadline = add_saturating(now, lease->request.duration_usec);
	} else {
		lease->memory /= 2;
		charge_shrink(&lease->charge, lease->memory);
	}
}

/* With no new requests, and holders that finish, everyone is served. */
static void drain(void)
{
	while (n_live > 0) {
		size_t index = 0;

		while (index < n_live && queues(live[index]))
			index++;
		check(index < n_live);
		release(index);
		run_actions();
	}
	check(quotas_are_unused(quotas));
}

static int set_up(_unused_ void **state)
{
	const char *chosen = getenv("SINKD_TEST_SEED");

	random_state = seed = chosen ? strtoull(chosen, NULL, 0) : seed;
	return arbiter_new(&arbiter) ?: quotas_new(&quotas);
}

static int tear_down(_unused_ void **state)
{
	while (n_live > 0)
		release(0);
	arbiter_free(arbiter);
	quotas_free(quotas);
	return 0;
}

TEST(a_million_operations)
{
	size_t most_live = 0;

	for (step = 0; step < OPERATIONS; step++) {
		size_t crowd = step % 50000 < 1000 ? LEASES : 10;

		if (below(8) == 0)
			now += below(30) * TICK;
		else if (n_live == 0 || (n_live < crowd && below(crowd == LEASES ? 8 : 2) > 0))
			submit(new_lease());
		else
			change_one(below(n_live));
		run_actions();
		check_at_rest();
		most_live = MAX(most_live, n_live);
		if (step % 10000 == 9999)
			drain();
	}

	/* The run proves something only if it met every outcome often. */
	FOREACH_ELEMENT(count, n_actions)
		check(*count > 1000);
	check(n_busy > 1000 && n_over_quota > 1000 && n_contested > 1000 && most_live > 64);
	check(n_turns_ended > 1000 && n_turns_cut > 1000 && n_slipped_past > 1000);
}

#define CROWDS 40
#define CROWD_TICKS 2000
#define ENDLESS_MAX 6
#define SHORT_MAX 3
#define SLICE (10 * TICK)
#define STEP_TICKS_MAX 3 /* that it takes to open, to yield or to close */

/* An endless background lease, or a short one, on some of four sinks. */
static void join_crowd(uint64_t planned_usec)
{
	struct lease *lease = new_lease();

	lease->claim.devices.words[0] = lease->devices = 1 + below(15);
	lease->claim.scope = SCOPE_THREAD;
	lease->claim.cpus.words[0] = lease->cpus = 0;
	lease->task = 1 + (unsigned)(lease - leases);
	lease->claim.target.tid = (pid_t)lease->task;
	lease->memory = 0;
	lease->request.priority = PRIORITY_BACKGROUND;
	lease->request.wait_usec = planned_usec > 0 && below(2) ? 0 : NEVER;
	lease->request.duration_usec = planned_usec ?: NEVER;
	lease->request.planned_usec = planned_usec;
	lease->request.slice_usec = SLICE;
	submit(lease);
	run_actions();
}

/* Each lease's worker does what it was told to, soon but not at once. */
static void run_workers(void)
{
	for (size_t i = n_live; i-- > 0;) {
		struct lease *lease = live[i];

		if (below(2) == 0 && now / TICK % STEP_TICKS_MAX != 0)
			continue;
		if (lease->closing)
			release(i);
		else if (lease->phase == YIELDING)
			finish_yielding(lease);
		else if (lease->phase == HOLDING)
			become_ready(lease);
		run_actions();
	}
}

/*
 * Nobody leaves of their own accord but the short leases, and new ones of those keep coming. Even so, each
 * lease waits for one turn of every other at most, and an endless one then has a whole slice. These two
 * checks use none of the model's rules.
 */
static void watch_crowd(size_t n_endless, size_t n_short)
{
	uint64_t longest_turn = (n_short > 0 ? SHORT_LEASE_USEC : SLICE) + 2 * STEP_TICKS_MAX * TICK;
	uint64_t longest_wait = (n_endless + n_short) * longest_turn;
	uint64_t waited[LEASES] = {0}, traced[LEASES] = {0};
	bool has_queued[LEASES] = {0};

	for (size_t i = 0; i < n_endless; i++)
		join_crowd(0);
	for (unsigned tick = 0; tick < CROWD_TICKS; tick++, step++) {
		if (n_live < n_endless + n_short)
			join_crowd((1 + below(SHORT_LEASE_USEC / TICK)) * TICK);
		FOREACH_LIVE(lease) {
			size_t i = (size_t)(lease - leases);
			bool traces = lease->phase == HOLDING && lease->is_ready;

			waited[i] = queues(lease) ? waited[i] + TICK : 0;
			check(waited[i] <= longest_wait);
			check(traces || traced[i] == 0 || traced[i] >= SLICE || brief(lease) ||
			      !has_queued[i]);
			traced[i] = traces ? traced[i] + TICK : 0;
			has_queued[i] |= queues(lease);
			check(!brief(lease) || lease->phase != YIELDING);
		}
		now += TICK;
		run_actions();
		run_workers();
		check_at_rest();
	}
	drain();
}

TEST(no_background_lease_starves)
{
	for (unsigned crowd = 0; crowd < CROWDS; crowd++)
		watch_crowd(2 + below(ENDLESS_MAX - 1), below(SHORT_MAX + 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_million_operations, set_up, tear_down),
		cmocka_unit_test_setup_teardown(no_background_lease_starves, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
