/* SPDX-License-Identifier: MIT */
/* The snapshots that triggers keep: what they hold, their limits, and who hears of them. */
#include "harness.h"

#define FLIGHT "start flight-size=64K triggers=crash,call"

/* The trigger comes with one chunk. Returns once the broker has kept a snapshot, or has counted a miss. */
static void fire(struct client *owner, const char *lease, uint32_t trigger)
{
	const char *before = expect_ok(call(owner, lease, "GetDetails"));

	cue_worker(owner, CUE(FIRE, .count = trigger, .size = 64));
	await(!streq(expect_ok(call(owner, lease, "GetDetails")), before));
}

static sd_bus_message *open_kept(struct client *client, const char *lease, unsigned number)
{
	return call_with(client, lease, "Snapshot", format("kept=%u", number));
}

static sd_bus_message *discard_kept(struct client *client, const char *lease, uint64_t number)
{
	sd_bus_message *message = new_call(client, lease, "DiscardSnapshot", NULL);

	assert_ok(sd_bus_message_append(message, "t", number));
	return finish(begin(message));
}

TEST(a_kept_snapshot_is_never_overwritten)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, FLIGHT);

	capture(alice, lease, 10, 16384);
	/* The last chunk before the report is large enough to push out all the others. */
	cue_worker(alice, CUE(FIRE, .size = 262144));
	await(strstr(expect_ok(call(alice, lease, "GetDetails")), "{number 1}"));
	capture(alice, lease, 100, 16384);

	expect_detail(alice, lease, "triggers [crash call]");
	expect_detail(alice, lease, "signal 11");
	expect_stream(stream_from(open_kept(alice, lease, 1)), "trigger segment 6-10 end:");
	expect_stream(snapshot(alice, lease), "segment 107-111 end:");

	/* It outlasts the lease's end, and its own discarding while it is being read. */
	expect_ok(call(alice, lease, "Release"));
	struct stream *stream = stream_from(open_kept(alice, lease, 1));
	expect_ok(discard_kept(alice, lease, 1));
	expect_error(open_kept(alice, lease, 1), "WrongState", "keeps no snapshot 1");
	expect_error(discard_kept(alice, lease, 1), "WrongState", "keeps no snapshot 1");
	expect_detail(alice, lease, "snapshots []");
	expect_stream(stream, "trigger segment 6-10 end:");
}

TEST(a_slow_reader_of_a_kept_snapshot_loses_nothing_and_holds_nothing_up)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start aux-size=64K flight-size=8M triggers=crash");

	capture(alice, lease, 32, 262144);
	fire(alice, lease, 0);
	struct stream *stream = stream_begin(stream_from(open_kept(alice, lease, 1)));
	capture(alice, lease, 100, 262144);
	expect_stream(snapshot(alice, lease), "segment 101-133 end:");
	expect_stream(stream, "trigger segment 0-32 end:");
}

TEST(each_trigger_has_room_for_eight)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, FLIGHT);

	for (int i = 0; i < 10; i++)
		fire(alice, lease, 1);
	expect_detail(alice, lease, "missed 2");
	fire(alice, lease, 0);
	expect_ok(discard_kept(alice, lease, 3));
	fire(alice, lease, 1);
	expect_detail(alice, lease, "number 1");
	expect_detail(alice, lease, "number 10");

	cue_worker(alice, CUE(MISS, .count = 40));
	await(strstr(expect_ok(call(alice, lease, "GetDetails")), "{missed 42}"));
}

TEST(snapshots_count_against_their_owners_memory)
{
	world_start("shared", "\"memory\": \"32M\"");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start aux-size=64K flight-size=8M triggers=crash");

	capture(alice, lease, 8, 1 << 20);
	fire(alice, lease, 0);
	fire(alice, lease, 0);
	expect_detail(alice, lease, "missed 1");
	expect_error(try_acquire(alice, "wait-usec=1h aux-size=64K log-size=2M"), "LimitsExceeded", "in use");

	expect_ok(discard_kept(alice, lease, 1));
	fire(alice, lease, 0);
	expect_detail(alice, lease, "number 2");
	expect_ok(call(alice, lease, "Discard"));
	acquire(alice, "aux-size=64K flight-size=11M");
}

