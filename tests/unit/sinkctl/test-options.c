/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <unistd.h>

#include "arguments.h"
#include "clock.h"
#include "text.h"

static struct options options;
static struct failure failure;

/* Splits the line at blanks. */
static int parse(enum syntax syntax, const char *line)
{
	static char copy[1024], *argv[64];
	int argc = 0;

	(void)snprintf(copy, sizeof(copy), "verb %s", line);
	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		if (*word)
			argv[argc++] = word;
	argv[argc] = NULL;
	return options_parse(&options, syntax, argc, argv, &failure);
}

static void record(const char *line)
{
	assert_int_equal(parse(SYNTAX_RECORD, line), 0);
}

TEST(a_perf_command_line)
{
	record("-e cs_etm/@tmc_etr0/u --per-thread -m,16M -qNB --no-bpf-event -o out -D -1 --control=fd:5 app -g -o x");
	assert_true(options.per_thread && options.quiet && options.no_build_ids && options.no_build_id_cache);
	assert_int_equal(options.aux_size, 16 * MIB);
	assert_string_equal(options.output, "out");
	assert_true(options.delay.given && options.delay.n_toggles == 0);
	assert_int_equal(options.control.commands.fd, 5);
	assert_string_equal(options.command[0], "app");
	assert_string_equal(options.command[1], "-g");
	assert_true(options_trace_command(&options));
}

TEST(beside_a_target_the_command_is_a_timer)
{
	record("-a -- ls");
	assert_true(options_cpu_wide(&options) && !options_trace_command(&options));
	record("-C 0-1 ls");
	assert_true(options_cpu_wide(&options) && !options_trace_command(&options));
	record("-p 7 -C 0 -- sleep 1");
	assert_true(options.pids[0] == 7 && !options_cpu_wide(&options) && !options_trace_command(&options));
}

TEST(targets_of_many_processes)
{
	char line[512] = "--children -p 1,1";

	record("-e cs_etm//u -G web -a -- sleep 1");
	assert_true(!options_cpu_wide(&options) && !options_trace_command(&options));

	for (int pid = 2; pid <= PIDS_MAX; pid++)
		text_append(line, sizeof(line), ",%d", pid);
	record(line);
	assert_true(options.children && options.n_pids == PIDS_MAX && options.pids[PIDS_MAX - 1] == PIDS_MAX);
	text_append(line, sizeof(line), " -p 1000");
	assert_int_equal(parse(SYNTAX_RECORD, line), -EINVAL);
	assert_contains(failure.message, "at most 64 processes");
}

TEST(sizes_and_times)
{
	record("-a -m 128,256 --wait --duration 1.5s --max-size=1G");
	assert_int_equal(options.aux_size, 256 * getpagesize());
	assert_int_equal(options.wait_usec, USEC_INFINITY);
	assert_int_equal(options.duration_usec, 1500000);
	assert_int_equal(options.max_size, GIB);
	record("--wait=2min -D 250 app");
	assert_int_equal(options.wait_usec, 2 * USEC_PER_MINUTE);
	assert_true(options.delay.n_toggles == 1 && options.delay.toggles_usec[0] == 250000);
	record("-D 0-20,30-40 app");
	assert_true(options.delay.n_toggles == 4 && options.delay.toggles_usec[3] == 40000);
	record("-D 0 app");
	assert_false(options.delay.given);
}

TEST(flags_that_stand_for_every_event)
{
	record("-c 7 -e cs_etm//k,cycles,faults/freq=5/k --all-user -vvv app");
	assert_true(options.events.levels.user && !options.events.levels.kernel);
	assert_true(options.events.samples[0].period == 7 && options.events.samples[0].frequency == 0);
	assert_true(options.events.samples[1].period == 0 && options.events.samples[1].frequency == 5);
	assert_false(options.events.samples[1].levels.kernel);
	assert_int_equal(options.verbosity, 3);
	record("-e cycles -F 99 -i -m 16M app");
	assert_true(options.events.samples[0].frequency == 99 && options.per_thread && options.aux_size == 0);
}

TEST(snapshots)
{
	record("-S app");
	assert_true(options.snapshots && !options.snapshot_on_exit && options.flight_size == 0);
	record("-Se65536 app");
	assert_true(options.snapshot_on_exit && options.flight_size == 65536);
	record("--flight 1M app");
	assert_true(options.snapshots && options.snapshot_on_exit);
	record("--flight 1M -S app");
	assert_false(options.snapshot_on_exit);
}

