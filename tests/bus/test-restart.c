/* SPDX-License-Identifier: MIT */
/* Detached leases across a restart and a crash of the broker, with the harness as systemd's fd store. */
#include "harness.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "fileio.h"

#define RESTART SIGINT
#define CRASH SIGKILL
#define GOLDEN SOURCE_DIR "/tests/golden-state/1.1"

/* One test for each way in which the broker can go. */
#define TEST_BOTH(name)            \
	static void name(int how); \
	TEST(name##_at_a_restart)  \
	{                          \
		name(RESTART);     \
	}                          \
	TEST(name##_at_a_crash)    \
	{                          \
		name(CRASH);       \
	}                          \
	static void name(int how)
#define BUS_TEST_BOTH(name) BUS_TEST(name##_at_a_restart), BUS_TEST(name##_at_a_crash)

static void take_down(int how)
{
	assert_ok(kill(world.broker, how));
	broker_expect_exit(how == CRASH ? SIGKILL : 0);
	await(strstr(property(MANAGER, "Version"), "ServiceUnknown"));
}

/* Like systemd, this lets no worker outlive its broker. */
static void take_down_with_worker(int how, const struct client *target)
{
	pid_t worker = cue_worker(target, CUE(NOTHING));

	take_down(how);
	await(!process_exists(worker));
}

static void restart(int how, const struct client *target)
{
	take_down_with_worker(how, target);
	broker_start();
}

static const char *part_of(const char *lease, const char *part)
{
	return format("%s.%s", strrchr(lease, '/') + 1, part);
}

static uint64_t size_of(int fd)
{
	struct stat st;

	assert_ok(fstat(fd, &st));
	return (uint64_t)st.st_size;
}

static const char *finish_and_read(struct client *owner, const char *lease)
{
	expect_ok(call(owner, lease, "Release"));
	return stream_finish(open_stream(owner, lease, ""));
}

/* What came before a restart or a crash, of a worker that had written three chunks. */
static const char *before(int how)
{
	return how == RESTART ? "segment start 0-3 stop gap:restart" : "segment start 0-2 gap:restart";
}

TEST_BOTH(a_lease_carries_on_after_one_gap)
{
	static const char *const names[] = {"Id", "Name", "Uid", "Priority", "Sinks", "Deadline", "Started"};
	const char *values[ELEMENTSOF(names)];

	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE), *maker = connect_as(ALICE);
	const char *lease =
		acquire(maker, format("detach start name=kept duration-usec=1h pidfd=%d", alice->pidfd));
	end_process(maker);
	capture(alice, lease, 3, 1000);
	for (size_t i = 0; i < ELEMENTSOF(names); i++)
		values[i] = property(lease, names[i]);

	restart(how, alice);
	await_property(lease, "State", "running");
	for (size_t i = 0; i < ELEMENTSOF(names); i++)
		expect_property(lease, names[i], values[i]);
	expect_error(try_acquire(alice, "detach name=kept"), "FileExists", "already named");
	capture(alice, lease, 2, 1000);
	assert_string_equal(finish_and_read(alice, lease),
			    format("%s segment start 0-2 stop end:released", before(how)));

	expect_ok(call(alice, lease, "Discard"));
	assert_int_equal(store_count(), 0);
}

TEST_BOTH(the_queue_keeps_its_order)
{
	world_start_with_store("shared", "\"leases\": 8, \"memory\": \"100G\"");
	struct client *alice = connect_as(ALICE), *other = connect_as(ALICE);

	/* The holder is not the oldest, and the lease that has yielded to it is not the first to wait. */
	const char *background = acquire(other, "detach start priority=background");
	const char *holder = acquire(alice, "detach");
	const char *first = acquire(other, "detach wait-usec=1h");
	const char *attached = acquire(connect_as(ALICE), "wait-usec=1h");
	const char *second = acquire(other, "detach wait-usec=infinity");
	const char *deadline = property(first, "Deadline"), *since = property(first, "Since");

	restart(how, alice);
	await_property(holder, "State", "ready");
	await_removal(attached);
	expect_property(first, "Position", "1");
	expect_property(first, "Deadline", deadline);
	expect_property(first, "Since", since);
	expect_property(second, "Position", "2");
	expect_property(background, "Position", "3");
	const char *third = acquire(other, "detach wait-usec=infinity");
	expect_property(third, "Position", "3");

	/* Neither a lease that was stopped, nor one that had yielded, has lost anything more. */
	assert_string_equal(finish_and_read(alice, holder), "segment segment end:released");
	await_property(first, "State", "ready");
	assert_string_equal(finish_and_read(other, background),
			    "segment start 0 stop gap:yielded end:released");
}

TEST(a_holder_is_not_overtaken_by_a_waiter_of_high_priority)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE), *root = connect_as(ROOT);
	const char *holder = acquire(alice, "detach start");
	const char *urgent = acquire(root, "detach priority=high wait-usec=infinity");
	const char *deadline = property(holder, "Deadline");

	restart(RESTART, alice);
	await_property(holder, "State", "running");
	expect_property(urgent, "Position", "1");
	expect_property(holder, "Deadline", deadline);
}

