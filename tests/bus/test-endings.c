/* SPDX-License-Identifier: MIT */
/* Every way in which a lease ends, and whether its stream owns up to what is missing. */
#include "harness.h"

#include <signal.h>

#define WHOLE "segment start 0 stop end:"
#define CUT "segment start 0 stop gap:cut-short end:"

TEST(an_end_that_was_asked_for_is_no_gap)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *target = connect_as(ALICE);

	const char *lease = acquire(alice, "start");
	expect_ok(call(alice, lease, "Release"));
	expect_stream(open_stream(alice, lease, ""), WHOLE "released");

	lease = acquire(alice, "start detach duration-usec=100ms");
	expect_stream(open_stream(alice, lease, ""), WHOLE "expired");
	expect_detail(alice, lease, "message it ran for its duration of 100 ms");

	lease = acquire(alice, "start max-bytes=1K");
	capture(alice, lease, 1, 1024);
	expect_stream(open_stream(alice, lease, ""), "segment start 0-1 stop end:budget");

	lease = acquire(alice, format("start pid=%d", target->pid));
	end_process(target);
	expect_stream(open_stream(alice, lease, ""), WHOLE "target-exited");
}

TEST(an_end_that_was_not_asked_for_is_a_gap_that_says_why)
{
	world_start("shared", "\"contested-time\": \"100ms\", \"detached-time\": \"100ms\"");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB), *owner = connect_as(ALICE);

	const char *lease = acquire(alice, "start detach");
	expect_stream(open_stream(alice, lease, ""), CUT "expired");
	expect_detail(alice, lease, "message it was not renewed within 100 ms");
	expect_detail(alice, lease, "completeness gaps");

	lease = acquire(alice, "start duration-usec=1h");
	const char *waiter = acquire(bob, "wait-usec=infinity");
	expect_stream(open_stream(alice, lease, ""), CUT "expired");
	expect_detail(alice, lease, "message another user had waited for its sink for 100 ms");
	expect_ok(call(bob, waiter, "Release"));

	lease = acquire(alice, "start");
	expect_ok(call(connect_as(ROOT), lease, "Revoke"));
	expect_stream(open_stream(alice, lease, ""), CUT "revoked");

	struct stream *stream = open_stream(alice, acquire(owner, format("start pid=%d", alice->pid)), "");
	end_process(owner);
	expect_stream(stream, CUT "owner-exited");

	stream = open_stream(alice, acquire(alice, "start"), "");
	assert_ok(kill(world.broker, SIGTERM));
	expect_stream(stream, CUT "shutdown");
	broker_expect_exit(0);
}

TEST(a_lease_that_ends_without_trace_is_not_complete)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "");

	expect_ok(call(alice, lease, "Release"));
	expect_detail(alice, lease, "completeness gaps");
	assert_contains(broker_log(), "with 0 B, gaps");
}

TEST(a_program_that_traces_itself_may_simply_exit)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *program = connect_as(ALICE);
	struct stream *stream = open_stream(alice, acquire(program, "start"), "");

	end_process(program);
	assert_contains(stream_finish(stream), WHOLE);
}

TEST(a_sharer_did_not_ask_for_the_owners_release)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *sharer = connect_as(ALICE);
	const char *lease = acquire(alice, "start");
	struct stream *own = open_stream(alice, lease, "");
	struct stream *shared = open_stream(sharer, acquire(sharer, format("share pid=%d", alice->pid)), "");

	expect_ok(call(alice, lease, "Release"));
	expect_stream(own, WHOLE "released");
	expect_stream(shared, "segment 0 stop gap:cut-short end:released");
}

static struct stream *outlive_the_target(struct client *alice, struct client *target, const char *options)
{
	struct stream *stream =
		open_stream(alice, acquire(alice, format("start pid=%d %s", target->pid, options)), "");

	cue_worker(target, CUE(CHILDREN));
	end_process(target);
	return stream;
}

TEST(children_that_live_on_are_a_gap)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);

	expect_stream(outlive_the_target(alice, connect_as(ALICE), ""),
		      "segment start 0 stop gap:children-alive end:target-exited");
	expect_stream(outlive_the_target(alice, connect_as(ALICE), "inherit=false"), WHOLE "target-exited");
}

TEST(a_release_just_after_the_targets_exit_excuses_the_children)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *target = connect_as(ALICE);
	const char *lease = acquire(alice, format("start pid=%d", target->pid));

	cue_worker(target, CUE(CHILDREN));
	cue_worker(target, CUE(PAUSE));
	end_process(target);
	await(strstr(describe(call(alice, lease, "Renew")), "WrongState"));
	begin(new_call(alice, lease, "Release", NULL));
	expect_ok(call(alice, lease, "GetDetails"));
	cue_worker(target, CUE(NOTHING));
	expect_stream(open_stream(alice, lease, ""), WHOLE "target-exited");
}

TEST(children_can_be_waited_for)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *target = connect_as(ALICE);
	struct stream *stream = outlive_the_target(alice, target, "wait-children");

	cue_worker(target, CUE(WRITE, .count = 2, .size = 100));
	stream_await_chunks(stream, 2);
	cue_worker(target, CUE(TARGET_GONE));
	expect_stream(stream, "segment start 0-2 stop end:target-exited");

	/* A later worker could not start without the target. */
	stream = outlive_the_target(alice, connect_as(ALICE), "wait-children priority=background");
	acquire(alice, "");
	expect_stream(stream, "segment start 0 stop gap:yielded end:target-exited");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(an_end_that_was_asked_for_is_no_gap),
		BUS_TEST(an_end_that_was_not_asked_for_is_a_gap_that_says_why),
		BUS_TEST(a_lease_that_ends_without_trace_is_not_complete),
		BUS_TEST(a_program_that_traces_itself_may_simply_exit),
		BUS_TEST(a_sharer_did_not_ask_for_the_owners_release),
		BUS_TEST(children_that_live_on_are_a_gap),
		BUS_TEST(a_release_just_after_the_targets_exit_excuses_the_children),
		BUS_TEST(children_can_be_waited_for),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
