/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include "names.h"
#include "remedy.h"

static struct options options;
static struct circumstances session;

static int set_up(_unused_ void **state)
{
	static char *const command[] = {"app", NULL};

	options = (struct options){.command = command};
	session = (struct circumstances){.scope = SINKD_SCOPE_PROCESS,
					 .drain = SINKD_DRAIN_AUTO,
					 .may_be_gapless = true,
					 .larger_buffer = 16 * MIB};
	return cpuset_parse("0-3", &session.cpus);
}

#define assert_remedy(cause, text)                                                                    \
	assert_string_equal(remedy_describe(SINKD_GAP_##cause, SINKD_REASON_NONE, &options, &session, \
					    (char[REMEDY_MAX]){0}),                                   \
			    text)

TEST(room_is_offered_only_where_it_is_allowed_and_helps)
{
	assert_remedy(
		SINK_WRAP,
		"use --drain=gapless, or use a larger buffer (-m,16M), or trace less code with --filter");
	options.filters.count = 1;
	session.has_fixed_sink = true;
	assert_remedy(SINK_WRAP, "use --drain=gapless");
	session.may_be_gapless = false;
	session.larger_buffer = 512 * KIB;
	assert_remedy(RING_FULL, "use a larger buffer (-m,512K)");
	session.larger_buffer = 0;
	assert_remedy(RING_FULL, "");
}

TEST(nobody_is_told_to_drop_an_option_that_they_did_not_give)
{
	assert_ok(cpuset_parse("0", &session.cpus));
	assert_remedy(
		UNTRACED_CPU,
		"run sinkctl itself under taskset, with all the CPUs that the command will use, or keep the target on CPU 0");
	options.n_pids = 1;
	assert_remedy(UNTRACED_CPU,
		      "name all the CPUs that the target will use with -C, or keep the target on CPU 0");
	options.cpus = "0";
	assert_ok(events_add_sinks(&options.events, "tmc_etf0", &(struct failure){0}));
	assert_remedy(UNTRACED_CPU,
		      "leave out the sink tmc_etf0, or add CPUs to -C, or keep the target on CPU 0");
}

TEST(a_pinned_target_is_not_told_to_pin)
{
	assert_remedy(SINK_RACE, "pin the target to one CPU with taskset");
	session.scope = SINKD_SCOPE_CGROUP;
	assert_remedy(SINK_RACE, "keep its processes on one CPU, as systemd's CPUAffinity= does");
	session.scope = SINKD_SCOPE_CPUS;
	assert_remedy(SINK_RACE, "trace one CPU, with -C");
	assert_ok(cpuset_parse("2", &session.cpus));
	assert_remedy(SINK_RACE, "");
	session.drain = SINKD_DRAIN_GAPLESS;
	assert_remedy(DRAIN_WINDOW, "");
}

TEST(exact_is_the_remedy_for_a_race_and_includes_gapless)
{
	session.may_be_exact = true;
	assert_remedy(SINK_RACE, "use --drain=exact, or pin the target to one CPU with taskset");
	session.drain = SINKD_DRAIN_EXACT;
	assert_remedy(SINK_RACE, "pin the target to one CPU with taskset");
	assert_remedy(SINK_WRAP, "use a larger buffer (-m,16M), or trace less code with --filter");
}

TEST(only_what_is_sampled_can_be_sampled_less)
{
	assert_remedy(RECORDS_LOST, "trace fewer tasks, with --per-thread");
	options.per_thread = true;
	assert_ok(events_parse(&options.events, "cycles", &(struct failure){0}));
	assert_remedy(RECORDS_LOST, "sample cycles less often");
}

TEST(a_larger_log_helps_only_a_session_that_keeps_its_trace)
{
	session.larger_log = 128 * MIB;
	assert_remedy(LATE_READER,
		      "attach sooner, or begin the session with 'sinkctl acquire', which keeps its trace");
	session.is_detached = true;
	assert_remedy(LATE_READER, "attach sooner, or use --log-size 128M");
}

TEST(every_cause_is_provided_for)
{
	char buffer[REMEDY_MAX];

	assert_remedy(SINK_PAUSE, "");
	for (enum sinkd_gap_cause cause = 1; cause < SINKD_GAP_CAUSE_SLOTS; cause++) {
		const char *remedy = remedy_describe(cause, SINKD_REASON_NONE, &options, &session, buffer);

		assert_int_equal(streq(remedy, "upgrade sinkctl"), cause >= GAP_CAUSES);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(room_is_offered_only_where_it_is_allowed_and_helps, set_up),
		cmocka_unit_test_setup(nobody_is_told_to_drop_an_option_that_they_did_not_give, set_up),
		cmocka_unit_test_setup(a_pinned_target_is_not_told_to_pin, set_up),
		cmocka_unit_test_setup(exact_is_the_remedy_for_a_race_and_includes_gapless, set_up),
		cmocka_unit_test_setup(only_what_is_sampled_can_be_sampled_less, set_up),
		cmocka_unit_test_setup(a_larger_log_helps_only_a_session_that_keeps_its_trace, set_up),
		cmocka_unit_test_setup(every_cause_is_provided_for, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
