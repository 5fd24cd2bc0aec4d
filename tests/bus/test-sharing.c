/* SPDX-License-Identifier: MIT */
/* Joining an equal session as a reader. */
#include "harness.h"

static const char *share(const struct client *target, const char *options)
{
	return format("share pid=%d %s", target->pid, options);
}

TEST(a_sharer_reads_from_now_and_controls_nothing)
{
	static const char *const methods[] = {"Start", "Stop", "Renew", "Release", "Discard", "Revoke"};

	world_start("shared", "");
	struct client *owner = connect_as(ALICE), *sharer = connect_as(ALICE);
	const char *lease = acquire(owner, "start detach");

	capture(owner, lease, 3, 1000);
	assert_string_equal(acquire(sharer, share(owner, "")), lease);
	expect_detail(sharer, lease, "shared true");
	expect_detail(owner, lease, "shared false");
	FOREACH_ELEMENT(method, methods)
		expect_error(call(sharer, lease, *method), "AccessDenied", "only read");
	expect_error(call_with(sharer, lease, "Snapshot", ""), "AccessDenied", "only read");

	struct stream *stream = open_stream(sharer, lease, "from=oldest");
	capture(owner, lease, 2, 1000);
	expect_ok(call(owner, lease, "Release"));
	expect_stream(stream, "segment 3-5 stop gap:cut-short end:released");
}

TEST(a_request_that_differs_never_joins)
{
	static const char *const differences[] = {
		"inherit=false", "scope=thread inherit", "cpus=0",       "on-exec",     "drain=off",
		"aux-size=1M",   "flight-size=1M",       "max-bytes=1M", "log-size=9M", "duration-usec=1h"};

	world_start("shared", "");
	struct client *owner = connect_as(ALICE), *sharer = connect_as(ALICE);
	acquire(owner, "start");

	expect_error(try_acquire(sharer, "share"), "Busy", "");
	FOREACH_ELEMENT(difference, differences)
		expect_error(try_acquire(sharer, share(owner, *difference)), "Busy", "");
}

TEST(with_nothing_to_join_a_sharer_starts_its_own)
{
	world_start("shared", "");
	struct client *first = connect_as(ALICE), *second = connect_as(ALICE);
	const char *lease = acquire(first, "share");

	assert_string_equal(acquire(second, share(first, "")), lease);
	struct stream *stream = open_stream(second, lease, "");
	expect_ok(call(first, lease, "Start"));
	expect_ok(call(second, lease, "Leave"));
	expect_stream(stream, "segment start 0 end:");
	disconnect(second);
	expect_ok(call(first, lease, "Stop"));
}

TEST(joining_takes_the_right_to_make_the_request)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB), *root = connect_as(ROOT);
	const char *lease = acquire(root, format("pid=%d start", alice->pid));

	expect_error(try_acquire(bob, share(alice, "")), "AccessDenied", "another user");
	assert_string_equal(acquire(alice, "share"), lease);
	expect_ok(call(root, lease, "Release"));

	acquire(root, format("pid=%d start kernel", alice->pid));
	expect_error(try_acquire(alice, "share kernel"), "AccessDenied", "kernel trace");
}

TEST(a_sharer_loses_what_it_may_no_longer_see_while_the_admin_goes_on)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *root = connect_as(ROOT);
	const char *lease = acquire(root, format("pid=%d start", alice->pid));
	struct stream *own = open_stream(root, lease, ""),
		      *shared = open_stream(alice, acquire(alice, "share"), "");

	cue_worker(alice, CUE(WRITE, .count = 2, .size = 1000));
	stream_await_chunks(shared, 2);
	make_undumpable(alice);
	cue_worker(alice, CUE(WRITE, .count = 2, .size = 1000));
	assert_contains(stream_finish(shared), "segment 0-1 ");
	assert_contains(stream_finish(shared), "end:access-lost");
	expect_error(call_with(alice, lease, "OpenStream", ""), "AccessDenied", "");

	expect_ok(call(root, lease, "Release"));
	expect_stream(own, "segment start 0-4 stop end:released");
}

TEST(a_sharers_stream_ends_with_its_connection)
{
	world_start("shared", "");
	struct client *owner = connect_as(ALICE), *sharer = connect_as(ALICE);
	const char *lease = acquire(owner, "start");
	struct stream *stream = open_stream(sharer, acquire(sharer, share(owner, "")), "");

	disconnect(sharer);
	expect_stream(stream, "segment gap:cut-short end:");
	expect_property(lease, "State", "running");
}

TEST(a_user_without_leases_cannot_share_either)
{
	world_start("shared", "");
	struct client *owner = connect_as(ALICE), *sharer = connect_as(ALICE);

	acquire(owner, "start");
	broker_reload(format("{\"group\": %u, \"limits\": {\"leases\": 0}}", trusted_group()));
	expect_error(try_acquire(sharer, share(owner, "")), "LimitsExceeded", "0 leases");
	expect_error(call_with(sharer, MANAGER, "Check", ""), "LimitsExceeded", "0 leases");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(a_sharer_reads_from_now_and_controls_nothing),
		BUS_TEST(a_request_that_differs_never_joins),
		BUS_TEST(with_nothing_to_join_a_sharer_starts_its_own),
		BUS_TEST(joining_takes_the_right_to_make_the_request),
		BUS_TEST(a_sharer_loses_what_it_may_no_longer_see_while_the_admin_goes_on),
		BUS_TEST(a_sharers_stream_ends_with_its_connection),
		BUS_TEST(a_user_without_leases_cannot_share_either),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