TEST(restarts_with_no_grant_between_them_make_one_gap)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start");
	capture(alice, lease, 3, 1000);

	cue_opening(alice, CUE(BUSY));
	take_down_with_worker(RESTART, alice);
	broker_start();
	take_down(RESTART);
	cue_opening(alice, CUE(NOTHING));
	broker_start();
	await_property(lease, "State", "running");
	assert_string_equal(finish_and_read(alice, lease),
			    format("%s segment start 0 stop end:released", before(RESTART)));
}

TEST(a_reader_is_told_that_the_lease_goes_on)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start");
	struct stream *stream = stream_begin(open_stream(alice, lease, ""));

	restart(RESTART, alice);
	expect_stream(stream, "segment start 0 stop gap:cut-short end:shutdown");
	await_property(lease, "State", "running");
	expect_detail(alice, lease, "gaps [{restart 1}]");
}

TEST_BOTH(a_flight_recorder_keeps_what_explains_its_oldest_trace)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start flight-size=1M aux-size=128K");
	cue_worker(alice, CUE(GAP));
	capture(alice, lease, 199, 100000);

	/* A worker frees pages when it writes, and only those that the broker has dropped by then. */
	capture(alice, lease, 1, 100000);
	struct stat st;
	assert_ok(fstat(store_find(part_of(lease, "log")), &st));
	assert_in_range(st.st_blocks * 512, MIB, 10 * MIB);

	restart(how, alice);
	await_property(lease, "State", "running");
	assert_contains(expect_ok(call(alice, lease, "GetDetails")),
			how == RESTART ? "{bytes 20000100}" : "{bytes 20000000}");
	expect_detail(alice, lease, "gaps [{sink-wrap 1} {restart 1}]");
	expect_stream(snapshot(alice, lease),
		      how == RESTART ? "segment 189-200 stop gap:restart segment start 0 end:"
				     : "segment 189-199 gap:restart segment start 0 end:");
}

static const char *details_of(struct client *owner, const char *lease)
{
	return expect_ok(call(owner, lease, "GetDetails"));
}

static void fire(struct client *owner, const char *lease, const char *expected_detail)
{
	cue_worker(owner, CUE(FIRE));
	await(strstr(details_of(owner, lease), expected_detail));
}

static const char *read_kept(struct client *owner, const char *lease, int number)
{
	return stream_finish(stream_from(call_with(owner, lease, "Snapshot", format("kept=%d", number))));
}

static void discard_kept(struct client *owner, const char *lease, uint64_t number)
{
	sd_bus_message *message = new_call(owner, lease, "DiscardSnapshot", NULL);

	assert_ok(sd_bus_message_append(message, "t", number));
	expect_ok(finish(begin(message)));
}

