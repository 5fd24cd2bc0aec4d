/* SPDX-License-Identifier: MIT */
/* Who may call what, without polkit. */
#include "harness.h"

#include <ctype.h>

static void expect_denied(struct client *client, const char *lease, const char *methods)
{
	for (char *rest = keep(strdup(methods)), *method; (method = strsep(&rest, " "));) {
		bool has_options = streq(method, "OpenStream") || streq(method, "Snapshot");
		bool reads = has_options || streq(method, "Leave") || streq(method, "GetDetails");
		/* A user of sinkctl never typed the method's name, so the message has a plain verb. */
		const char *verb = reads ? "reading" : format("%c%.3s", tolower(*method), method + 1);

		expect_error(call_with(client, lease, method, has_options ? "" : NULL), "AccessDenied", verb);
	}
}

TEST(the_group_traces_only_its_own_user_space)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *hidden = connect_as(ALICE);

	expect_error(try_acquire(alice, "kernel"), "AccessDenied", "io.sinkd1.trace-system");
	expect_error(try_acquire(alice, "scope=cpus"), "AccessDenied", "CPU-wide");
	expect_error(try_acquire(alice, "priority=high"), "AccessDenied", "io.sinkd1.manage");
	make_undumpable(hidden);
	expect_error(try_acquire(alice, format("pidfd=%d", hidden->pidfd)), "AccessDenied", "not dumpable");
	assert_contains(broker_log(), "Refused Acquire");
	acquire(alice, "drain=gapless");
}

TEST(an_outsider_is_told_the_fix)
{
	world_start("shared", "");
	struct client *carol = connect_as(CAROL);

	expect_error(try_acquire(carol, ""), "AccessDenied", "usermod -aG");
	expect_error(call_with(carol, MANAGER, "Check", ""), "AccessDenied", "usermod -aG");
}

TEST(a_pidfd_proves_no_authority)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB);

	expect_error(try_acquire(bob, format("pidfd=%d", alice->pidfd)), "AccessDenied", "another user");
	expect_error(try_acquire(bob, format("pid=%d scope=thread", alice->pid)), "AccessDenied",
		     "another user");
	acquire(connect_as(ROOT), format("pid=%d kernel priority=high", alice->pid));
}

TEST(a_stranger_sees_the_holder_and_nothing_more)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB);
	const char *lease = acquire(alice, "detach start name=mine");

	expect_denied(bob, lease,
		      "Start Stop Renew Release Discard Revoke OpenStream Snapshot Leave GetDetails");
	expect_property(lease, "State", "running");
	expect_error(try_acquire(bob, "name=mine"), "Busy", "tmc_etr0 is held by daemon");
}

TEST(only_the_owning_connection_controls_an_attached_lease)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *again = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	expect_denied(again, lease, "Start Stop Renew Revoke");
	struct stream *stream = open_stream(again, lease, "");
	expect_ok(call(again, lease, "Release"));
	expect_stream(stream, "segment start 0 stop end:released");
}

TEST(an_admin_reads_and_revokes)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *root = connect_as(ROOT);
	const char *lease = acquire(alice, "start");

	expect_denied(root, lease, "Stop Release");
	expect_stream(snapshot(root, lease), "segment start 0 end:");
	expect_ok(call(root, lease, "Revoke"));
	expect_stream(open_stream(alice, lease, ""), "segment start 0-1 stop gap:cut-short end:revoked");
	expect_detail(alice, lease, "message revoked by root");
	assert_true(process_exists(alice->pid));
}

TEST(a_lease_ends_with_its_connection)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");
	struct stream *stream = open_stream(alice, lease, "");
	pid_t worker = cue_worker(alice, CUE(NOTHING));

	disconnect(alice);
	expect_stream(stream, "segment start 0 stop gap:cut-short end:owner-exited");
	await_removal(lease);
	assert_false(process_exists(worker));
	expect_property(SINK("tmc_5fetr0"), "State", "free");
}

TEST(a_connection_that_outlives_its_process_is_nobody)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *target = connect_as(ALICE);
	const char *options = format("pidfd=%d", target->pidfd), *lease = acquire(alice, options);

	end_process(alice);
	await_removal(lease);
	expect_error(try_acquire(alice, options), "AccessDenied", "connect anew");
}

