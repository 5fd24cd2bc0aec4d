/* SPDX-License-Identifier: MIT */
/* The log and its readers. */
#include <sys/stat.h>

#include "fileio.h"
#include "harness.h"
#include "protocol.h"

#define SMALL "start aux-size=128K log-size=1M "
#define CHUNK 100001 /* so that frames and pages do not line up */

TEST(a_stuck_reader_costs_the_others_nothing_and_is_told)
{
	struct stream *streams[8];

	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "aux-size=128K log-size=1M");
	FOREACH_ELEMENT(stream, streams)
		*stream = open_stream(alice, lease, "");
	expect_ok(call(alice, lease, "Start"));

	for (unsigned chunks = 5; chunks <= 100; chunks += 5) {
		capture(alice, lease, 5, CHUNK);
		for (size_t i = 1; i < ELEMENTSOF(streams); i++)
			stream_await_chunks(streams[i], chunks);
	}
	expect_ok(call(alice, lease, "Release"));
	for (size_t i = 1; i < ELEMENTSOF(streams); i++)
		expect_stream(streams[i], "segment start 0-100 stop end:released");
	assert_contains(stream_finish(streams[0]), " gap:slow-reader segment 90-100 stop end:released");
	assert_int_equal(stream_accounted(streams[0]), 100 * CHUNK + DRAINED_CHUNK_SIZE);
	expect_detail(alice, lease, "completeness complete");
}

TEST(a_reader_that_keeps_falling_behind_accounts_for_every_byte)
{
	uint64_t total = DRAINED_CHUNK_SIZE;

	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, SMALL);
	struct stream *stream = open_stream(alice, lease, "");

	for (uint32_t round = 1; round <= 30; round++) {
		uint32_t size = 60000 + round * 7919 % 60000;

		capture(alice, lease, 20, size);
		total += 20 * size;
		stream_await_chunks(stream, 4 * round);
	}
	expect_ok(call(alice, lease, "Release"));
	assert_contains(stream_finish(stream), "gap:slow-reader");
	assert_int_equal(stream_accounted(stream), total);
}

TEST(a_reader_from_now_costs_no_pass_over_the_log)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start detach");
	struct stream *first = open_stream(alice, lease, "from=now");

	cue_worker(alice, CUE(MAP, .count = 500, .size = 8000));
	stream_await_chunks(first, 1);

	uint64_t before = broker_count_io("rchar");
	struct stream *late = stream_begin(open_stream(alice, lease, "from=now"));
	assert_in_range(broker_count_io("rchar") - before, 0, 8000);
	expect_ok(call(alice, lease, "Release"));
	expect_stream(late, "segment 1 stop end:released");
}

static int open_log(struct client *client)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/fd/%d", cue_worker(client, CUE(NOTHING)),
		       CAPTURE_FD_LOG);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_true(fd >= 0);
	return fd;
}

/* Or a gapless worker would go on holding CPUs for it. */
TEST(what_a_stuck_reader_loses_is_not_progress)
{
	struct capture_control control;

	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, SMALL);
	(void)open_stream(alice, lease, "");
	capture(alice, lease, 200, CHUNK);

	_cleanup_close_ int log = open_log(alice);
	assert_int_equal(pread_full(log, &control, sizeof(control), 0), 0);
	assert_true(control.room_until > 199 * CHUNK);
	assert_in_range(control.taken, 1, 50 * CHUNK);
}

static uint64_t resident_size(int fd)
{
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	return (uint64_t)status.st_blocks * 512;
}

TEST(the_broker_frees_the_log_only_once_the_worker_is_gone)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start aux-size=128K log-size=32M");
	capture(alice, lease, 200, CHUNK);

	_cleanup_close_ int log = open_log(alice);
	stream_await_chunks(open_stream(alice, lease, ""), 200);
	assert_true(resident_size(log) > 200 * CHUNK);

	cue_worker(alice, CUE(EXIT));
	await_end(lease, "failed");
	assert_true(resident_size(log) < 50 * CHUNK);
}

