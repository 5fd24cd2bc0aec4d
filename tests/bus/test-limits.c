/* SPDX-License-Identifier: MIT */
/* Quotas, budgets and the configuration. */
#include "harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#define WAIT "wait-usec=infinity "

TEST(leases_are_counted_per_uid)
{
	const char *lease = NULL;

	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	for (int i = 0; i < 4; i++)
		lease = acquire(connect_as(ALICE), WAIT);
	expect_error(try_acquire(alice, WAIT), "LimitsExceeded", "you have 4 leases");
	expect_ok(call(alice, lease, "Release"));
	acquire(alice, WAIT);

	acquire(connect_as(BOB), WAIT);
	struct client *root = connect_as(ROOT);
	for (int i = 0; i < 5; i++)
		acquire(root, WAIT);
}

/*
 * A user gets all four leases, with rings no smaller than an ETR's buffer, and can ask for much larger ones.
 */
static void expect_roomy_defaults(const char *machine, const char *cpus, const char *ring)
{
	world_start(machine, "");
	struct client *alice = connect_as(ALICE);

	expect_ok(call_with(alice, MANAGER, "Check", format("cpus=%s aux-size=16M", cpus)));
	for (int i = 0; i < 4; i++) {
		const char *details =
			expect_ok(call(alice, acquire(alice, format(WAIT "cpus=%s", cpus)), "GetDetails"));

		assert_contains(details, format("{aux-size %s}", ring));
	}
}

TEST(the_defaults_suit_4_cpus_on_an_etr)
{
	expect_roomy_defaults("shared", "0-3", "4194304");
}

TEST(the_defaults_suit_4_cpus_with_trbes)
{
	expect_roomy_defaults("trbe-small", "0-3", "4194304");
}

TEST(the_defaults_suit_72_cpus_on_an_etr)
{
	expect_roomy_defaults("etr-72", "0-71", "4194304");
}

TEST(the_defaults_suit_144_cpus_with_trbes)
{
	expect_roomy_defaults("trbe", "0-143", "2097152");
}

static uint64_t count_reads_for_a_lease(const char *machine, const char *cpus)
{
	world_start(machine, "");
	struct client *alice = connect_as(ALICE);
	uint64_t before = broker_count_io("syscr");

	expect_ok(call(alice, acquire(alice, cpus), "Discard"));
	uint64_t reads = broker_count_io("syscr") - before;
	assert_ok(world_end(NULL));
	return reads;
}

TEST(a_request_reads_sysfs_only_a_few_times_for_each_cpu)
{
	uint64_t small = count_reads_for_a_lease("trbe-small", "cpus=0-3");
	uint64_t large = count_reads_for_a_lease("trbe", "cpus=0-143");

	assert_in_range(large, small + 140, small + 140 * 8);
}

TEST(a_small_limit_on_a_large_machine_shrinks_the_defaults)
{
	world_start("trbe", "\"memory\": \"256M\"");
	for (int i = 0; i < 2; i++)
		acquire(connect_as(ALICE), "cpus=0-143");
}

TEST(readers_are_counted_until_they_close)
{
	world_start("shared", "\"readers\": 2");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "");
	struct stream *stream = open_stream(alice, lease, "");

	open_stream(alice, lease, "");
	expect_error(call_with(alice, lease, "OpenStream", ""), "LimitsExceeded", "\"readers\"");
	expect_error(call_with(alice, lease, "Snapshot", ""), "LimitsExceeded", "\"readers\"");
	stream_close(stream);
	await(strstr(describe(call(alice, lease, "GetDetails")), "{readers 1}"));
	open_stream(alice, lease, "");
}

TEST(an_ended_log_is_charged_until_it_is_discarded)
{
	const char *options = "cpus=0 aux-size=128K log-size=16M detach start";

	world_start("shared", "\"memory\": \"32M\"");
	struct client *alice = connect_as(ALICE);
	expect_error(call_with(alice, MANAGER, "Check", "aux-size=16M"), "LimitsExceeded", "32 MiB");
	expect_error(try_acquire(alice, "flight-size=1G"), "LimitsExceeded", "\"memory\"");

	const char *lease = acquire(alice, options);
	capture(alice, lease, 120, 100 * KIB);
	expect_ok(call(alice, lease, "Release"));
	expect_error(try_acquire(alice, options), "LimitsExceeded", "discard ended leases");
	expect_ok(call(alice, lease, "Discard"));
	acquire(alice, options);
}