TEST_BOTH(triggers_and_their_snapshots_survive)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start triggers=crash");
	for (int i = 1; i <= 8; i++) {
		capture(alice, lease, 1, 1000);
		fire(alice, lease, format("{number %d}", i));
	}
	fire(alice, lease, "{missed 1}");
	discard_kept(alice, lease, 8);
	assert_int_equal(store_count(), 4 + 7);
	const char *snapshots = strstr(details_of(alice, lease), "{snapshots ");
	assert_non_null(snapshots);

	restart(how, alice);
	await_property(lease, "State", "running");
	assert_contains(details_of(alice, lease),
			keep(strndup(snapshots, (size_t)(strstr(snapshots, "]]") - snapshots))));
	expect_detail(alice, lease, "missed 1");
	assert_string_equal(read_kept(alice, lease, 3), "trigger segment start 0-2 end:");
	fire(alice, lease, "{number 9}");
	assert_contains(read_kept(alice, lease, 9), "gap:restart segment start end:");

	/* One that is damaged costs no other. */
	take_down_with_worker(how, alice);
	assert_ok(ftruncate(store_find(part_of(lease, "k2")), 100));
	broker_start();
	assert_contains(broker_log(), "Snapshot 2 of lease 1 did not survive");
	expect_detail(alice, lease, "missed 2");
	assert_contains(read_kept(alice, lease, 9), "gap:restart");
	assert_int_equal(store_count(), 4 + 7);
}

/* The time after these words in the broker's log, in microseconds. */
static uint64_t logged_time(const char *words)
{
	const char *at = strstr(broker_log(), words);
	char *unit;

	assert_non_null(at);
	double value = strtod(at + strlen(words), &unit);
	return (uint64_t)(value * (strncmp(unit, " us", 3) == 0   ? 1
				   : strncmp(unit, " ms", 3) == 0 ? 1e3
								  : 1e6));
}

TEST_BOTH(the_accounts_cover_both_runs)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *holder = acquire(alice, "detach"), *lease = acquire(alice, "detach wait-usec=infinity");
	(void)usleep(500000);
	expect_ok(call(alice, holder, "Discard"));
	await_property(lease, "State", "ready");
	(void)usleep(500000);

	restart(how, alice);
	assert_null(strstr(broker_log(), "Lease 2: ended"));
	assert_ok(truncate(SCRATCH_PATH(&world.dir, "broker.log"), 0));
	expect_ok(call(alice, lease, "Release"));
	assert_true(logged_time("held ") >= 500000 && logged_time("waited ") >= 500000);
}

TEST_BOTH(an_ended_lease_keeps_its_log_and_its_reason)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start max-bytes=2K");
	capture(alice, lease, 3, 1000);
	await_end(lease, "budget");
	const char *details = expect_ok(call(alice, lease, "GetDetails"));
	assert_int_equal(store_find(part_of(lease, "target")), -1);

	take_down(how);
	broker_start();
	await_end(lease, "budget");
	assert_string_equal(expect_ok(call(alice, lease, "GetDetails")), details);
	expect_stream(open_stream(alice, lease, ""), "segment start 0-3 stop end:budget");

	/* Its retention time counts from its end. */
	take_down(how);
	scratch_write(&world.dir, "sinkd.json", "{\"limits\": {\"retention-time\": \"1ms\"}}");
	broker_start();
	await_removal(lease);
	await(store_count() == 0);
}

TEST_BOTH(a_target_that_died_yields_nothing_new)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start");
	capture(alice, lease, 3, 1000);

	take_down_with_worker(how, alice);
	end_process(alice);
	broker_start();
	await_end(lease, "target-exited");
	expect_stream(open_stream(connect_as(ALICE), lease, ""), format("%s end:target-exited", before(how)));
}

TEST_BOTH(a_target_that_became_privileged_yields_nothing_new)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start");
	capture(alice, lease, 3, 1000);

	take_down_with_worker(how, alice);
	make_undumpable(alice);
	broker_start();
	await_end(lease, "access-lost");
	expect_stream(open_stream(alice, lease, ""), format("%s gap:cut-short end:access-lost", before(how)));
}

TEST(an_owner_who_lost_the_right_gets_nothing_new)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start");
	capture(alice, lease, 3, 1000);

	take_down_with_worker(RESTART, alice);
	scratch_write(&world.dir, "sinkd.json", "{\"group\": 63999}");
	broker_start();
	await_end(lease, "access-lost");
	expect_stream(open_stream(alice, lease, ""),
		      format("%s gap:cut-short end:access-lost", before(RESTART)));
}

TEST(another_user_may_still_not_read_it)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB);
	const char *lease = acquire(alice, "detach start");

	restart(CRASH, alice);
	expect_error(call_with(bob, lease, "Snapshot", ""), "AccessDenied", "reading a lease of");
}

