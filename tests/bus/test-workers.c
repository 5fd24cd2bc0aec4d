/* SPDX-License-Identifier: MIT */
/* Workers that fail, and a broker or a bus that dies. */
#include "harness.h"

#include <signal.h>
#include <sys/wait.h>

TEST(a_faulty_worker_fails_only_its_own_lease)
{
	static const enum cue_kind faults[] = {
		CUE_CRASH,        CUE_EXIT,         CUE_BUSY,          CUE_SHORT_REPORT, CUE_UNKNOWN_REPORT,
		CUE_UNASKED_DONE, CUE_OFFSET_AHEAD, CUE_OFFSET_BEHIND, CUE_TORN_FRAME,   CUE_FORGED_END};

	world_start("split", "");
	struct client *alice = connect_as(ALICE), *neighbour = connect_as(ALICE);
	const char *other = acquire(neighbour, "cpus=2 start");

	FOREACH_ELEMENT(fault, faults) {
		const char *lease = acquire(alice, "cpus=0 start");
		struct stream *stream = open_stream(alice, lease, "");

		capture(alice, lease, 2, 1000);
		pid_t worker = cue_worker(alice, (struct cue){.kind = *fault});
		expect_stream(stream, "segment start 0-1 gap:capture-failed end:failed");
		assert_false(process_exists(worker));
		expect_ok(call(alice, lease, "Discard"));
	}
	expect_ok(call(neighbour, other, "Release"));
	expect_stream(open_stream(neighbour, other, ""), "segment start 0 stop end:released");
}

TEST(a_failure_to_open_is_the_calls_error)
{
	world_start("shared", "\"leases\": 1");
	struct client *alice = connect_as(ALICE);

	cue_opening(alice, CUE(CRASH));
	expect_error(try_acquire(alice, "detach"), "Failed", "killed by signal 9");
	cue_opening(alice, CUE(EXIT));
	expect_error(try_acquire(alice, ""), "Failed", "exited");
	cue_opening(alice, CUE(BUSY));
	expect_error(try_acquire(alice, ""), "Busy", "outside sinkd");

	const char *lease = acquire(alice, "wait-usec=infinity start");
	expect_property(lease, "State", "queued");
	cue_opening(alice, CUE(NOTHING));
	await_property(lease, "State", "running");
}

TEST(a_worker_that_hangs_is_killed)
{
	world_start("split", "");
	struct client *running = connect_as(ALICE), *opening = connect_as(ALICE);

	cue_opening(opening, CUE(HANG));
	struct pending *acquiring = begin(new_call(opening, MANAGER, "Acquire", "cpus=2"));
	const char *lease = acquire(running, "cpus=0 start");
	const char *next = acquire(connect_as(ALICE), "cpus=0 wait-usec=infinity");
	pid_t worker = cue_worker(running, CUE(HANG));

	struct pending *releasing = begin(new_call(running, lease, "Release", NULL));
	await_property(next, "State", "ready");
	assert_false(process_exists(worker));
	expect_ok(finish(releasing));
	expect_stream(open_stream(running, lease, ""), "segment start gap:capture-failed end:failed");
	expect_error(finish(acquiring), "Failed", "stopped answering");
}

TEST(a_worker_that_makes_progress_gets_more_time)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	cue_worker(alice, (struct cue){.kind = CUE_CRAWL, .count = 11});
	expect_ok(finish(begin(new_call(alice, lease, "Release", NULL))));
	expect_stream(open_stream(alice, lease, ""), "segment start 0 stop end:released");
}

TEST(the_sink_passes_on_only_once_the_worker_has_gone)
{
	world_start("shared", "");
	struct client *first = connect_as(ALICE), *second = connect_as(ALICE);
	const char *lease = acquire(first, "start");
	pid_t worker = cue_worker(first, CUE(PAUSE));

	begin(new_call(first, lease, "Release", NULL));
	expect_ok(call(first, lease, "GetDetails"));
	struct pending *pending = begin(new_call(second, MANAGER, "Acquire", ""));
	await(!streq(property(SINK("tmc_5fetr0"), "Waiters"), "[]"));
	cue_worker(first, CUE(NOTHING));
	expect_property(expect_ok(finish(pending)), "State", "ready");
	assert_false(process_exists(worker));
}

TEST(a_crash_during_stop_is_its_error)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	cue_worker(alice, CUE(PAUSE));
	struct pending *pending = begin(new_call(alice, lease, "Stop", NULL));
	expect_ok(call(alice, lease, "GetDetails"));
	cue_worker(alice, CUE(CRASH));
	expect_error(finish(pending), "WrongState", "killed by signal 9");
	expect_stream(open_stream(alice, lease, ""), "segment start gap:capture-failed end:failed");
}

