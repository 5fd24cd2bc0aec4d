/* SPDX-License-Identifier: MIT */
/* Conflicts, order, deadlines and yielding. */
#include "harness.h"

#define WAIT "wait-usec=infinity "

/* The deadline, in whole minutes from now. */
static uint64_t minutes_left(const char *lease)
{
	uint64_t deadline = number(property(lease, "Deadline"));

	return deadline == 0 ? 0
			     : (deadline - now_usec(CLOCK_REALTIME) + USEC_PER_MINUTE - USEC_PER_SEC) /
				       USEC_PER_MINUTE;
}

TEST(what_does_not_conflict_runs_at_once)
{
	world_start("clusters", "");
	struct client *first = connect_as(ALICE), *second = connect_as(ALICE), *third = connect_as(ALICE);

	acquire(first, "cpus=0-1 sinks=tmc_etf0");
	expect_error(try_acquire(third, "cpus=0"), "Busy", "tmc_etf0 is held by");
	expect_error(try_acquire(first, "cpus=2 sinks=tmc_etf1"), "Busy", "some of the same tasks");
	acquire(second, "cpus=2-3");
	expect_error(try_acquire(third, "cpus=2 sinks=tmc_etf1"), "Busy", "tmc_etf1 is held by");
}

TEST(per_task_and_cpu_wide_exclude_each_other)
{
	world_start("split", "");
	struct client *alice = connect_as(ALICE), *root = connect_as(ROOT);
	const char *lease = acquire(alice, "cpus=0");

	expect_error(try_acquire(root, "scope=cpus cpus=3"), "Busy", "per task and CPU-wide");
	const char *wide = acquire(root, WAIT "scope=cpus cpus=3");
	expect_ok(call(alice, lease, "Release"));
	await_property(wide, "State", "ready");
}

TEST(five_waiters_are_served_in_order)
{
	struct client *clients[6];
	const char *leases[ELEMENTSOF(clients)];

	world_start("shared", "\"leases\": 6, \"memory\": \"1G\"");
	for (unsigned i = 0; i < ELEMENTSOF(clients); i++) {
		clients[i] = connect_as(ALICE);
		leases[i] = acquire(clients[i], WAIT "start");
	}
	for (unsigned served = 0; served < ELEMENTSOF(clients); served++) {
		await_property(leases[served], "State", "running");
		for (unsigned i = served; i < ELEMENTSOF(clients); i++)
			assert_int_equal(number(property(leases[i], "Position")), i - served);
		expect_ok(call(clients[served], leases[served], "Release"));
		expect_stream(open_stream(clients[served], leases[served], ""),
			      "segment start 0 stop end:released");
	}
}

TEST(high_overtakes_the_queue_but_not_the_holder)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *root = connect_as(ROOT);
	const char *holder = acquire(alice, ""), *normal = acquire(alice, WAIT);
	const char *high = acquire(root, WAIT "priority=high");

	expect_property(holder, "State", "ready");
	expect_property(high, "Position", "1");
	expect_property(normal, "Position", "2");
	expect_ok(call(alice, holder, "Release"));
	await_property(high, "State", "ready");
	expect_property(normal, "Position", "1");
}

TEST(started_is_remembered_in_the_queue)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *holder = acquire(alice, ""), *waiter = acquire(alice, WAIT);

	expect_ok(call(alice, waiter, "Start"));
	expect_property(waiter, "State", "queued");
	expect_property(waiter, "Started", "true");
	expect_ok(call(alice, holder, "Release"));
	await_property(waiter, "State", "running");
}

TEST(waiters_leave_by_time_by_choice_or_with_their_target)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *target = connect_as(ALICE);

	acquire(alice, "");
	const char *brief = acquire(alice, "wait-usec=200ms");
	await_end(brief, "timed-out");
	expect_detail(alice, brief, "error io.sinkd1.Error.Busy");

	const char *first = acquire(alice, WAIT),
		   *second = acquire(alice, format(WAIT "pid=%d", target->pid));
	expect_ok(call(alice, first, "Release"));
	expect_property(second, "Position", "1");
	end_process(target);
	await_end(second, "target-exited");
}