TEST(trace_that_was_not_checked_before_a_crash_is_gone)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start");
	capture(alice, lease, 3, 1000);
	int log = store_find(part_of(lease, "log"));
	uint64_t checked = size_of(log);

	/* The frames are whole and reported, but the broker never gets to look at the target. */
	assert_ok(kill(world.broker, SIGSTOP));
	await(process_is_stopped(world.broker));
	cue_worker(alice, CUE(WRITE, .count = 5, .size = 10000));
	await(size_of(log) > checked + 50000);

	restart(CRASH, alice);
	await_property(lease, "State", "running");
	assert_in_range(size_of(log), checked, checked + 1000);
	assert_string_equal(finish_and_read(alice, lease),
			    format("%s segment start 0 stop end:released", before(CRASH)));
}

TEST(a_deadline_that_passed_meanwhile_holds)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *holder = acquire(alice, "detach start duration-usec=2s");
	uint64_t deadline = number(property(holder, "Deadline"));

	take_down(RESTART);
	await(now_usec(CLOCK_REALTIME) > deadline + USEC_PER_MSEC);
	broker_start();
	await_end(holder, "expired");
	expect_detail(alice, holder, "chunks 1");
}

TEST(an_exec_is_still_waited_for_and_costs_no_gap)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start on-exec");

	restart(CRASH, alice);
	await_property(lease, "State", "running");
	assert_int_equal(ask_worker(alice, CUE(NOTHING)).state, STAND_IN_ARMED);
	expect_detail(alice, lease, "gaps []");

	take_down_with_worker(RESTART, alice);
	make_exec(alice);
	broker_start();
	await_property(lease, "State", "running");
	assert_int_equal(ask_worker(alice, CUE(NOTHING)).state, STAND_IN_TRACING);
	expect_detail(alice, lease, "gaps [{restart 1}]");
}

TEST(the_file_of_a_filter_reaches_the_new_worker)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	_cleanup_close_ int file = memfd_create("program", MFD_CLOEXEC);
	sd_bus_message *request = new_call(alice, MANAGER, "Acquire", NULL);

	assert_ok(sd_bus_message_append(request, "a{sv}", 3, "pidfd", "h", alice->pidfd, "detach", "b", 1,
					"filters", "aa{sv}", 1, 2, "size", "t", UINT64_C(64), "file", "h",
					file));
	const char *lease = expect_ok(finish(begin(request)));

	/* The stand-in fails unless it has exactly the fds that its order needs. */
	for (int i = 0; i < 2; i++) {
		restart(CRASH, alice);
		await_property(lease, "State", "ready");
	}

	take_down_with_worker(RESTART, alice);
	store_replace(part_of(lease, "target"), -1);
	broker_start();
	await_end(lease, "failed");
}

TEST(a_restored_lease_counts_towards_the_limits_but_is_not_turned_away)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *holder = acquire(alice, "detach"), *waiter = acquire(alice, "detach wait-usec=infinity");

	take_down_with_worker(RESTART, alice);
	scratch_write(&world.dir, "sinkd.json",
		      format("{\"group\": %u, \"limits\": {\"leases\": 1}}", trusted_group()));
	assert_ok(unlink(SCRATCH_PATH(&world.dir, "next-lease-id")));
	broker_start();
	await_property(holder, "State", "ready");
	expect_property(waiter, "State", "queued");
	expect_ok(call(alice, holder, "Discard"));
	expect_error(try_acquire(alice, "wait-usec=infinity"), "LimitsExceeded", "your limit");
	expect_ok(call(alice, waiter, "Discard"));
	expect_property(acquire(alice, ""), "Id", "3");
}

TEST(a_stop_ends_everything)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *ended = acquire(alice, "detach");
	expect_ok(call(alice, ended, "Release"));
	const char *lease = acquire(alice, "detach start");
	struct stream *stream = stream_begin(open_stream(alice, lease, ""));
	assert_int_equal(store_count(), 7);

	restart(SIGTERM, alice);
	expect_stream(stream, "segment start 0 stop gap:cut-short end:shutdown");
	assert_int_equal(store_count(), 0);
	await_removal(lease);
	await_removal(ended);
}