TEST(a_late_reader_is_told_what_the_log_dropped)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, SMALL "detach");

	capture(alice, lease, 50, CHUNK);
	struct stream *from_now = open_stream(alice, lease, "from=now");
	expect_ok(call(alice, lease, "Release"));
	expect_stream(from_now, "segment 50 stop end:released");

	for (int repeat = 0; repeat < 2; repeat++) {
		struct stream *late = open_stream(alice, lease, "");

		expect_stream(late, "segment gap:late-reader 40-50 stop end:released");
		assert_int_equal(stream_accounted(late), 50 * CHUNK + DRAINED_CHUNK_SIZE);
	}
}

TEST(a_workers_gap_reaches_readers_and_details)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	cue_worker(alice, CUE(GAP));
	expect_ok(call(alice, lease, "Release"));
	expect_stream(open_stream(alice, lease, ""), "segment start gap:sink-wrap 0 stop end:released");
	expect_detail(alice, lease, "completeness gaps");
	expect_detail(alice, lease, "gaps [{sink-wrap 1}]");
}

TEST(a_flight_recorder_keeps_the_newest_and_survives_its_target)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *later = connect_as(ALICE);
	const char *lease = acquire(alice, "start detach aux-size=128K flight-size=500000");

	capture(alice, lease, 100, CHUNK);
	expect_stream(snapshot(alice, lease), "segment 95-100 end:");
	expect_property(lease, "State", "running");
	capture(alice, lease, 100, CHUNK);
	end_process(alice);
	await_end(lease, "target-exited");
	expect_stream(snapshot(later, lease), "segment 196-201 stop end:target-exited");
}

TEST(a_snapshot_that_is_read_slowly_accounts_for_what_it_held)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start aux-size=128K flight-size=8M");

	capture(alice, lease, 80, CHUNK);
	struct stream *stream = snapshot(alice, lease);
	capture(alice, lease, 200, CHUNK);
	assert_contains(stream_finish(stream), "gap:slow-reader end:");
	assert_int_equal(stream_accounted(stream), 80 * CHUNK + DRAINED_CHUNK_SIZE);
}

TEST(a_snapshot_takes_nothing_from_the_owner)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	capture(alice, lease, 3, CHUNK);
	expect_stream(snapshot(alice, lease), "segment start 0-3 end:");
	expect_ok(call(alice, lease, "Release"));
	expect_stream(open_stream(alice, lease, ""), "segment start 0-4 stop end:released");
}

TEST(leaving_drains_and_ends_only_ones_own_streams)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *visitor = connect_as(ALICE);
	const char *lease = acquire(alice, "start detach");
	struct stream *staying = open_stream(alice, lease, ""), *leaving = open_stream(visitor, lease, "");

	expect_ok(call(visitor, lease, "Leave"));
	expect_stream(leaving, "segment start 0 end:");
	expect_ok(call(alice, lease, "Release"));
	expect_stream(staying, "segment start 0-1 stop end:released");
}

TEST(a_reader_finishes_after_the_lease_is_discarded)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");
	struct stream *stream = open_stream(alice, lease, "");

	capture(alice, lease, 50, CHUNK);
	expect_ok(call(alice, lease, "Discard"));
	await_removal(lease);
	expect_stream(stream, "segment start 0-50 stop end:released");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(a_stuck_reader_costs_the_others_nothing_and_is_told),
		BUS_TEST(a_reader_from_now_costs_no_pass_over_the_log),
		BUS_TEST(a_reader_that_keeps_falling_behind_accounts_for_every_byte),
		BUS_TEST(what_a_stuck_reader_loses_is_not_progress),
		BUS_TEST(the_broker_frees_the_log_only_once_the_worker_is_gone),
		BUS_TEST(a_late_reader_is_told_what_the_log_dropped),
		BUS_TEST(a_workers_gap_reaches_readers_and_details),
		BUS_TEST(a_flight_recorder_keeps_the_newest_and_survives_its_target),
		BUS_TEST(a_snapshot_that_is_read_slowly_accounts_for_what_it_held),
		BUS_TEST(a_snapshot_takes_nothing_from_the_owner),
		BUS_TEST(leaving_drains_and_ends_only_ones_own_streams),
		BUS_TEST(a_reader_finishes_after_the_lease_is_discarded),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