TEST(a_duration_ends_the_lease_after_a_drain)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start duration-usec=2s");

	expect_stream(open_stream(alice, lease, ""), "segment start 0 stop end:expired");
}

TEST(renewing_never_passes_a_waiters_claim)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach");
	uint64_t first = number(property(lease, "Deadline"));

	assert_int_equal(minutes_left(lease), 60);
	expect_ok(call(alice, lease, "Renew"));
	assert_true(number(property(lease, "Deadline")) > first);
	acquire(alice, WAIT);
	assert_int_equal(minutes_left(lease), 60);

	struct client *bob = connect_as(BOB);
	acquire(bob, WAIT "priority=background");
	assert_int_equal(minutes_left(lease), 60);
	const char *waiter = acquire(bob, WAIT), *claimed = property(lease, "Deadline");
	assert_int_equal(minutes_left(lease), 5);
	expect_ok(call(alice, lease, "Renew"));
	expect_property(lease, "Deadline", claimed);
	expect_ok(call(bob, waiter, "Release"));
	assert_int_equal(minutes_left(lease), 60);
}

TEST(a_holder_makes_way_for_another_user)
{
	world_start("shared", "\"contested-time\": \"100ms\"");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB);
	struct stream *stream = open_stream(alice, acquire(alice, "start"), "");

	await_property(acquire(bob, WAIT), "State", "ready");
	expect_stream(stream, "segment start 0 stop gap:cut-short end:expired");
}

TEST(background_yields_and_resumes_with_a_gap)
{
	world_start("shared", "");
	struct client *recorder = connect_as(ALICE), *alice = connect_as(ALICE);
	const char *background = acquire(recorder, "priority=background start");
	struct stream *stream = open_stream(recorder, background, "");
	pid_t worker = cue_worker(recorder, CUE(NOTHING));

	expect_error(try_acquire(alice, "priority=background"), "Busy", "");
	const char *lease = acquire(alice, "start");
	assert_false(process_exists(worker));
	expect_property(background, "State", "queued");
	expect_ok(call(alice, lease, "Release"));
	expect_stream(open_stream(alice, lease, ""), "segment start 0 stop end:released");

	await_property(background, "State", "running");
	expect_ok(call(recorder, background, "Release"));
	expect_stream(stream, "segment start 0 stop gap:yielded segment start 0 stop end:released");
}

TEST(background_yields_while_it_is_still_opening)
{
	world_start("shared", "");
	struct client *recorder = connect_as(ALICE), *alice = connect_as(ALICE);

	cue_opening(recorder, CUE(PAUSE));
	struct pending *opening = begin(new_call(recorder, MANAGER, "Acquire", "priority=background start"));
	cue_worker(recorder, CUE(PAUSE));
	cue_opening(recorder, CUE(NOTHING));
	struct pending *pending = begin(new_call(alice, MANAGER, "Acquire", ""));
	await(strchr(property(SINK("tmc_5fetr0"), "Waiters"), ' '));
	cue_worker(recorder, CUE(NOTHING));

	const char *lease = expect_ok(finish(pending)), *background = expect_ok(finish(opening));
	expect_ok(call(alice, lease, "Release"));
	await_property(background, "State", "running");
	expect_ok(call(recorder, background, "Release"));
	expect_stream(open_stream(recorder, background, ""), "segment segment start 0 stop end:released");
}

