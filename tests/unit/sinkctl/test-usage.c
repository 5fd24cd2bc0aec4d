/* SPDX-License-Identifier: MIT */
/* The sums of `sinkctl usage`, and its --since. The scenarios read a real journal. */
#include "testing.h"

#include <inttypes.h>

#include "clock.h"
#include "ledger.h"
#include "moment.h"
#include "text.h"

#define add(ledger, ...) assert_ok(ledger_add(ledger, &(struct end_record){__VA_ARGS__}))

static const char *rows_of(const struct ledger *ledger)
{
	static char text[512];

	text[0] = '\0';
	ARRAY_FOREACH(const struct ledger_row, row, &ledger->rows)
		text_append(text, sizeof(text), "[%u %s %" PRIu64 " %" PRIu64 " %" PRIu64 "]", row->uid,
			    row->sink, row->leases, row->held_usec, row->waited_usec);
	return text;
}

TEST(times_are_summed_for_each_user_and_sink)
{
	_cleanup_(ledger_done) struct ledger ledger = {0};

	add(&ledger, "1001", "trbe10, trbe2", "500", "7");
	add(&ledger, "1000", "trbe2", "30", "0");
	add(&ledger, "1001", "trbe2", "0", "90");
	add(&ledger, "1000", "trbe2", "4", "1");
	add(&ledger, "4294967294", "tmc_etr0", "1", "2");
	assert_string_equal(rows_of(&ledger), "[1000 trbe2 2 34 1][1001 trbe2 2 500 97][1001 trbe10 1 500 7]"
					      "[4294967294 tmc_etr0 1 1 2]");
	assert_int_equal(ledger.left_out, 0);
}

TEST(sums_do_not_wrap)
{
	_cleanup_(ledger_done) struct ledger ledger = {0};

	add(&ledger, "0", "a", "18446744073709551615", "1");
	add(&ledger, "0", "a", "2", "1");
	assert_string_equal(rows_of(&ledger), "[0 a 2 18446744073709551615 2]");
}

TEST(old_and_malformed_records_are_counted_and_left_out_whole)
{
	_cleanup_(ledger_done) struct ledger ledger = {0};
	char long_name[3 + LEDGER_SINK_MAX + 1] = "a, ";

	memset(long_name + 3, 'x', LEDGER_SINK_MAX);
	add(&ledger, "1000", "a, b, c, d and 140 more", NULL, NULL);
	add(&ledger, NULL, "a", "1", "1");
	add(&ledger, "4294967296", "a", "1", "1");
	add(&ledger, "1000", NULL, "1", "1");
	add(&ledger, "1000", ", ", "1", "1");
	add(&ledger, "1000", long_name, "1", "1");
	add(&ledger, "1000", "a", "-1", "1");
	add(&ledger, "1000", "a", "1", "1s");
	assert_string_equal(rows_of(&ledger), "");
	assert_int_equal(ledger.left_out, 8);
}

/* 12:00 on 1 July 2025 in central Europe, which is then two hours ahead of UTC, and in January one. */
#define NOW (UINT64_C(1751364000) * USEC_PER_SEC)

TEST(since_takes_ages_and_local_times)
{
	static const struct {
		const char *text;
		uint64_t usec;
	} cases[] = {
		{"90", NOW - 90 * USEC_PER_SEC},
		{"7d", NOW - 7 * 24 * USEC_PER_HOUR},
		{"-2h", NOW - 2 * USEC_PER_HOUR},
		{"2 hours ago", NOW - 2 * USEC_PER_HOUR},
		{"infinity", 0},
		{"today", NOW - 12 * USEC_PER_HOUR},
		{"yesterday", NOW - 36 * USEC_PER_HOUR},
		{"09:30", NOW - 150 * USEC_PER_MINUTE},
		{"2025-07-01 11:00", NOW - USEC_PER_HOUR},
		{"2025-07-01T11:59:59", NOW - USEC_PER_SEC},
		{"2025-01-01", UINT64_C(1735686000) * USEC_PER_SEC},
		{"1960-01-01", 0},
		{"@1751363999.25", NOW - 750 * USEC_PER_MSEC},
	};
	static const char *const bad[] = {"", "-", "@", "soon", "2025-02-30", "2025-07-01 25:00", "2h ago x"};
	struct failure failure;
	uint64_t usec = 1;

	assert_ok(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true));
	tzset();
	FOREACH_ELEMENT(good, cases) {
		assert_ok(moment_parse(good->text, NOW, &usec, &failure));
		assert_int_equal(usec, good->usec);
	}
	FOREACH_ELEMENT(text, bad) {
		assert_int_equal(moment_parse(*text, NOW, &usec, &failure), -EINVAL);
		assert_contains(failure.message, "such as 7d");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_summed_for_each_user_and_sink),
		cmocka_unit_test(sums_do_not_wrap),
		cmocka_unit_test(old_and_malformed_records_are_counted_and_left_out_whole),
		cmocka_unit_test(since_takes_ages_and_local_times),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