TEST(one_user_cannot_fill_the_store)
{
	world_start_with_store("shared", "\"leases\": 300, \"memory\": \"1000G\"");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB);
	const char *kept = NULL;

	for (int i = 0; i < 256; i++)
		kept = acquire(alice, "detach wait-usec=infinity");
	const char *surplus = acquire(alice, "detach wait-usec=infinity");
	assert_contains(broker_log(), "Lease 257 will not survive a restart: its user's share");
	const char *bobs = acquire(bob, "detach wait-usec=infinity");
	struct stream *stream = stream_begin(open_stream(alice, surplus, ""));

	restart(RESTART, alice);
	expect_stream(stream, "end:shutdown");
	await_removal(surplus);
	expect_property(kept, "Position", "255");
	expect_property(bobs, "Position", "256");
}

static int memfd_with(const void *bytes, size_t size)
{
	int fd = memfd_create("part", MFD_CLOEXEC);

	assert_ok(write_full(fd, bytes, size));
	return fd;
}

/* Replaces some text in a lease's state with other text of the same length. */
static void edit_state(const char *lease, const char *from, const char *to)
{
	int fd = store_find(part_of(lease, "state"));
	size_t size = size_of(fd), length = strlen(from);
	char *bytes = keep(malloc(size)), *at = bytes;

	assert_ok(pread_full(fd, bytes, size, 0));
	assert_non_null(memmem(bytes, size, from, length));
	while ((at = memmem(at, size - (size_t)(at - bytes), from, length)))
		memcpy(at++, to, length);
	assert_ok(pwrite_full(fd, bytes, size, 0));
}

TEST(state_that_cannot_be_read_is_reported_and_costs_only_its_lease)
{
	static const char *const complaints[] = {
		"its state has version 9, and this sinkd reads version 1",
		"this sinkd does not know the key \"inhabit\"",
		"\"drain\" has a value that this sinkd does not know",
		"its state is not JSON",
		"cannot read its state: Bad message",
		"cannot read its state: No such file",
		"cannot read its log: No such file",
		"cannot read its log: Bad message",
		"cannot read its log: Bad message",
		"cannot read its log: Bad message",
	};
	const char *leases[ELEMENTSOF(complaints)];

	world_start_with_store("shared", "\"leases\": 16, \"memory\": \"100G\"");
	struct client *alice = connect_as(ALICE);
	FOREACH_ELEMENT(lease, leases)
		*lease = acquire(alice, "detach start wait-usec=infinity");
	const char *sound = acquire(alice, "detach start wait-usec=infinity");

	take_down_with_worker(RESTART, alice);
	edit_state(leases[0], "\"version\":1", "\"version\":9");
	edit_state(leases[1], "inherit", "inhabit");
	edit_state(leases[2], "\"auto\"", "\"soon\"");
	edit_state(leases[3], "{", "<");
	store_replace(part_of(leases[4], "state"), memfd_with("rubbish, and more of it", 23));
	store_replace(part_of(leases[5], "state"), -1);
	store_replace(part_of(leases[6], "log"), -1);
	store_replace(part_of(leases[7], "log"), memfd_with("short", 5));
	store_replace(part_of(leases[8], "tail"), open("/dev/null", O_RDONLY | O_CLOEXEC));
	assert_ok(
		pwrite_full(store_find(part_of(leases[9], "log")), &(uint64_t){GIB}, sizeof(uint64_t), 1024));
	store_replace("stray", memfd_with("", 0));
	store_replace(part_of(sound, "surplus"), memfd_with("", 0));

	broker_start();
	await_property(sound, "State", "running");
	for (size_t i = 0; i < ELEMENTSOF(leases); i++) {
		await_removal(leases[i]);
		assert_contains(broker_log(),
				format("Lease %zu did not survive the restart, and its trace is lost: %s",
				       i + 1, complaints[i]));
	}
	assert_contains(broker_log(), "Dropped 1 fds");
	assert_int_equal(store_count(), 4);
}