TEST(triggers)
{
	const struct trigger *triggers = options.triggers.items;

	record("--trigger crash --trigger call:f#2 --trigger slow:0x7a4@/a:b@c:1.5ms --flight 1M app");
	assert_true(options.triggers.count == 3 && options_save_only_kept(&options));
	assert_true(triggers[1].kind == SINKD_TRIGGER_CALL && triggers[1].function.occurrence == 2);
	assert_true(triggers[2].function.number == 0x7a4 && triggers[2].limit_usec == 1500);
	assert_string_equal(triggers[2].path, "/a:b@c");

	record("--trigger crash -Se app");
	assert_true(options_save_kept(&options) && !options_save_only_kept(&options));
	assert_int_equal(
		parse(SYNTAX_RECORD,
		      "--trigger crash --trigger call:a --trigger call:b --trigger call:c --trigger call:d app"),
		-E2BIG);
	assert_int_equal(parse(SYNTAX_SNAPSHOT, "web --kept=2 --follow"), -EINVAL);
}

TEST(refusals_name_the_cause)
{
	static const struct {
		const char *input, *words;
	} cases[] = {
		{"", "nothing to trace"},
		{"-g app", "-g is not supported"},
		{"-qb app", "-b is not supported"},
		{"-c 1 -F 99 app", "either -c or -F"},
		{"-c 0 app", "above 0"},
		{"--all-user --all-kernel app", "cs_etm//uk"},
		{"--call-graph=dwarf app", "--call-graph is not supported"},
		{"--kcor app", "no option --kcor"},
		{"--dur 1s app", "no option --dur"},
		{"--no-start app", "no option --no-start"},
		{"--quiet=1 app", "takes no value"},
		{"-a -o", "-o needs a value"},
		{"--trigger hang app", "crash, call:SYMBOL"},
		{"--trigger crash:f app", "crash, call:SYMBOL"},
		{"--trigger call app", "crash, call:SYMBOL"},
		{"--trigger call: app", "a trigger needs a symbol"},
		{"--trigger call:f@ app", "takes a path"},
		{"--trigger call:f,g app", "unexpected ',g'"},
		{"--trigger slow:f app", "must end in a time"},
		{"--trigger slow:f:2h app", "must end in a time"},
		{"--trigger call:f -a", "only crash goes with -a"},
		{"--trigger crash --share app", "or --trigger"},
		{"-p 1 -t 2", "one target"},
		{"-t 1,2", "one id"},
		{"-p 1,", "positive number"},
		{"-p 1 -G web", "one target"},
		{"-G a,b", "one cgroup"},
		{"--children app", "goes with -p"},
		{"--user app", "goes with --unit"},
		{"-p 0", "positive number"},
		{"-p 4294967297", "positive number"},
		{"-C 3-1", "list of CPUs"},
		{"-a --wait-children", "whose children are traced"},
		{"--per-thread --wait-children app", "whose children are traced"},
		{"-m,0 app", "a comma and a size"},
		{"--drain fast app", "auto, gapless, exact or off"},
		{"--priority low app", "background, normal or high"},
		{"--duration 0 app", "above 0"},
		{"--wait=soon app", "such as 30s"},
		{"--name 123 app", "not all digits"},
		{"--name a\033b app", "printable"},
		{"-D 30-40,10-20 app", "rising"},
		{"-D -2 app", "-D takes"},
		{"-o - --summary - app", "overwrite the trace"},
		{"--wait 30s -- app", "--wait=30s"},
		{"--share -S app", "cannot control"},
	};

	FOREACH_ELEMENT(refusal, cases) {
		assert_int_equal(parse(SYNTAX_RECORD, refusal->input), -EINVAL);
		assert_contains(failure.message, refusal->words);
	}
}

TEST(a_summary_after_an_error_is_still_seen)
{
	assert_int_equal(parse(SYNTAX_RECORD, "-g --drain=x --summary s.json app"), -EINVAL);
	assert_contains(failure.message, "-g");
	assert_string_equal(options.summary, "s.json");
}

TEST(operands)
{
	assert_int_equal(parse(SYNTAX_ATTACH, "web -o out"), 0);
	assert_string_equal(options.operand, "web");
	assert_string_equal(options.output, "out");
	assert_int_equal(parse(SYNTAX_CONVERT, "-o out -"), 0);
	assert_string_equal(options.operand, "-");
	assert_int_equal(parse(SYNTAX_LEASE, "-- -dashed"), 0);
	assert_string_equal(options.operand, "-dashed");
	assert_int_equal(parse(SYNTAX_LEASE, "--help"), 0);

	assert_int_equal(parse(SYNTAX_LEASE, ""), -EINVAL);
	assert_int_equal(parse(SYNTAX_LEASE, "1 2"), -EINVAL);
	assert_int_equal(parse(SYNTAX_LISTING, "extra"), -EINVAL);
	assert_int_equal(parse(SYNTAX_ACQUIRE, "-a -- app"), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_perf_command_line),
		cmocka_unit_test(beside_a_target_the_command_is_a_timer),
		cmocka_unit_test(targets_of_many_processes),
		cmocka_unit_test(sizes_and_times),
		cmocka_unit_test(flags_that_stand_for_every_event),
		cmocka_unit_test(snapshots),
		cmocka_unit_test(triggers),
		cmocka_unit_test(refusals_name_the_cause),
		cmocka_unit_test(a_summary_after_an_error_is_still_seen),
		cmocka_unit_test(operands),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
