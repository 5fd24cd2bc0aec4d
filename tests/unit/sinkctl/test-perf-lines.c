/* SPDX-License-Identifier: MIT */
/*
 * The ways in which people run perf record: each means the same to sinkctl, or is refused with what to use.
 */
#include "testing.h"

#include "arguments.h"
#include "text.h"

static struct options options;
static struct failure failure;

/* Splits the line at blanks. */
static int parse(const char *line)
{
	static char copy[1024], *argv[64];
	int argc = 0;

	(void)snprintf(copy, sizeof(copy), "record %s", line);
	for (char *rest = copy; rest;)
		argv[argc++] = strsep(&rest, " ");
	argv[argc] = NULL;
	return options_parse(&options, SYNTAX_RECORD, argc, argv, &failure);
}

/* All that decides what is traced, and how. */
static const char *meaning_of(const char *line)
{
	const struct events *events = &options.events;
	static char text[1024];

	if (parse(line) < 0)
		fail_msg("%s: %s", line, failure.message);
	text[0] = '\0';
#define ADD(condition, ...) ((condition) ? text_append(text, sizeof(text), __VA_ARGS__) : (void)0)
	ADD(true, "%s", options_cpu_wide(&options) ? "cpus" : options.per_thread ? "thread" : "tree");
	ADD(levels_given(events->levels), " %s%s", events->levels.user ? "u" : "",
	    events->levels.kernel ? "k" : "");
	for (size_t i = 0; i < events->n_sinks; i++)
		ADD(true, " @%s", events->sinks[i]);
	for (size_t i = 0; i < events->n_terms; i++)
		ADD(true, " %s=%ju", events->terms[i].name, (uintmax_t)events->terms[i].value);
	for (size_t i = 0; i < events->n_samples; i++)
		ADD(true, " +%s/%ju", events->samples[i].name, (uintmax_t)events->samples[i].period);
	ADD(options.aux_size > 0, " %juM", (uintmax_t)(options.aux_size / MIB));
	ADD(options.snapshots, " snapshots");
	ADD(options.kcore, " kcore");
	ADD(options.command, " -> %s", options.command[0]);
	return text;
}

/* The forms in the kernel's CoreSight documentation and in perf's own tests, and some from users' reports. */
TEST(published_lines_keep_their_meaning)
{
	static const char *const cases[][2] = {
		{"-e cs_etm//u app", "tree u -> app"},
		{"-e cs_etm/@tmc_etr0/u --per-thread app", "thread u @tmc_etr0 -> app"},
		{"-e cs_etm/@tmc_etr0/u --per-thread taskset -c 2 ./app", "thread u @tmc_etr0 -> taskset"},
		{"-e cs_etm/contextid1,contextid2/u -- app", "tree u contextid1=1 contextid2=1 -> app"},
		{"-e cs_etm/autofdo/ app", "tree autofdo=1 -> app"},
		{"-e cs_etm/autofdo,preset=1/u --per-thread app", "thread u autofdo=1 preset=1 -> app"},
		{"-m ,16M -e cs_etm//u -o out app 1", "tree u 16M -> app"},
		{"-s -m ,16M -e cs_etm//u -o out app 1", "tree u 16M -> app"},
		{"-o out -e cs_etm/@tmc_etf0/u --per-thread -- taskset -c 1 app",
		 "thread u @tmc_etf0 -> taskset"},
		{"-o out -e cs_etm// -a -- app", "cpus -> app"},
		{"-o out -e cs_etm// -S -- app", "tree snapshots -> app"},
		{"-o out -e cs_etm/timestamp=0/ --per-thread -m,8M -- app", "thread timestamp=0 8M -> app"},
		{"-o out -e cs_etm/timestamp=1/ -a -m,8M -- app", "cpus timestamp=1 8M -> app"},
		{"-o out -e cs_etm//k --kcore -Se -m,64M -- app", "tree k 64M snapshots kcore -> app"},
		{"--kcore -e cs_etm/@tmc_etr0/k -C 0 --per-thread app", "cpus k @tmc_etr0 kcore -> app"},
		{"-vvv -e cs_etm/@20070000.etr/u --per-thread app", "thread u @20070000.etr -> app"},
		{"-v -c 100000 -e cs_etm//u app", "tree u -> app"},
		{"-e {cs_etm//,cycles} -c 100000 app", "tree +cycles/100000 -> app"},
		{"-e cs_etm// --all-user -T --sample-cpu -d -m 128 app", "tree u -> app"},
	};

	FOREACH_ELEMENT(line, cases)
		assert_string_equal(meaning_of((*line)[0]), (*line)[1]);
}

