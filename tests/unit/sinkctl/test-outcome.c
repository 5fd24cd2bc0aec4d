/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <sys/mman.h>

#include "outcome.h"

static struct options options;

TEST(our_own_status_outranks_the_commands)
{
	struct outcome outcome = {
		.recorded = true, .command_ended = true, .command_status = 3, .totals.bytes = 1};

	assert_int_equal(outcome_exit_status(&outcome, &options), 3);
	outcome.totals.completeness = SINKD_POSSIBLE_GAPS;
	assert_int_equal(outcome_exit_status(&outcome, &options), 3);
	options.fail_on_gap = true;
	assert_int_equal(outcome_exit_status(&outcome, &options), 65);
	options.fail_on_gap = false;
	outcome.totals.bytes = 0;
	assert_int_equal(outcome_exit_status(&outcome, &options), 65);
	outcome.cut_short = true;
	assert_int_equal(outcome_exit_status(&outcome, &options), 76);
	outcome.error.kind = SINKD_ERROR_IO;
	assert_int_equal(outcome_exit_status(&outcome, &options), 74);
}

TEST(busy_means_that_the_command_did_not_run)
{
	struct outcome outcome = {.error.kind = SINKD_ERROR_BUSY};

	assert_int_equal(outcome_exit_status(&outcome, &options), 75);
	outcome.recorded = true;
	assert_int_equal(outcome_exit_status(&outcome, &options), 76);
}

TEST(only_an_end_that_the_user_chose_exits_with_0)
{
	struct sinkd_totals totals = {
		.bytes = 9, .ended = true, .reason = SINKD_REASON_EXPIRED, .message = ""};
	struct outcome outcome = {0};

	outcome_set_totals(&outcome, &totals);
	assert_int_equal(outcome_exit_status(&outcome, &options), 0);
	totals.reason = SINKD_REASON_OWNER_EXITED;
	outcome_set_totals(&outcome, &totals);
	assert_int_equal(outcome_exit_status(&outcome, &options), 0);
	totals.gaps_by_cause[SINKD_GAP_CUT_SHORT] = 1;
	outcome_set_totals(&outcome, &totals);
	assert_int_equal(outcome_exit_status(&outcome, &options), 76);
}

TEST(the_summary_is_valid_and_bounded)
{
	_cleanup_(outcome_done) struct outcome outcome = {.output = "bad\xff\n"};
	_cleanup_close_ int fd = memfd_create("summary", MFD_CLOEXEC);
	struct sinkd_gap gap = {
		.cause = SINKD_GAP_SINK_WRAP, .cpu = SINKD_CPU_ANY, .monotonic_nsec = 5, .message = ""};
	struct sinkd_totals totals = {.bytes = 9, .ended = true, .message = "", .completeness = SINKD_GAPS};
	const char *output, *cause, *completeness;
	int count, nsec;

	for (int i = 0; i <= OUTCOME_GAPS_MAX; i++) {
		outcome_add_gap(&outcome, &gap);
		totals.gaps_by_cause[gap.cause]++;
	}
	outcome_set_totals(&outcome, &totals);
	assert_int_equal(outcome_conclude(&outcome, &options, fd), 0);

	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	json_auto_t *summary = json_loadfd(fd, 0, NULL);
	assert_int_equal(json_unpack(summary, "{ss ss sn s{si} s[{ss si sn}]}", "output", &output,
				     "completeness", &completeness, "command_status", "gap_counts",
				     "sink-wrap", &count, "gaps", "cause", &cause, "monotonic_nsec", &nsec,
				     "cpu"),
			 0);
	assert_string_equal(output, "bad\\xff\\x0a");
	assert_string_equal(completeness, "gaps");
	assert_string_equal(cause, "sink-wrap");
	assert_int_equal(nsec, 5);
	assert_int_equal(count, OUTCOME_GAPS_MAX + 1);
	assert_int_equal(json_array_size(json_object_get(summary, "gaps")), OUTCOME_GAPS_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(our_own_status_outranks_the_commands),
		cmocka_unit_test(busy_means_that_the_command_did_not_run),
		cmocka_unit_test(only_an_end_that_the_user_chose_exits_with_0),
		cmocka_unit_test(the_summary_is_valid_and_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