static int count_signal(_unused_ sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
	++*(unsigned *)userdata;
	return 0;
}

TEST(only_the_owners_uid_hears_of_a_snapshot_or_gets_it)
{
	world_start("shared", "");
	struct client *clients[] = {connect_as(ALICE), connect_as(ALICE), connect_as(BOB)};
	struct client *alice = clients[0], *bob = clients[2];
	static unsigned heard[ELEMENTSOF(clients)];
	const char *lease = acquire(alice, FLIGHT " detach");

	for (size_t i = 0; i < ELEMENTSOF(clients); i++) {
		assert_ok(sd_bus_match_signal(clients[i]->bus, NULL, NULL, lease, NULL, "SnapshotKept",
					      count_signal, &heard[i]));
		(void)call(clients[i], lease, "GetDetails");
	}
	fire(alice, lease, 0);
	for (size_t i = 0; i < ELEMENTSOF(clients); i++)
		(void)call(clients[i], lease, "GetDetails"); /* the signal comes before this reply */
	assert_true(heard[0] == 1 && heard[1] == 1 && heard[2] == 0);

	expect_error(open_kept(bob, lease, 1), "AccessDenied", "");
	expect_error(discard_kept(bob, lease, 1), "AccessDenied", "");
	expect_ok(open_kept(connect_as(ROOT), lease, 1));
}

TEST(a_sharer_gets_no_kept_snapshot)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *sharer = connect_as(ALICE);
	const char *lease = acquire(alice, FLIGHT);

	fire(alice, lease, 0);
	expect_error(try_acquire(sharer, format("share flight-size=64K pid=%d", alice->pid)), "Busy", "");
	assert_string_equal(acquire(sharer, format(FLIGHT " share pid=%d", alice->pid)), lease);
	expect_error(open_kept(sharer, lease, 1), "AccessDenied", "");
	assert_null(strstr(expect_ok(call(sharer, lease, "GetDetails")), "snapshots"));
}

TEST(a_target_that_may_no_longer_be_traced_leaves_no_snapshot)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *target = connect_as(ALICE);
	const char *lease = acquire(alice, format(FLIGHT " pid=%d", target->pid));

	make_undumpable(target);
	cue_worker(target, CUE(FIRE, .size = 64));
	await_end(lease, "access-lost");
	expect_detail(alice, lease, "snapshots []");
}

TEST(a_worker_that_names_no_trigger_is_killed)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, FLIGHT);

	cue_worker(alice, CUE(FIRE, .count = 2, .size = 64));
	await_end(lease, "failed");
}

TEST(bad_triggers_are_refused)
{
	static const char *const cases[][3] = {
		{"triggers=hang", "InvalidArgs", "valid: crash, call, slow"},
		{"triggers=crash,crash", "InvalidArgs", "twice"},
		{"triggers=call,call,call,call,call", "InvalidArgs", "at most 4 triggers"},
		{"triggers=slow", "InvalidArgs", "needs a time"},
		{"triggers=crash drain=off", "InvalidArgs", "drain mode"},
		{"triggers=crash flight-size=65M", "InvalidArgs", "at most 64"},
		{"triggers=call scope=cpus", "NotSupported", "needs a target"},
	};

	world_start("shared", "");
	struct client *root = connect_as(ROOT);
	FOREACH_ELEMENT(refusal, cases) {
		const char *answer = describe(try_acquire(root, (*refusal)[0]));

		assert_contains(answer, (*refusal)[1]);
		assert_contains(answer, (*refusal)[2]);
	}
	expect_detail(root, acquire(root, "triggers=crash"), "flight-size 4194304");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(a_kept_snapshot_is_never_overwritten),
		BUS_TEST(a_slow_reader_of_a_kept_snapshot_loses_nothing_and_holds_nothing_up),
		BUS_TEST(each_trigger_has_room_for_eight),
		BUS_TEST(snapshots_count_against_their_owners_memory),
		BUS_TEST(only_the_owners_uid_hears_of_a_snapshot_or_gets_it),
		BUS_TEST(a_sharer_gets_no_kept_snapshot),
		BUS_TEST(a_target_that_may_no_longer_be_traced_leaves_no_snapshot),
		BUS_TEST(a_worker_that_names_no_trigger_is_killed),
		BUS_TEST(bad_triggers_are_refused),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
