/* SPDX-License-Identifier: MIT */
/* Which CPUs a drain takes, and how long it holds them. CPUs 0-3 share one sink, and CPUs 4-7 another. */
#include "plan.h"

#include <sys/mman.h>

#include "fileio.h"
#include "idle.h"
#include "patience.h"
#include "testing.h"

static struct spec spec;

static struct cpuset cpus(const char *text)
{
	struct cpuset set;

	assert_ok(cpuset_parse(text, &set));
	return set;
}

static void assert_cpus(struct cpuset set, const char *text)
{
	assert_string_equal(CPUSET_TEXT(&set), text);
}

TEST(a_sweep_skips_sinks_that_drain_by_themselves_or_are_idle)
{
	struct whereabouts target = {cpus("1,5"), cpus("2,6")};

	assert_cpus(plan_sweep(&spec, target, spec.cpus, CPUS_NONE), "1-2,5-6");
	assert_cpus(plan_sweep(&spec, target, spec.cpus, cpus("3")), "5-6");
	target.running = cpus("1");
	assert_cpus(plan_sweep(&spec, target, spec.cpus, cpus("3")), "");
}

TEST(only_a_sweep_of_several_cpus_on_one_sink_can_fail)
{
	assert_false(plan_sweep_failed(&spec, cpus("1,5"), CPUS_NONE));
	assert_true(plan_sweep_failed(&spec, cpus("1,5-6"), cpus("1")));
	assert_false(plan_sweep_failed(&spec, cpus("1,5-6"), cpus("7")));
}

TEST(an_anchor_moves_on_and_avoids_the_target_if_it_can)
{
	assert_int_equal(plan_anchor(cpus("0-3"), cpus("0"), CPUS_MAX), 1);
	assert_int_equal(plan_anchor(cpus("0-3"), cpus("0,2"), 1), 3);
	assert_int_equal(plan_anchor(cpus("0-3"), cpus("0,2"), 3), 1);
	assert_int_equal(plan_anchor(cpus("0-1"), cpus("0"), 1), 0);
	assert_int_equal(plan_anchor(cpus("1"), CPUS_NONE, 1), 1);
	assert_int_equal(plan_anchor(CPUS_NONE, CPUS_NONE, 1), CPUS_MAX);
}

TEST(the_cpus_of_a_sink_take_turns_at_being_free)
{
	unsigned turn = 0;

	assert_cpus(plan_one_per_sink(&spec, cpus("0,2-3"), &turn), "2");
	assert_cpus(plan_one_per_sink(&spec, cpus("0,2-3"), &turn), "3");
	assert_cpus(plan_one_per_sink(&spec, cpus("0,2-3,6-7"), &turn), "0,6");
}

TEST(holds_begin_at_half_the_log_and_leave_the_target_a_thirteenth)
{
	struct patience patience = {0};
	uint64_t now = NSEC_PER_SEC, held = 0;

	assert_false(patience_reader_lags(&patience, UINT64_MAX, 0, now));
	assert_false(patience_reader_lags(&patience, 100, 0, now));
	assert_false(patience_reader_lags(&patience, 51, 0, now));
	assert_true(patience_reader_lags(&patience, 37, 0, now) && patience_is_short(&patience));
	assert_true(patience_reader_lags(&patience, 38, 0, now) && !patience_is_short(&patience));
	for (; patience_reader_lags(&patience, 50, 0, now); now += NSEC_PER_USEC * 100) {
		uint64_t end = patience_deadline(&patience, now);

		if (end > now)
			patience_note_hold(&patience, now, end, 0);
		held += end - now;
		now = end;
	}
	assert_int_equal(held, 5 * NSEC_PER_SEC);
	assert_in_range(now - NSEC_PER_SEC - held, held / 14, held / 12);
	assert_true(patience_reader_lags(&patience, 50, 1, now));
}

TEST(only_a_stalled_reader_loses_its_free_cpus_to_an_escape)
{
	struct patience patience = {.taken_at = NSEC_PER_SEC};

	assert_int_equal(patience_after_escape(&patience, NSEC_PER_SEC, NSEC_PER_SEC + 1000), 0);
	assert_int_equal(patience_after_escape(&patience, 2 * NSEC_PER_SEC, 2 * NSEC_PER_SEC + 1000), 12000);
}

TEST(idle_time_includes_waiting_for_io_and_skips_offline_cpus)
{
	static const char text[] =
		"cpu  9 9 9 9 9 9\ncpu0 1 2 3 40 5 6\ncpu2 0 0 0 7 0 0\nintr 1\ncpu3 0 0 0 1 0\n";
	uint64_t idle[CPUS_MAX] = {0}, tick = NSEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
	int fd = memfd_create("stat", 0);
	char path[32];

	assert_ok(write_full(fd, text, strlen(text)));
	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	assert_ok(idle_times_read(path, idle));
	assert_memory_equal(idle, ((uint64_t[]){45 * tick, 0, 7 * tick, 0}), 4 * sizeof(idle[0]));
	(void)close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sweep_skips_sinks_that_drain_by_themselves_or_are_idle),
		cmocka_unit_test(only_a_sweep_of_several_cpus_on_one_sink_can_fail),
		cmocka_unit_test(an_anchor_moves_on_and_avoids_the_target_if_it_can),
		cmocka_unit_test(idle_time_includes_waiting_for_io_and_skips_offline_cpus),
		cmocka_unit_test(the_cpus_of_a_sink_take_turns_at_being_free),
		cmocka_unit_test(holds_begin_at_half_the_log_and_leave_the_target_a_thirteenth),
		cmocka_unit_test(only_a_stalled_reader_loses_its_free_cpus_to_an_escape),
	};

	for (unsigned cpu = 0; cpu < 8; cpu++) {
		cpuset_add(&spec.cpus, cpu);
		spec.routes[cpu].device = (uint16_t)(cpu / 4);
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