TEST(a_refusal_charges_nothing)
{
	world_start("shared", "\"leases\": 2");
	struct client *alice = connect_as(ALICE);

	acquire(alice, "");
	for (int i = 0; i < 10; i++)
		expect_error(try_acquire(alice, ""), "Busy", "");
	acquire(alice, WAIT);
}

TEST(a_budget_ends_the_lease)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start max-bytes=3000");

	capture(alice, lease, 2, 1000);
	expect_property(lease, "State", "running");
	capture(alice, lease, 1, 1000);
	expect_stream(open_stream(alice, lease, ""), "segment start 0-3 stop end:budget");
}

TEST(a_detached_lease_expires_and_is_then_forgotten)
{
	world_start("shared", "\"detached-time\": \"2s\", \"retention-time\": \"100ms\"");
	struct client *alice = connect_as(ALICE);

	expect_error(try_acquire(alice, "detach duration-usec=1h"), "LimitsExceeded", "\"detached-time\"");
	const char *lease = acquire(alice, "detach start");
	expect_stream(open_stream(alice, lease, ""), "segment start 0 stop gap:cut-short end:expired");
	await_removal(lease);
}

TEST(a_reload_keeps_leases_and_a_bad_file_keeps_the_settings)
{
	world_start("shared", "\"leases\": 1");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start");

	broker_reload("{\"limits\": {\n\"leases\": 9,\n\"memory\": \"lots\"}}");
	assert_contains(broker_log(), "sinkd.json: limits.memory");
	expect_error(try_acquire(alice, WAIT), "LimitsExceeded", "\"leases\"");

	broker_reload(
		format("{\"group\": %u, \"limits\": {\"leases\": 0}, \"users\": {\"%u\": {\"leases\": 2}}}",
		       trusted_group(), user_uid(ALICE)));
	const char *waiter = acquire(alice, WAIT);
	expect_error(try_acquire(alice, WAIT), "LimitsExceeded", "you have 2 leases");

	/* A change of group stops new grants, the queue's too. */
	broker_reload("{\"group\": 64001}");
	expect_property(lease, "State", "running");
	expect_ok(call(alice, lease, "Release"));
	await_end(waiter, "access-lost");
}

TEST(a_slow_directory_service_delays_only_the_reload)
{
	world_start("shared", "");
	const char *path = format("%s/" SLOW_USER, world.dir.path);
	_cleanup_close_ int gate = -1;

	assert_ok(mkfifo(path, 0600));
	scratch_write(&world.dir, "sinkd.json", "{\"users\": {\"" SLOW_USER "\": {}}}");
	assert_ok(kill(world.broker, SIGHUP));
	await((gate = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC)) >= 0);

	/* The file changes again meanwhile, and the last version is the one that counts. */
	scratch_write(&world.dir, "sinkd.json",
		      format("{\"group\": %u, \"limits\": {\"leases\": 0}}", trusted_group()));
	assert_ok(kill(world.broker, SIGHUP));
	expect_ok(call_with(world.observer, MANAGER, "Check", ""));
	assert_null(strstr(broker_log(), "Reloaded"));

	closep(&gate);
	await(strstr(describe(call_with(world.observer, MANAGER, "Check", "")), "your limit is 0 leases"));
}

TEST(check_config_prints_the_values_in_force)
{
	world_start("trbe", "\"Leases\": 2");
	const char *report = broker_check_config();

	assert_contains(report, "\"leases\": 2,");
	assert_contains(report, "\"memory\": \"8 GiB\"");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(leases_are_counted_per_uid),
		BUS_TEST(the_defaults_suit_4_cpus_on_an_etr),
		BUS_TEST(the_defaults_suit_4_cpus_with_trbes),
		BUS_TEST(the_defaults_suit_72_cpus_on_an_etr),
		BUS_TEST(the_defaults_suit_144_cpus_with_trbes),
		BUS_TEST(a_request_reads_sysfs_only_a_few_times_for_each_cpu),
		BUS_TEST(a_small_limit_on_a_large_machine_shrinks_the_defaults),
		BUS_TEST(readers_are_counted_until_they_close),
		BUS_TEST(an_ended_log_is_charged_until_it_is_discarded),
		BUS_TEST(a_refusal_charges_nothing),
		BUS_TEST(a_budget_ends_the_lease),
		BUS_TEST(a_detached_lease_expires_and_is_then_forgotten),
		BUS_TEST(a_reload_keeps_leases_and_a_bad_file_keeps_the_settings),
		BUS_TEST(a_slow_directory_service_delays_only_the_reload),
		BUS_TEST(check_config_prints_the_values_in_force),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
