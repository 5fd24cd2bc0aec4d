/* SPDX-License-Identifier: MIT */
/* The helpers that read and write text. */
#include "testing.h"

#include "clock.h"
#include "cpuset.h"
#include "failure.h"
#include "names.h"
#include "text.h"
#include "units.h"

struct example {
	const char *text;
	int error;
	uint64_t value;
};

static void try_examples(int (*parse)(const char *, uint64_t *), const struct example *examples, size_t n)
{
	for (const struct example *example = examples; example < examples + n; example++) {
		uint64_t value = 0;

		int r = parse(example->text, &value);
		if (r != example->error || value != example->value)
			fail_msg("'%s' gave %d and %ju", example->text, r, (uintmax_t)value);
	}
}

TEST(numbers)
{
	static const struct example examples[] = {
		{"010", 0, 10},     {"0xfF", 0, 255},   {"18446744073709551615", 0, UINT64_MAX},
		{"", -EINVAL, 0},   {"-1", -EINVAL, 0}, {"18446744073709551616", -ERANGE, 0},
		{"0x", -EINVAL, 0}, {" 1", -EINVAL, 0}, {"1x", -EINVAL, 0},
	};

	try_examples(parse_u64, examples, ELEMENTSOF(examples));
}

TEST(sizes)
{
	static const struct example examples[] = {
		{"4096", 0, 4096},       {"16M", 0, 16 * MIB},      {"1.5 GiB", 0, 1536 * MIB},
		{" 64kb ", 0, 64 * KIB}, {"", -EINVAL, 0},          {"M", -EINVAL, 0},
		{"1.", -EINVAL, 0},      {"1M 1K", -EINVAL, 0},     {"-1M", -EINVAL, 0},
		{"1,5M", -EINVAL, 0},    {"16777216T", -ERANGE, 0},
	};

	try_examples(parse_size, examples, ELEMENTSOF(examples));
	assert_string_equal(SIZE_TEXT(0), "0 B");
	assert_string_equal(SIZE_TEXT(1536 * KIB), "1.5 MiB");
	assert_string_equal(SIZE_TEXT(UINT64_MAX), "16777215.9 TiB");
}

TEST(durations)
{
	static const struct example examples[] = {
		{"30", 0, 30 * USEC_PER_SEC},
		{"250ms", 0, 250000},
		{"0.000001", 0, 1},
		{"1h 30m", 0, 90 * USEC_PER_MINUTE},
		{"infinity", 0, USEC_INFINITY},
		{"", -EINVAL, 0},
		{"1 2", -EINVAL, 0},
		{"5 weeks", -EINVAL, 0},
		{"213503982d 1d", -ERANGE, 0},
	};

	try_examples(parse_duration, examples, ELEMENTSOF(examples));
	assert_string_equal(DURATION_TEXT(0), "0 s");
	assert_string_equal(DURATION_TEXT(90 * USEC_PER_SEC), "1.5 min");
	assert_string_equal(DURATION_TEXT(USEC_INFINITY), "infinity");
}

TEST(cpu_lists)
{
	static const char *const bad[] = {",", "1,", "1-", "-1", "3-1", "1 2", "1-2-3", "a"};
	struct cpuset set, other;

	FOREACH_ELEMENT(text, bad)
		assert_int_equal(cpuset_parse(*text, &set), -EINVAL);
	assert_int_equal(cpuset_parse("0-1024", &set), -ERANGE);
	assert_ok(cpuset_parse("1023,62-65,0,1", &set));
	assert_string_equal(CPUSET_TEXT(&set), "0-1,62-65,1023");
	assert_int_equal(cpuset_count(&set), 7);

	assert_ok(cpuset_parse("64-100", &other));
	assert_true(cpuset_overlaps(&set, &other));
	cpuset_subtract(&set, &other);
	assert_false(cpuset_overlaps(&set, &other));
	cpuset_unite(&set, &other);
	assert_string_equal(CPUSET_TEXT(&set), "0-1,62-100,1023");
	cpuset_intersect(&set, &other);
	assert_true(cpuset_equal(&set, &other));
}

TEST(the_longest_cpu_list_fits)
{
	struct cpuset set = {0}, again;

	for (unsigned cpu = 0; cpu < CPUS_MAX; cpu++)
		if (cpu % 3 != 1)
			cpuset_add(&set, cpu);
	assert_ok(cpuset_parse(CPUSET_TEXT(&set), &again));
	assert_true(cpuset_equal(&set, &again));
}

TEST(unprintable_text_is_escaped)
{
	/* Controls, a direction override, a line separator, then overlong, cut, surrogate and too large. */
	static const char *const bad[] = {"a\nb",         "\033[2J",         "\x7f",     "\xc2\x9b",
					  "\xe2\x80\xae", "\xe2\x80\xa8",    "\xc0\xaf", "\xe2\x82",
					  "\xed\xa0\x80", "\xf4\x90\x80\x80"};
	char buffer[64];

	assert_true(text_is_printable("caf\xc3\xa9 \xf0\x9f\x99\x82"));
	FOREACH_ELEMENT(text, bad) {
		assert_false(text_is_printable(*text));
		assert_true(text_is_printable(text_escape(buffer, sizeof(buffer), *text)));
	}
	assert_string_equal(text_escape(buffer, sizeof(buffer), "a\nb"), "a\\x0ab");
	assert_string_equal(text_escape(buffer, 3, "a\xc3\xa9"), "a");
	assert_string_equal(text_escape(buffer, 5, "a\n"), "a");
}

TEST(lists_stop_at_the_end_of_the_buffer)
{
	char buffer[8] = "";

	for (int i = 0; i < 4; i++)
		text_append_item(buffer, sizeof(buffer), "ab");
	assert_string_equal(buffer, "ab, ab,");
}

TEST(failures_stay_printable_when_cut)
{
	struct failure failure;

	assert_int_equal(fail(&failure, -ENOENT, "%s: %m", "a\tb"), -ENOENT);
	assert_string_equal(failure.message, "a\\x09b: No such file or directory");
	failure_set(&failure, -EINVAL, "%*s\xc3\xa9", FAILURE_MESSAGE_MAX - 2, "");
	assert_true(text_is_printable(failure.message));
}

TEST(names_go_both_ways)
{
	for (enum sinkd_reason reason = SINKD_REASON_NONE; reason <= SINKD_REASON_SHUTDOWN; reason++)
		assert_int_equal(reason_from_name(reason_name(reason)), reason);
	for (enum sinkd_gap_cause cause = 0; cause < GAP_CAUSES; cause++)
		assert_int_equal(gap_cause_from_name(gap_cause_name(cause)), cause);
	assert_int_equal(reason_from_name("newer"), SINKD_REASON_UNKNOWN);
	assert_string_equal(reason_name(SINKD_REASON_UNKNOWN), "unknown");
	assert_string_equal(completeness_name(SINKD_POSSIBLE_GAPS), "possible-gaps");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers),
		cmocka_unit_test(sizes),
		cmocka_unit_test(durations),
		cmocka_unit_test(cpu_lists),
		cmocka_unit_test(the_longest_cpu_list_fits),
		cmocka_unit_test(unprintable_text_is_escaped),
		cmocka_unit_test(lists_stop_at_the_end_of_the_buffer),
		cmocka_unit_test(failures_stay_printable_when_cut),
		cmocka_unit_test(names_go_both_ways),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