TEST(a_failing_workers_last_chunk_is_kept)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	struct stream *stream = open_stream(alice, acquire(alice, "start"), "");

	cue_worker(alice, CUE(FAIL));
	expect_stream(stream, "segment start 0 gap:capture-failed end:failed");
}

TEST(a_crash_after_stop_loses_only_later_windows)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	expect_ok(call(alice, lease, "Stop"));
	cue_worker(alice, CUE(CRASH));
	expect_stream(open_stream(alice, lease, ""), "segment start 0 stop gap:cut-short end:failed");
	expect_detail(alice, lease, "completeness possible-gaps");
}

TEST(an_owner_may_leave_while_the_events_open)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);

	cue_opening(alice, CUE(PAUSE));
	begin(new_call(alice, MANAGER, "Acquire", "start"));
	pid_t worker = cue_worker(alice, CUE(PAUSE));
	disconnect(alice);
	cue_worker(alice, CUE(NOTHING));
	await(!process_exists(worker));
	acquire(connect_as(ALICE), "");
}

TEST(a_worker_with_nothing_left_to_trace_ends_the_lease)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	struct stream *stream = open_stream(alice, acquire(alice, "start"), "");

	cue_worker(alice, CUE(TARGET_GONE));
	expect_stream(stream, "segment start 0 stop end:target-exited");
}

TEST(a_killed_broker_leaves_no_worker_and_no_end)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	struct stream *stream = open_stream(alice, acquire(alice, "start"), "");
	pid_t worker = cue_worker(alice, CUE(WRITE, .count = 1, .size = 1000));

	stream_await_chunks(stream, 1);
	assert_ok(kill(world.broker, SIGKILL));
	broker_expect_exit(SIGKILL);
	expect_stream(stream, "segment start 0");
	await(!process_exists(worker));
}

TEST(readers_get_the_rest_when_the_bus_dies)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	struct stream *stream = open_stream(alice, acquire(alice, "start"), "");

	assert_ok(kill(world.bus, SIGKILL));
	expect_stream(stream, "segment start 0 stop gap:cut-short end:shutdown");
	broker_expect_exit(W_EXITCODE(EXIT_FAILURE, 0));
	assert_contains(broker_log(), "lost the system bus");
}

TEST(a_background_lease_that_yields_before_it_opens_still_times_out)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);

	cue_opening(alice, CUE(BUSY));
	const char *lease = acquire(alice, "priority=background wait-usec=2s");
	acquire(connect_as(ALICE), "");
	await_end(lease, "timed-out");
}

TEST(a_detached_lease_whose_caller_gave_up_is_discarded)
{
	world_start("shared", "");
	struct client *caller = connect_as(ALICE), *target = connect_as(ALICE);

	cue_opening(target, CUE(PAUSE));
	begin(new_call(caller, MANAGER, "Acquire", format("detach pid=%d", target->pid)));
	await(!streq(property(SINK("tmc_5fetr0"), "Waiters"), "[]"));
	const char *waiters = property(SINK("tmc_5fetr0"), "Waiters");
	const char *lease = format("%.*s", (int)strlen(waiters) - 2, waiters + 1);

	end_process(caller);
	expect_property(lease, "State", "queued"); /* by this reply, the broker has seen the caller go */
	await(try_cue_worker(target, CUE(NOTHING)) > 0);
	await_removal(lease);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(a_faulty_worker_fails_only_its_own_lease),
		BUS_TEST(a_failure_to_open_is_the_calls_error),
		BUS_TEST(a_worker_that_hangs_is_killed),
		BUS_TEST(a_worker_that_makes_progress_gets_more_time),
		BUS_TEST(the_sink_passes_on_only_once_the_worker_has_gone),
		BUS_TEST(a_crash_during_stop_is_its_error),
		BUS_TEST(a_failing_workers_last_chunk_is_kept),
		BUS_TEST(a_crash_after_stop_loses_only_later_windows),
		BUS_TEST(an_owner_may_leave_while_the_events_open),
		BUS_TEST(a_worker_with_nothing_left_to_trace_ends_the_lease),
		BUS_TEST(a_killed_broker_leaves_no_worker_and_no_end),
		BUS_TEST(readers_get_the_rest_when_the_bus_dies),
		BUS_TEST(a_background_lease_that_yields_before_it_opens_still_times_out),
		BUS_TEST(a_detached_lease_whose_caller_gave_up_is_discarded),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
