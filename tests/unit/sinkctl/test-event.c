/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include "event.h"
#include "text.h"

static struct events events;
static struct failure failure;

static int parse(const char *text)
{
	memset(&events, 0, sizeof(events));
	return events_parse(&events, text, &failure);
}

TEST(sink_terms_and_levels)
{
	assert_int_equal(parse("cs_etm/@tmc_etr0,timestamp,cc_threshold=0x100,timestamp=0/uk"), 0);
	assert_true(events.has_trace && events.levels.user && events.levels.kernel);
	assert_int_equal(events.n_sinks, 1);
	assert_string_equal(events.sinks[0], "tmc_etr0");
	assert_int_equal(events.n_terms, 2);
	assert_string_equal(events.terms[0].name, "timestamp");
	assert_int_equal(events.terms[0].value, 0);
	assert_int_equal(events.terms[1].value, 256);
}

TEST(levels_in_each_spelling)
{
	static const struct {
		const char *text;
		bool user, kernel;
	} cases[] = {
		{"cs_etm", false, false},   {"cs_etm//", false, false}, {"cs_etm//u", true, false},
		{"cs_etm//k", false, true}, {"cs_etm:u", true, false},  {"cs_etm//:ku", true, true},
	};

	FOREACH_ELEMENT(expected, cases) {
		assert_int_equal(parse(expected->text), 0);
		assert_true(events.has_trace);
		assert_int_equal(events.levels.user, expected->user);
		assert_int_equal(events.levels.kernel, expected->kernel);
	}
}

TEST(a_list_with_sampling_events)
{
	assert_int_equal(
		parse("faults/period=10/u,cs_etm/autofdo,preset=1/u,cpu-clock:k,cpu-cycles/freq=99/"), 0);
	assert_int_equal(events.n_terms, 2);
	assert_int_equal(events.terms[0].value, 1);
	assert_int_equal(events.n_samples, 3);
	assert_string_equal(events.samples[0].name, "page-faults");
	assert_int_equal(events.samples[0].period, 10);
	assert_true(events.samples[1].levels.kernel && !events.samples[1].levels.user);
	assert_string_equal(events.samples[2].name, "cycles");
	assert_int_equal(events.samples[2].frequency, 99);
}

TEST(a_group_lends_its_modifiers_to_its_members)
{
	assert_int_equal(parse("faults,{cs_etm/@tmc_etr0,timestamp/,cycles:k}:u,dummy:u,{cpu-clock}"), 0);
	assert_true(events.levels.user && !events.levels.kernel && events.n_terms == 1);
	assert_int_equal(events.n_samples, 3);
	assert_false(levels_given(events.samples[0].levels) || levels_given(events.samples[2].levels));
	assert_true(events.samples[1].levels.user && events.samples[1].levels.kernel);
}

TEST(refusals_name_the_cause)
{
	static const struct {
		const char *input, *words;
	} cases[] = {
		{"", "the choices are"},
		{"intel_pt//u", "unknown event 'intel_pt'"},
		{"cs_etm//u,", "unknown event ''"},
		{"cs_etm/timestamp", "closing '/'"},
		{"cs_etm//p", "u, k or uk"},
		{"cs_etm//u,cs_etm//k", "twice"},
		{"cycles,cpu-cycles", "twice"},
		{"cs_etm/@/u", "sink name"},
		{"cs_etm/a,,b/u", "term name"},
		{"cs_etm/preset=-1/u", "needs a number"},
		{"cs_etm/preset=18446744073709551616/u", "needs a number"},
		{"cs_etm/\033[2J/u", "\\x1b[2J"},
		{"{cs_etm//u,cycles", "closing '}'"},
		{"{cs_etm//u,{cycles}}", "closing '}'"},
		{"{cs_etm//,cycles}:S", "u, k or uk"},
		{"{}", "unknown event ''"},
		{"cpu-clock/call-graph/", "period=N or freq=HZ"},
		{"cpu-clock/period=1,freq=1/", "one period or one freq"},
		{"cpu-clock/period=0/", "above 0"},
	};

	FOREACH_ELEMENT(refusal, cases) {
		assert_int_equal(parse(refusal->input), -EINVAL);
		assert_contains(failure.message, refusal->words);
	}
}

TEST(limits_hold_exactly)
{
	char text[EVENT_TEXT_MAX + 1] = "cs_etm/t0";

	for (int i = 1; i < EVENT_TERMS_MAX; i++)
		text_append(text, sizeof(text), ",t%d", i);
	size_t length = strlen(text);

	text_append(text, sizeof(text), "/");
	assert_int_equal(parse(text), 0);
	text[length] = '\0';
	text_append(text, sizeof(text), ",extra/");
	assert_int_equal(parse(text), -E2BIG);

	memset(text, 'x', EVENT_TEXT_MAX);
	assert_int_equal(parse(text), -E2BIG);

	for (int i = 0; i <= EVENT_SINKS_MAX; i++) {
		(void)snprintf(text, sizeof(text), "trbe0,trbe%d", i);
		assert_int_equal(events_add_sinks(&events, text, &failure), i < EVENT_SINKS_MAX ? 0 : -E2BIG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sink_terms_and_levels),
		cmocka_unit_test(levels_in_each_spelling),
		cmocka_unit_test(a_list_with_sampling_events),
		cmocka_unit_test(refusals_name_the_cause),
		cmocka_unit_test(limits_hold_exactly),
		cmocka_unit_test(a_group_lends_its_modifiers_to_its_members),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
