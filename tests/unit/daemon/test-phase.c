/* SPDX-License-Identifier: MIT */
/* Walks the whole table of a lease's phases. */
#include "testing.h"

#include "fileio.h"
#include "phase.h"

#define FOREACH_PHASE(phase) for (enum phase phase = PHASE_WAITING; phase < PHASES; phase++)
#define FOREACH_INPUT(input) for (enum input input = 0; input < INPUTS; input++)

static const char *const phases[PHASES] = {"",        "WAITING",  "OPENING", "BACKING_OFF",
					   "GRANTED", "YIELDING", "ENDING",  "ENDED"};
static const char *const inputs[INPUTS] = {"grant", "ready", "blocked", "retry", "yield", "end", "closed"};

static bool has_grant(enum phase phase)
{
	return phase == PHASE_OPENING || phase == PHASE_GRANTED || phase == PHASE_YIELDING ||
	       phase == PHASE_ENDING;
}

TEST(every_phase_can_be_reached)
{
	bool reached[PHASES] = {[PHASE_WAITING] = true};

	for (int round = 0; round < PHASES; round++)
		FOREACH_PHASE(phase)
	FOREACH_INPUT(input)
	reached[phase_after(phase, input)] |= reached[phase];
	FOREACH_PHASE(phase)
	assert_true(reached[phase]);
}

TEST(a_lease_can_end_in_any_phase_and_never_comes_back)
{
	FOREACH_PHASE(phase)
	{
		assert_int_equal(phase_after(phase, INPUT_END),
				 has_grant(phase) ? PHASE_ENDING : PHASE_ENDED);
		FOREACH_INPUT(input)
		if (phase >= PHASE_ENDING && phase_after(phase, input) != PHASE_NONE)
			assert_true(phase_after(phase, input) >= phase);
	}
}

/* Otherwise the sinks could pass to the next lease while a worker still has events on them. */
TEST(a_grant_goes_only_when_it_has_closed_and_comes_only_by_opening)
{
	FOREACH_PHASE(phase)
	FOREACH_INPUT(input)
	{
		enum phase next = phase_after(phase, input);

		if (next == PHASE_NONE)
			continue;
		assert_int_equal(has_grant(phase) && !has_grant(next),
				 input == INPUT_CLOSED || input == INPUT_BLOCKED);
		assert_int_equal(!has_grant(phase) && has_grant(next), next == PHASE_OPENING);
	}
}

TEST(a_lease_that_holds_sinks_can_be_asked_to_yield)
{
	static const enum phase holding[] = {PHASE_OPENING, PHASE_BACKING_OFF, PHASE_GRANTED};

	FOREACH_ELEMENT(phase, holding)
		assert_int_equal(phase_after(*phase, INPUT_YIELD),
				 has_grant(*phase) ? PHASE_YIELDING : PHASE_WAITING);
}

TEST(the_diagram_draws_this_table)
{
	static char page[64 * KIB];
	unsigned n_arrows = 0, n_drawn = 0;

	assert_ok(read_text_at(AT_FDCWD, SOURCE_DIR "/DEVELOPERS.md", page, sizeof(page)));
	FOREACH_PHASE(phase)
	FOREACH_INPUT(input)
	{
		enum phase next = phase_after(phase, input);
		char arrow[64];

		if (next == PHASE_NONE || next == phase)
			continue;
		(void)snprintf(arrow, sizeof(arrow), "%s --> %s: %s\n", phases[phase], phases[next],
			       inputs[input]);
		assert_contains(page, arrow);
		n_arrows++;
	}
	for (const char *at = page; (at = strstr(at + 1, " --> "));)
		n_drawn += at[-1] != ']' && at[strlen(" --> ")] != '[';
	assert_int_equal(n_drawn, n_arrows);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_phase_can_be_reached),
		cmocka_unit_test(a_lease_can_end_in_any_phase_and_never_comes_back),
		cmocka_unit_test(a_grant_goes_only_when_it_has_closed_and_comes_only_by_opening),
		cmocka_unit_test(a_lease_that_holds_sinks_can_be_asked_to_yield),
		cmocka_unit_test(the_diagram_draws_this_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