TEST(an_exec_that_passes_while_the_lease_has_yielded_is_not_waited_for)
{
	world_start("shared", "");
	struct client *held = connect_as(ALICE), *alice = connect_as(ALICE);
	const char *background = acquire(held, "priority=background on-exec"), *lease = acquire(alice, "");
	struct stream *stream = open_stream(held, background, "");

	expect_ok(call(held, background, "Start"));
	make_exec(held);
	expect_ok(call(alice, lease, "Release"));
	await_property(background, "State", "running");
	assert_int_equal(ask_worker(held, CUE(NOTHING)).state, STAND_IN_TRACING);
	expect_ok(call(held, background, "Release"));
	expect_stream(stream, "segment gap:yielded segment start 0 stop end:released");
}

TEST(an_exec_that_is_still_to_come_is_waited_for_after_a_yield)
{
	world_start("shared", "");
	struct client *held = connect_as(ALICE), *alice = connect_as(ALICE);
	const char *background = acquire(held, "priority=background on-exec start");

	expect_ok(call(alice, acquire(alice, ""), "Release"));
	await_property(background, "State", "running");
	assert_int_equal(ask_worker(held, CUE(NOTHING)).state, STAND_IN_ARMED);
	expect_detail(held, background, "completeness complete");
}

TEST(a_lease_that_yields_before_it_has_traced_keeps_its_time_out)
{
	world_start("shared", "");
	struct client *idle = connect_as(ALICE), *busy = connect_as(ALICE), *alice = connect_as(ALICE);
	const char *unstarted = acquire(idle, "priority=background wait-usec=2s");
	const char *lease = acquire(alice, "");

	await_end(unstarted, "timed-out");
	expect_ok(call(alice, lease, "Release"));

	const char *traced = acquire(busy, "priority=background wait-usec=2s start");
	acquire(alice, "");
	expect_property(traced, "State", "queued");
	expect_property(traced, "Deadline", "0");
}

TEST(a_refusal_says_what_queueing_would_do_to_the_holder)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB);

	acquire(alice, "detach");
	expect_error(try_acquire(bob, ""), "Busy", "use --wait, which leaves the holder at most 5 min");
	assert_null(strstr(describe(try_acquire(bob, "priority=background")), "leaves the holder"));
	assert_null(strstr(describe(try_acquire(alice, "")), "leaves the holder"));
}

TEST(a_sysfs_user_is_named_and_waited_for)
{
	const char *enable = "bus/coresight/devices/tmc_etr0/enable_sink";

	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	scratch_write(&world.dir, enable, "1\n");
	expect_property(SINK("tmc_5fetr0"), "State", "foreign");
	expect_error(try_acquire(alice, ""), "Busy", "a sysfs user outside sinkd holds tmc_etr0");
	await_end(acquire(alice, "wait-usec=1s"), "timed-out");

	const char *lease = acquire(alice, WAIT);
	expect_property(lease, "State", "queued");
	scratch_write(&world.dir, enable, "0\n");
	await_property(lease, "State", "ready");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(what_does_not_conflict_runs_at_once),
		BUS_TEST(per_task_and_cpu_wide_exclude_each_other),
		BUS_TEST(five_waiters_are_served_in_order),
		BUS_TEST(high_overtakes_the_queue_but_not_the_holder),
		BUS_TEST(started_is_remembered_in_the_queue),
		BUS_TEST(waiters_leave_by_time_by_choice_or_with_their_target),
		BUS_TEST(a_duration_ends_the_lease_after_a_drain),
		BUS_TEST(renewing_never_passes_a_waiters_claim),
		BUS_TEST(a_holder_makes_way_for_another_user),
		BUS_TEST(background_yields_and_resumes_with_a_gap),
		BUS_TEST(background_yields_while_it_is_still_opening),
		BUS_TEST(an_exec_that_passes_while_the_lease_has_yielded_is_not_waited_for),
		BUS_TEST(an_exec_that_is_still_to_come_is_waited_for_after_a_yield),
		BUS_TEST(a_lease_that_yields_before_it_has_traced_keeps_its_time_out),
		BUS_TEST(a_refusal_says_what_queueing_would_do_to_the_holder),
		BUS_TEST(a_sysfs_user_is_named_and_waited_for),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