TEST(a_lease_whose_sink_has_gone_ends_and_keeps_its_log)
{
	world_start_with_store("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "detach start");
	capture(alice, lease, 3, 1000);

	take_down_with_worker(RESTART, alice);
	edit_state(lease, "tmc_etr0", "tmc_etr7");
	broker_start();
	await_end(lease, "failed");
	expect_detail(alice, lease, "message the sink tmc_etr7 went away while sinkd restarted");
	expect_stream(open_stream(alice, lease, ""), format("%s gap:cut-short end:failed", before(RESTART)));
}

static void store_golden(const char *name)
{
	_cleanup_close_ int fd = open(format(GOLDEN "/%s", name), O_RDONLY | O_CLOEXEC);
	int copy = memfd_create(name, MFD_CLOEXEC);

	assert_int_equal(sendfile(copy, fd, NULL, size_of(fd)), size_of(fd));
	store_replace(name, copy);
}

/* Root's leases on the machine "shared", as a crash left them: one that had ended, a holder and a waiter. */
TEST(the_state_that_version_1_1_saved_is_restored)
{
	const char *ended = MANAGER "/lease/1", *holder = MANAGER "/lease/2", *waiter = MANAGER "/lease/3";

	world_start_with_store("shared", "\"retention-time\": \"infinity\"");
	struct client *root = connect_as(ROOT);
	take_down(RESTART);
	for (int id = 1; id <= 3; id++) {
		store_golden(format("%d.state", id));
		store_golden(format("%d.log", id));
		store_golden(format("%d.tail", id));
	}
	store_golden("2.k1");
	broker_start();

	await_end(ended, "released");
	expect_property(ended, "Name", "over");
	expect_stream(open_stream(root, ended, ""), "segment start 0 stop end:released");

	await_property(holder, "State", "running");
	expect_property(holder, "Name", "flight");
	expect_detail(root, holder, "flight-size 32768");
	expect_detail(root, holder, "triggers [crash]");
	expect_detail(root, holder, "tid 41");
	assert_string_equal(read_kept(root, holder, 1), "trigger segment start gap:sink-wrap end:");
	expect_detail(root, holder, "bytes 320000");
	expect_detail(root, holder, "gaps [{sink-wrap 1} {restart 1}]");
	expect_stream(snapshot(root, holder), "segment 14-15 gap:restart segment start 0 end:");

	expect_property(waiter, "Position", "1");
	expect_property(waiter, "Priority", "high");
	expect_detail(root, waiter, "cpus 1-2");
	expect_detail(root, waiter, "kernel true");
	expect_ok(call(root, holder, "Release"));
	await_property(waiter, "State", "ready");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST_BOTH(a_lease_carries_on_after_one_gap),
		BUS_TEST_BOTH(the_queue_keeps_its_order),
		BUS_TEST(a_holder_is_not_overtaken_by_a_waiter_of_high_priority),
		BUS_TEST(restarts_with_no_grant_between_them_make_one_gap),
		BUS_TEST(a_reader_is_told_that_the_lease_goes_on),
		BUS_TEST_BOTH(a_flight_recorder_keeps_what_explains_its_oldest_trace),
		BUS_TEST_BOTH(triggers_and_their_snapshots_survive),
		BUS_TEST_BOTH(the_accounts_cover_both_runs),
		BUS_TEST_BOTH(an_ended_lease_keeps_its_log_and_its_reason),
		BUS_TEST_BOTH(a_target_that_died_yields_nothing_new),
		BUS_TEST_BOTH(a_target_that_became_privileged_yields_nothing_new),
		BUS_TEST(an_owner_who_lost_the_right_gets_nothing_new),
		BUS_TEST(another_user_may_still_not_read_it),
		BUS_TEST(trace_that_was_not_checked_before_a_crash_is_gone),
		BUS_TEST(a_deadline_that_passed_meanwhile_holds),
		BUS_TEST(an_exec_is_still_waited_for_and_costs_no_gap),
		BUS_TEST(the_file_of_a_filter_reaches_the_new_worker),
		BUS_TEST(a_restored_lease_counts_towards_the_limits_but_is_not_turned_away),
		BUS_TEST(a_stop_ends_everything),
		BUS_TEST(one_user_cannot_fill_the_store),
		BUS_TEST(state_that_cannot_be_read_is_reported_and_costs_only_its_lease),
		BUS_TEST(a_lease_whose_sink_has_gone_ends_and_keeps_its_log),
		BUS_TEST(the_state_that_version_1_1_saved_is_restored),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
