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

enum phase {
	ABSENT,
	WAITING,
	HOLDING,
	YIELDING
};

struct lease {
	enum phase phase;
	bool closing, admitted, was_granted;
	unsigned devices, cpus, task; /* masks, and a number; cpus is 0 for a per-task session */
	uint64_t arrival, own_deadline, contested_at;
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
	return below(2) ? NEVER : 1 + below(200);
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

static bool may_run(const struct lease *lease)
{
	FOREACH_LIVE(other)
		if (clash(lease, other) && (holds(other) || waits_ahead(other, lease)))
			return false;
	return queues(lease);
}

static bool obstructs(const struct lease *other, const struct lease *lease)
{
	return clash(lease, other) && !other->closing && (background(lease) || !background(other)) &&
	       (holds(other) || waits_ahead(other, lease));
}

static bool obstructed(const struct lease *lease)
{
	FOREACH_LIVE(other)
		if (obstructs(other, lease))
			return true;
	return false;
}

static bool must_yield(const struct lease *lease)
{
	if (lease->phase != HOLDING || !background(lease))
		return false;
	FOREACH_LIVE(other)
		if (queues(other) && !background(other) && clash(lease, other))
			return true;
	return false;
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
		.arrival = step,
		.contested_at = NEVER,
		.memory = below(200),
		.request = {.lease = lease, .claim = &lease->claim},
	};
	lease->request.uid = below(USERS);
	lease->request.priority = priorities[below(4)];
	lease->request.wait_usec = below(3) == 0 ? 0 : some_time();
	lease->request.duration_usec = some_time();
	lease->request.contested_usec = some_time();
	lease->own_deadline = add_saturating(now, lease->request.wait_usec ?: NEVER);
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

static void submit(void)
{
	struct lease *lease = leases, *blocker = NULL;

	while (lease->phase != ABSENT)
		lease++;
	invent(lease);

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

static void follow(const struct action *action)
{
	struct lease *lease = action->lease;

	check(lease->phase != ABSENT && !lease->closing);
	n_actions[action->kind]++;
	if (action->kind == ACTION_GRANT) {
		/* No conflicting holder, and nobody overtaken. */
		check(may_run(lease) && (!lease->was_granted || now < lease->own_deadline));
		lease->phase = HOLDING;
		if (!lease->was_granted)
			lease->own_deadline = add_saturating(now, lease->request.duration_usec);
		lease->was_granted = true;
	} else if (action->kind == ACTION_YIELD) {
		check(must_yield(lease));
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
		unsigned position = queues(lease);

		FOREACH_LIVE(other) {
			position += queues(lease) && waits_ahead(other, lease) && clash(lease, other);
			check(!(holds(lease) && holds(other) && clash(lease, other)));
		}
		check(ticket_position(lease->ticket) == position);
		if (lease->closing)
			continue;
		check(!may_run(lease) && !must_yield(lease) && deadline(lease) > now);
		check(ticket_deadline(lease->ticket) == deadline(lease));
		check(ticket_is_blocked(lease->ticket) == (queues(lease) && obstructed(lease)));
		wakeup = MIN(wakeup, deadline(lease));
	}
	check(arbiter_next_wakeup(arbiter) == wakeup);
	for (uid_t uid = 0; uid < USERS; uid++)
		check(quotas_usage(quotas, uid, RESOURCE_MEMORY) == memory_of(uid));
}

static void run_actions(void)
{
	update_contests();
	for (struct action action; arbiter_next_action(arbiter, now, &action); update_contests())
		follow(&action);
}

static void change_one(size_t index)
{
	struct lease *lease = live[index];
	unsigned choice = below(4);

	if (lease->phase == YIELDING && choice > 0) {
		ticket_yielded(lease->ticket);
		lease->phase = WAITING;
		lease->admitted = false;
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

TEST(a_million_operations)
{
	const char *chosen = getenv("SINKD_TEST_SEED");
	size_t most_live = 0;

	random_state = seed = chosen ? strtoull(chosen, NULL, 0) : seed;
	assert_ok(arbiter_new(&arbiter));
	assert_ok(quotas_new(&quotas));

	for (step = 0; step < OPERATIONS; step++) {
		size_t crowd = step % 50000 < 1000 ? LEASES : 10;

		if (below(8) == 0)
			now += below(30);
		else if (n_live == 0 || (n_live < crowd && below(crowd == LEASES ? 8 : 2) > 0))
			submit();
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
	arbiter_free(arbiter);
	quotas_free(quotas);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_million_operations),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