TEST(what_only_tunes_perf_changes_nothing)
{
	static const char *const flags[] = {
		"-r 1",
		"--no-buffering",
		"--mmap-flush 4",
		"--aio",
		"--aio=2",
		"--affinity cpu",
		"--threads",
		"--threads=cpu",
		"-z",
		"-z3",
		"--proc-map-timeout 900",
		"--num-thread-synthesize 2",
		"--synth=task",
		"--tail-synthesize",
		"--no-bpf-event",
		"--debuginfod",
		"--vmlinux vmlinux",
		"--buildid-all",
		"--buildid-mmap",
		"--timestamp-boundary",
		"--stat",
		"-T",
		"-P",
		"--sample-identifier",
		"--switch-events",
		"--latency",
		"--user-callchains",
		"-m 64",
		"-F max",
	};
	char line[128];

	FOREACH_ELEMENT(flag, flags) {
		(void)snprintf(line, sizeof(line), "-e cs_etm//u,cycles %s app", *flag);
		assert_string_equal(meaning_of(line), "tree u +cycles/0 -> app");
	}
}

TEST(what_shapes_samples_matters_only_with_samples)
{
	static const char *const flags[] = {"-d",
					    "-R",
					    "-W",
					    "-n",
					    "-I",
					    "--user-regs",
					    "--phys-data",
					    "--data-page-size",
					    "--code-page-size",
					    "--sample-mem-info",
					    "--transaction",
					    "--running-time",
					    "--strict-freq"};
	char line[128];

	FOREACH_ELEMENT(flag, flags) {
		(void)snprintf(line, sizeof(line), "%s -e cs_etm//u app", *flag);
		assert_string_equal(meaning_of(line), "tree u -> app");
		(void)snprintf(line, sizeof(line), "%s -e cs_etm//u,cycles app", *flag);
		assert_int_equal(parse(line), -EINVAL);
		assert_contains(failure.message, *flag);
		assert_contains(failure.message, "for samples of cycles");
	}
}

TEST(what_would_change_the_result_is_refused_with_advice)
{
	static const char *const cases[][2] = {
		{"-g app", "--itrace=g"},
		{"--call-graph dwarf app", "--itrace=g"},
		{"-b app", "--itrace=il"},
		{"-j any app", "--itrace=il"},
		{"-u alice", "--unit user-"},
		{"-k mono app", "leave it out"},
		{"--overwrite app", "-Se"},
		{"--aux-sample app", "-S"},
		{"--switch-output=1s app", "sinkctl attach"},
		{"--switch-output-event e app", "sinkctl attach"},
		{"--timestamp-filename app", "-o perf.data."},
		{"--pfm-events e app", "use -e"},
		{"--exclude-perf -a", "-p PID"},
		{"--namespaces app", "beside sinkctl"},
		{"--all-cgroups app", "beside sinkctl"},
		{"--data-mmap app", "beside sinkctl"},
		{"--off-cpu app", "beside sinkctl"},
		{"--setup-filter pin", "beside sinkctl"},
	};

	FOREACH_ELEMENT(line, cases) {
		assert_int_equal(parse((*line)[0]), -EINVAL);
		assert_contains(failure.message, "is not supported: ");
		assert_contains(failure.message, (*line)[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(published_lines_keep_their_meaning),
		cmocka_unit_test(what_only_tunes_perf_changes_nothing),
		cmocka_unit_test(what_shapes_samples_matters_only_with_samples),
		cmocka_unit_test(what_would_change_the_result_is_refused_with_advice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
