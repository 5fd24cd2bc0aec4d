/* SPDX-License-Identifier: MIT */
/* Background leases that share a sink, and the times that a lease's end record gives. */
#include "harness.h"

#include "units.h"

#define ENDLESS "priority=background start wait-usec=infinity"

TEST(a_short_lease_gets_its_turn_without_queueing)
{
	world_start("shared", "\"slice-time\": \"1h\"");
	struct client *recorder = connect_as(ALICE), *sampler = connect_as(ALICE);
	const char *endless = acquire(recorder, ENDLESS);
	struct stream *stream = open_stream(recorder, endless, "");

	expect_error(try_acquire(sampler, "priority=background duration-usec=2min"), "Busy",
		     "will take turns");
	const char *sample = acquire(sampler, "priority=background start duration-usec=300ms");
	expect_stream(open_stream(sampler, sample, ""), "segment start 0 stop end:expired");

	await_property(endless, "State", "running");
	expect_error(try_acquire(sampler, "priority=background duration-usec=1s"), "Busy", "will take turns");
	expect_ok(call(recorder, endless, "Release"));
	expect_stream(stream, "segment start 0 stop gap:yielded segment start 0 stop end:released");
}

TEST(a_short_lease_outlasts_the_slice)
{
	world_start("shared", "\"slice-time\": \"100ms\"");
	struct client *recorder = connect_as(ALICE), *sampler = connect_as(ALICE);

	acquire(recorder, ENDLESS);
	const char *sample = acquire(sampler, ENDLESS " duration-usec=1s");
	expect_stream(open_stream(sampler, sample, ""), "segment start 0 stop end:expired");
}

TEST(endless_leases_share_a_sink_and_report_each_gap)
{
	struct client *clients[3];
	struct stream *streams[ELEMENTSOF(clients)];
	const char *leases[ELEMENTSOF(clients)];

	world_start("shared", "\"slice-time\": \"100ms\"");
	for (size_t i = 0; i < ELEMENTSOF(clients); i++) {
		clients[i] = connect_as(ALICE);
		leases[i] = acquire(clients[i], ENDLESS);
		streams[i] = open_stream(clients[i], leases[i], "");
	}
	/* The stand-in worker writes one chunk in each grant. */
	for (size_t i = 0; i < ELEMENTSOF(clients); i++)
		stream_await_chunks(streams[i], 3);
	for (size_t i = 0; i < ELEMENTSOF(clients); i++) {
		expect_ok(call(clients[i], leases[i], "Release"));
		assert_contains(
			stream_finish(streams[i]),
			"segment start 0 stop gap:yielded segment start 0 stop gap:yielded segment start 0 stop");
	}
}

/* From the newest end record. It is rounded down to a tenth of its unit. */
static uint64_t recorded_usec(const char *label)
{
	const char *log = broker_log(), *last = "";
	uint64_t usec = 0;

	for (const char *at = log; (at = strstr(at, label)); at++)
		last = at + strlen(label);
	assert_ok(parse_duration(format("%.*s", (int)strcspn(last, ","), last), &usec));
	return usec;
}

TEST(the_end_record_divides_a_life_into_held_and_waited)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);

	const char *holder = acquire(alice, "start");
	await_end(acquire(alice, "wait-usec=300ms"), "timed-out");
	assert_int_equal(recorded_usec("(held "), 0);
	assert_true(recorded_usec(", waited ") >= 300 * USEC_PER_MSEC);

	expect_ok(call(alice, holder, "Release"));
	assert_true(recorded_usec("(held ") >= 300 * USEC_PER_MSEC);
	assert_contains(broker_log(), ", target test-bus-turns)");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(a_short_lease_gets_its_turn_without_queueing),
		BUS_TEST(a_short_lease_outlasts_the_slice),
		BUS_TEST(endless_leases_share_a_sink_and_report_each_gap),
		BUS_TEST(the_end_record_divides_a_life_into_held_and_waited),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