TEST(a_detached_lease_belongs_to_the_uid)
{
	world_start("shared", "");
	struct client *first = connect_as(ALICE), *later = connect_as(ALICE);
	const char *lease = acquire(first, format("detach pidfd=%d", later->pidfd));

	disconnect(first);
	end_process(first);
	expect_ok(call(later, lease, "Start"));
	expect_ok(call(later, lease, "Renew"));
	expect_ok(call(later, lease, "Release"));
	expect_stream(open_stream(later, lease, ""), "segment start 0 stop end:released");
}

TEST(a_target_that_exits_keeps_its_last_chunk)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *target = connect_as(ALICE);
	const char *lease = acquire(alice, format("start pidfd=%d", target->pidfd));

	end_process(target);
	await_end(lease, "target-exited");
	expect_stream(open_stream(alice, lease, ""), "segment start 0 stop end:target-exited");
}

TEST(nothing_is_delivered_once_the_target_turns_undumpable)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");
	struct stream *stream = open_stream(alice, lease, "");

	capture(alice, lease, 2, 1000);
	make_undumpable(alice);
	cue_worker(alice, CUE(WRITE, .count = 1, .size = 1000));
	expect_stream(stream, "segment start 0-1 gap:withheld end:access-lost");
	expect_detail(alice, lease, "error org.freedesktop.DBus.Error.AccessDenied");
}

TEST(the_final_drain_is_checked_too)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	make_undumpable(alice);
	expect_ok(call(alice, lease, "Release"));
	expect_stream(open_stream(alice, lease, ""), "segment start gap:withheld end:access-lost");
}

TEST(and_so_is_the_drain_of_a_stop)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	make_undumpable(alice);
	expect_error(call(alice, lease, "Stop"), "WrongState", "access-lost");
	expect_stream(open_stream(alice, lease, ""), "segment start gap:withheld end:access-lost");
}

TEST(the_target_is_checked_again_once_the_events_are_open)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);

	cue_opening(alice, CUE(PAUSE));
	struct pending *pending = begin(new_call(alice, MANAGER, "Acquire", "start"));
	cue_worker(alice, CUE(PAUSE));
	make_undumpable(alice);
	cue_worker(alice, CUE(NOTHING));
	expect_error(finish(pending), "AccessDenied", "not dumpable");
	expect_property(SINK("tmc_5fetr0"), "State", "free");
}

TEST(calls_sent_before_the_caller_is_identified_keep_their_lease)
{
	world_start("shared", "");
	struct client *root = connect_as(ROOT);

	assert_int_equal(kill(world.broker, SIGSTOP), 0);
	struct pending *first = begin(new_call(root, MANAGER, "Acquire", ""));
	struct pending *second = begin(new_call(root, MANAGER, "Check", ""));
	assert_ok(sd_bus_call_method(root->bus, "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "GetId",
				     NULL, NULL, ""));
	assert_int_equal(kill(world.broker, SIGCONT), 0);

	expect_ok(finish(second));
	expect_property(expect_ok(finish(first)), "State", "ready");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(the_group_traces_only_its_own_user_space),
		BUS_TEST(an_outsider_is_told_the_fix),
		BUS_TEST(a_pidfd_proves_no_authority),
		BUS_TEST(a_stranger_sees_the_holder_and_nothing_more),
		BUS_TEST(only_the_owning_connection_controls_an_attached_lease),
		BUS_TEST(an_admin_reads_and_revokes),
		BUS_TEST(a_lease_ends_with_its_connection),
		BUS_TEST(a_connection_that_outlives_its_process_is_nobody),
		BUS_TEST(a_detached_lease_belongs_to_the_uid),
		BUS_TEST(a_target_that_exits_keeps_its_last_chunk),
		BUS_TEST(nothing_is_delivered_once_the_target_turns_undumpable),
		BUS_TEST(the_final_drain_is_checked_too),
		BUS_TEST(and_so_is_the_drain_of_a_stop),
		BUS_TEST(the_target_is_checked_again_once_the_events_are_open),
		BUS_TEST(calls_sent_before_the_caller_is_identified_keep_their_lease),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
