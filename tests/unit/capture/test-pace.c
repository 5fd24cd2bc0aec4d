/* SPDX-License-Identifier: MIT */
#include "pace.h"

#include "testing.h"

static const struct pace_limits limits = {.sink_size = 4 * MIB, .data_size = 512 * KIB};

/* Returns the size of the last drain. */
static uint64_t run_at(struct pace *pace, uint64_t bytes_per_usec, unsigned n_drains)
{
	uint64_t bytes = 0;

	while (n_drains-- > 0) {
		bytes = pace->period / NSEC_PER_USEC * bytes_per_usec;
		pace_observe(pace, pace->period, bytes, 0);
	}
	return bytes;
}

TEST(a_steady_rate_leaves_most_of_the_sink_spare)
{
	for (uint64_t rate = 50; rate <= 2000; rate *= 2) {
		struct pace pace = pace_start(limits);

		assert_in_range(run_at(&pace, rate, 30), limits.sink_size / 10, limits.sink_size / 6);
	}
}

TEST(a_burst_after_silence_fits_and_shortens_the_period_at_once)
{
	struct pace pace = pace_start(limits);

	(void)run_at(&pace, 0, 1000);
	assert_in_range(run_at(&pace, 200, 1), limits.sink_size / 2, limits.sink_size);
	assert_in_range(run_at(&pace, 200, 1), 1, limits.sink_size / 6);
}

TEST(a_flight_recorder_gets_small_chunks)
{
	struct pace pace = pace_start((struct pace_limits){4 * MIB, 512 * KIB, 256 * KIB});

	assert_in_range(run_at(&pace, 100, 30), 1, 256 * KIB / 6);
}

TEST(records_set_the_pace_too_but_never_beyond_the_floor)
{
	struct pace pace = pace_start(limits);
	uint64_t before = pace.period;

	pace_observe(&pace, before, 0, limits.data_size / 2);
	assert_int_equal(pace.period, before / 4);
	pace_observe(&pace, 1, GIB, 0);
	assert_int_equal(pace.period, PACE_MIN_NSEC);
}

TEST(guards_wake_before_the_sink_is_full_however_long_the_worker_rests)
{
	const uint64_t bytes_per_usec = 100, share = NSEC_PER_SEC / 20;
	struct pace pace = pace_start(limits);

	(void)run_at(&pace, bytes_per_usec, 30);
	assert_int_equal(pace_guard_interval(&pace, 0), pace.period * 3 / 2);

	pace_rest(&pace, NSEC_PER_SEC / 5);
	assert_in_range(pace_guard_interval(&pace, 0) / NSEC_PER_USEC * bytes_per_usec, pace.trace_aim,
			limits.sink_size * 3 / 4);
	assert_int_equal(pace_guard_interval(&pace, share), share * 3 / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_rate_leaves_most_of_the_sink_spare),
		cmocka_unit_test(a_burst_after_silence_fits_and_shortens_the_period_at_once),
		cmocka_unit_test(a_flight_recorder_gets_small_chunks),
		cmocka_unit_test(records_set_the_pace_too_but_never_beyond_the_floor),
		cmocka_unit_test(guards_wake_before_the_sink_is_full_however_long_the_worker_rests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
