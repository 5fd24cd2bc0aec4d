/* SPDX-License-Identifier: MIT */
/* The arbiter's rules, one story each. test-arbiter-property.c tries all the other orders. */
#include "testing.h"

#include "arbiter.h"
#include "clock.h"
#include "quota.h"
#include "text.h"

#define FOREVER USEC_INFINITY
#define SLICE 1000

enum {
	ALICE = 1000,
	BOB,
	CAROL
};

struct lease {
	struct claim claim;
	struct ticket *ticket;
};

static struct arbiter *arbiter;
static struct lease leases[TICKETS_MAX + 1], *const a = leases, *const b = a + 1, *const c = a + 2,
						    *const d = a + 3;
static struct lease *blocker;

static int submit_request(struct lease *lease, uint64_t now, uint64_t devices, struct ticket_request request)
{
	if (!arbiter)
		assert_ok(arbiter_new(&arbiter));
	lease->claim = (struct claim){.scope = SCOPE_CPUS, .devices = {{devices}}};
	request.lease = lease;
	request.claim = &lease->claim;
	request.duration_usec = request.duration_usec ?: FOREVER;
	request.contested_usec = 300;
	request.slice_usec = request.slice_usec ?: SLICE;
	return arbiter_submit(arbiter, &request, now, &lease->ticket, &blocker);
}

