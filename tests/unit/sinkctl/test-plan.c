/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include "plan.h"
#include "text.h"

#define SINKS_MAX 144

/* Each sink is given as its CPUs. The result has the CPUs of each round. */
static const char *plan(const char *const *sinks, size_t n_sinks, const char *usable_text)
{
	static struct sinkd_sink_info infos[SINKS_MAX];
	static struct sink_trial trials[SINKS_MAX];
	static char text[256];
	struct cpuset usable, round;

	assert_ok(cpuset_parse(usable_text, &usable));
	for (size_t i = 0; i < n_sinks; i++) {
		infos[i].cpus = sinks[i];
		plan_init(&trials[i], &infos[i], &usable);
	}
	for (text[0] = '\0'; round = plan_next_round(trials, n_sinks), cpuset_count(&round) > 0;)
		text_append(text, sizeof(text), "[%s]", CPUSET_TEXT(&round));
	return text;
}

TEST(a_large_machine_takes_three_leases)
{
	char names[SINKS_MAX][8];
	const char *trbes[SINKS_MAX];

	for (unsigned cpu = 0; cpu < SINKS_MAX; cpu++) {
		(void)snprintf(names[cpu], sizeof(names[cpu]), "%u", cpu);
		trbes[cpu] = names[cpu];
	}
	assert_string_equal(plan(trbes, SINKS_MAX, "0-143"), "[0-63][64-127][128-143]");
	assert_string_equal(plan((const char *[]){"0-143"}, 1, "0-143"), "[0-63][64-127][128-143]");
}

TEST(a_cpu_is_tested_with_each_of_its_sinks)
{
	static const char *const clusters[] = {"0-1", "2-3", "0-3"};

	assert_string_equal(plan(clusters, 3, "0-3"), "[0-3][0-3]");
	assert_string_equal(plan(clusters, 3, "1"), "[1][1]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_large_machine_takes_three_leases),
		cmocka_unit_test(a_cpu_is_tested_with_each_of_its_sinks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