#define submit(lease, now, devices, who, rank, ...) \
	submit_request(lease, now, devices,         \
		       (struct ticket_request){.uid = who, .priority = PRIORITY_##rank, __VA_ARGS__})

static void release(struct lease *lease)
{
	lease->ticket = ticket_free(lease->ticket);
}

static const char *actions(uint64_t now)
{
	static const char *const names[] = {"grant", "yield", "time-out", "expire"};
	static char text[256];

	text[0] = '\0';
	for (struct action action; arbiter_next_action(arbiter, now, &action);)
		text_append(text, sizeof(text), "%s%s %c", *text ? ", " : "", names[action.kind],
			    (char)('a' + (action.lease - leases)));
	return text;
}

#define expect(now, text) assert_string_equal(actions(now), text)

static int teardown(void **state _unused_)
{
	FOREACH_ELEMENT(lease, leases)
		release(lease);
	arbiter = arbiter_free(arbiter);
	return 0;
}

TEST(busy_names_the_holder)
{
	assert_ok(submit(a, 0, 1, ALICE, NORMAL));
	assert_ok(submit(b, 0, 2, BOB, NORMAL));
	expect(0, "grant a, grant b");
	assert_int_equal(submit(c, 0, 2, CAROL, HIGH), -EBUSY);
	assert_ptr_equal(blocker, b);
}

TEST(only_a_higher_priority_overtakes)
{
	assert_ok(submit(a, 0, 1, ALICE, NORMAL));
	expect(0, "grant a");
	assert_ok(submit(b, 1, 1, BOB, NORMAL, .wait_usec = FOREVER));
	assert_ok(submit(c, 2, 1, BOB, NORMAL, .wait_usec = FOREVER));
	assert_ok(submit(d, 3, 1, BOB, HIGH, .wait_usec = FOREVER));
	assert_true(ticket_position(d->ticket) == 1 && ticket_position(b->ticket) == 2 &&
		    ticket_position(c->ticket) == 3);

	ticket_close(a->ticket);
	expect(4, "");
	assert_true(!ticket_is_blocked(d->ticket) && ticket_is_blocked(b->ticket));
	release(a);
	expect(5, "grant d");
	release(d);
	expect(6, "grant b");
}

TEST(small_requests_do_not_starve_a_large_one)
{
	assert_ok(submit(a, 0, 1, ALICE, NORMAL));
	expect(0, "grant a");
	assert_ok(submit(b, 0, 3, BOB, NORMAL, .wait_usec = 50));
	assert_int_equal(submit(c, 0, 2, CAROL, NORMAL), -EBUSY);
	assert_ok(submit(c, 0, 2, CAROL, NORMAL, .wait_usec = FOREVER));
	assert_int_equal(arbiter_next_wakeup(arbiter), 50);
	expect(49, "");
	expect(50, "time-out b, grant c");
}

TEST(an_admitted_request_is_not_overtaken)
{
	assert_ok(submit(a, 0, 1, ALICE, NORMAL));
	expect(0, "grant a");
	ticket_close(a->ticket);
	assert_ok(submit(b, 0, 1, BOB, NORMAL));
	assert_ok(submit(c, 0, 1, CAROL, HIGH, .wait_usec = FOREVER));
	release(a);
	expect(1000, "grant b");
}

TEST(another_users_wait_sets_a_deadline_that_renewing_cannot_move)
{
	assert_ok(submit(a, 0, 1, ALICE, NORMAL, .duration_usec = 1000));
	expect(0, "grant a");
	assert_ok(submit(b, 10, 1, ALICE, NORMAL, .wait_usec = FOREVER));
	assert_ok(submit(c, 20, 1, BOB, BACKGROUND, .wait_usec = FOREVER));
	assert_int_equal(ticket_deadline(a->ticket), 1000);

	assert_ok(submit(d, 100, 1, BOB, NORMAL, .wait_usec = FOREVER));
	ticket_renew(a->ticket, 200);
	assert_int_equal(ticket_deadline(a->ticket), 400);
	release(d);
	assert_int_equal(ticket_deadline(a->ticket), 1200);

	assert_ok(submit(d, 500, 1, BOB, NORMAL, .wait_usec = FOREVER));
	expect(800, "expire a");
	release(a);
	expect(850, "grant b");
	assert_int_equal(ticket_deadline(b->ticket), 1150);
}

TEST(queueing_behind_oneself_reserves_nothing_for_ever)
{
	assert_ok(submit(a, 0, 1, ALICE, NORMAL));
	expect(0, "grant a");
	assert_ok(submit(b, 0, 3, ALICE, NORMAL, .wait_usec = FOREVER));
	assert_ok(submit(c, 7, 2, BOB, NORMAL, .wait_usec = FOREVER));
	assert_int_equal(ticket_deadline(a->ticket), 307);
}

TEST(a_waiter_whose_time_is_up_costs_the_holder_nothing)
{
	assert_ok(submit(a, 0, 1, ALICE, NORMAL));
	expect(0, "grant a");
	assert_ok(submit(b, 0, 1, BOB, NORMAL, .wait_usec = 299));
	expect(5000, "time-out b");
}

TEST(background_yields_and_resumes)
{
	assert_ok(submit(a, 0, 1, ALICE, BACKGROUND, .wait_usec = 1, .duration_usec = 100));
	expect(0, "grant a");
	assert_int_equal(submit(b, 0, 1, BOB, BACKGROUND), -EBUSY);
	assert_ok(submit(b, 10, 1, BOB, NORMAL));
	expect(10, "yield a");
	ticket_yielded(a->ticket);
	expect(20, "grant b");
	assert_int_equal(ticket_deadline(b->ticket), FOREVER);
	release(b);
	expect(30, "grant a");

	assert_ok(submit(b, 40, 1, ALICE, NORMAL));
	expect(40, "yield a");
	ticket_yielded(a->ticket);
	expect(100, "grant b, expire a");
}

static void hand_over(struct lease *from, struct lease *to, uint64_t now)
{
	char yield[] = "yield ?", grant[] = "grant ?";

	yield[6] = (char)('a' + (from - leases));
	grant[6] = (char)('a' + (to - leases));
	expect(now, yield);
	ticket_yielded(from->ticket);
	expect(now, grant);
	ticket_ready(to->ticket, now);
}

TEST(endless_background_leases_go_round)
{
	for (struct lease *lease = a; lease <= c; lease++)
		assert_ok(submit(lease, 0, 1, ALICE, BACKGROUND, .wait_usec = FOREVER));
	expect(0, "grant a");
	ticket_ready(a->ticket, 5 * SLICE);
	assert_int_equal(arbiter_next_wakeup(arbiter), 6 * SLICE);
	expect(6 * SLICE - 1, "");
	hand_over(a, b, 6 * SLICE);
	hand_over(b, c, 7 * SLICE);
	hand_over(c, a, 8 * SLICE);

	release(b);
	release(c);
	expect(100 * SLICE, "");
	assert_int_equal(arbiter_next_wakeup(arbiter), FOREVER);
	assert_int_equal(submit(b, 100 * SLICE, 1, BOB, BACKGROUND), -EBUSY);
}

TEST(a_short_lease_runs_whole_and_cannot_starve_an_endless_one)
{
	assert_ok(submit(a, 0, 1, ALICE, BACKGROUND));
	expect(0, "grant a");
	ticket_ready(a->ticket, 0);
	assert_ok(submit(b, 1, 1, BOB, BACKGROUND, .duration_usec = 5 * SLICE, .planned_usec = 5 * SLICE));
	hand_over(a, b, 1);
	expect(5 * SLICE, "");
	expect(5 * SLICE + 1, "expire b");
	release(b);
	expect(6 * SLICE, "grant a");
	ticket_ready(a->ticket, 6 * SLICE);

	assert_int_equal(submit(b, 6 * SLICE, 1, BOB, BACKGROUND, .planned_usec = 1), -EBUSY);
	assert_ok(submit(b, 6 * SLICE, 1, BOB, BACKGROUND, .planned_usec = 1, .wait_usec = FOREVER));
	expect(7 * SLICE - 1, "");
	hand_over(a, b, 7 * SLICE);
}

TEST(renewing_does_not_lengthen_a_turn)
{
	assert_ok(submit(a, 0, 1, ALICE, BACKGROUND, .duration_usec = 2 * SLICE, .planned_usec = 2 * SLICE));
	assert_ok(submit(b, 0, 1, BOB, BACKGROUND, .wait_usec = FOREVER));
	expect(0, "grant a");
	ticket_ready(a->ticket, 0);
	ticket_renew(a->ticket, SLICE);
	ticket_ready(a->ticket, SLICE);
	hand_over(a, b, 2 * SLICE);
}

TEST(a_holder_that_never_becomes_ready_loses_its_turn)
{
	assert_ok(submit(a, 0, 1, ALICE, BACKGROUND));
	assert_ok(submit(b, 0, 1, BOB, BACKGROUND, .wait_usec = FOREVER));
	expect(0, "grant a");
	expect(TURN_OPENING_USEC - 1, "");
	hand_over(a, b, TURN_OPENING_USEC);
}

TEST(an_infinite_slice_yields_only_to_the_foreground)
{
	assert_ok(submit(a, 0, 1, ALICE, BACKGROUND, .slice_usec = FOREVER));
	expect(0, "grant a");
	ticket_ready(a->ticket, 0);
	assert_ok(submit(b, 0, 1, BOB, BACKGROUND, .wait_usec = FOREVER, .planned_usec = 1));
	expect(USEC_PER_HOUR, "");
	assert_ok(submit(c, USEC_PER_HOUR, 1, BOB, NORMAL));
	hand_over(a, c, USEC_PER_HOUR);
}

TEST(no_sink_lies_idle_for_a_background_lease_that_cannot_run)
{
	assert_ok(submit(a, 0, 2, ALICE, NORMAL));
	assert_ok(submit(b, 0, 3, BOB, BACKGROUND, .wait_usec = FOREVER));
	assert_ok(submit(c, 0, 1, CAROL, BACKGROUND));
	expect(0, "grant a, grant c");
	ticket_ready(c->ticket, 0);
	expect(9 * SLICE, "");
	release(a);
	hand_over(c, b, 9 * SLICE);
}

TEST(frequent_foreground_leases_favour_no_background_one)
{
	assert_ok(submit(a, 0, 1, ALICE, BACKGROUND));
	assert_ok(submit(b, 0, 1, BOB, BACKGROUND, .wait_usec = FOREVER));
	expect(0, "grant a");
	assert_ok(submit(c, 1, 1, CAROL, NORMAL));
	hand_over(a, c, 1);
	release(c);
	expect(2, "grant b");
}

TEST(the_queue_has_a_limit)
{
	for (unsigned i = 0; i < TICKETS_MAX; i++)
		assert_ok(submit(&leases[i], 0, 1, ALICE, NORMAL, .wait_usec = FOREVER));
	assert_int_equal(ticket_position(leases[TICKETS_MAX - 1].ticket), TICKETS_MAX);
	assert_int_equal(submit(&leases[TICKETS_MAX], 0, 2, BOB, NORMAL), -EDQUOT);
}

TEST(charges_are_per_uid_and_resource)
{
	struct charge first, second, other, refused = {0};
	struct quotas *quotas = NULL;

	assert_ok(quotas_new(&quotas));
	assert_ok(quotas_charge(quotas, ALICE, RESOURCE_MEMORY, 70, 100, &first));
	assert_int_equal(quotas_charge(quotas, ALICE, RESOURCE_MEMORY, 31, 100, &refused), -EDQUOT);
	assert_int_equal(quotas_charge(quotas, ALICE, RESOURCE_MEMORY, UINT64_MAX, UINT64_MAX, &refused),
			 -EDQUOT);
	assert_ok(quotas_charge(quotas, BOB, RESOURCE_MEMORY, 100, 100, &other));
	charge_shrink(&first, 0);
	assert_ok(quotas_charge(quotas, ALICE, RESOURCE_MEMORY, 100, 100, &second));
	assert_int_equal(quotas_usage(quotas, ALICE, RESOURCE_LEASES), 0);

	struct charge *const charges[] = {&second, &other, &refused, &first, &first};
	FOREACH_ELEMENT(charge, charges)
		charge_refund(*charge);
	assert_true(quotas_are_unused(quotas));
	quotas_free(quotas);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(busy_names_the_holder, teardown),
		cmocka_unit_test_teardown(only_a_higher_priority_overtakes, teardown),
		cmocka_unit_test_teardown(small_requests_do_not_starve_a_large_one, teardown),
		cmocka_unit_test_teardown(an_admitted_request_is_not_overtaken, teardown),
		cmocka_unit_test_teardown(another_users_wait_sets_a_deadline_that_renewing_cannot_move,
					  teardown),
		cmocka_unit_test_teardown(queueing_behind_oneself_reserves_nothing_for_ever, teardown),
		cmocka_unit_test_teardown(a_waiter_whose_time_is_up_costs_the_holder_nothing, teardown),
		cmocka_unit_test_teardown(background_yields_and_resumes, teardown),
		cmocka_unit_test_teardown(endless_background_leases_go_round, teardown),
		cmocka_unit_test_teardown(a_short_lease_runs_whole_and_cannot_starve_an_endless_one,
					  teardown),
		cmocka_unit_test_teardown(renewing_does_not_lengthen_a_turn, teardown),
		cmocka_unit_test_teardown(a_holder_that_never_becomes_ready_loses_its_turn, teardown),
		cmocka_unit_test_teardown(an_infinite_slice_yields_only_to_the_foreground, teardown),
		cmocka_unit_test_teardown(no_sink_lies_idle_for_a_background_lease_that_cannot_run, teardown),
		cmocka_unit_test_teardown(frequent_foreground_leases_favour_no_background_one, teardown),
		cmocka_unit_test_teardown(the_queue_has_a_limit, teardown),
		cmocka_unit_test_teardown(charges_are_per_uid_and_resource, teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
