/* SPDX-License-Identifier: MIT */
/* Stacks, gaps, threads and time, on traces that are made up for program.S. */
#include <fcntl.h>
#include <inttypes.h>

#include "fileio.h"
#include "recording.h"
#include "testing.h"
#include "text.h"

#define TEXT_MAX 4096
#define TID (PID + 1)

struct outcome {
	char tree[TEXT_MAX];     /* "caller*CALLS(callee*CALLS ...)" */
	char problems[TEXT_MAX]; /* their kinds */
	char threads[TEXT_MAX];  /* "TID:INSTRUCTIONS" */
	char times[TEXT_MAX];    /* of each entry and exit of leaf, and the length of each gap */
	enum sinkd_timing timing;
	uint32_t deepest;
	uint64_t recursions;
};

static void describe(char *text, const struct sinkd_call_node *caller)
{
	for (size_t i = 0; i < caller->n_children; i++) {
		const struct sinkd_call_node *node = caller->children[i];

		text_append(text, TEXT_MAX, "%s%s*%" PRIu64 "%s", i > 0 ? " " : "", node->function->name,
			    node->calls, node->n_children > 0 ? "(" : "");
		describe(text, node);
		text_append(text, TEXT_MAX, "%s", node->n_children > 0 ? ")" : "");
	}
}

static void on_event(const struct sinkd_trace_event *event, void *userdata)
{
	struct outcome *outcome = userdata;
	const struct sinkd_function *function =
		event->type == SINKD_TRACE_ENTER ? event->to.function : event->from.function;

	outcome->deepest = MAX(outcome->deepest, event->depth);
	if (event->type & (SINKD_TRACE_ENTER | SINKD_TRACE_LEAVE) && streq(function->name, "leaf"))
		text_append(outcome->times, TEXT_MAX, "%" PRIu64 " ", event->time_nsec);
	if (event->type == SINKD_TRACE_GAP)
		text_append(outcome->times, TEXT_MAX, "gap:%" PRIu64 " ", event->duration_nsec);
}

static struct outcome decode_with(struct recording *recording, const char *symfs, unsigned workers)
{
	_cleanup_close_ int fd = recording_finish(recording);
	struct outcome outcome = {0};
	struct sinkd_decoder *decoder;
	struct sinkd_profile *profile;
	struct sinkd_error error;

	assert_ok(sinkd_decoder_new(fd, &decoder, &error));
	sinkd_decoder_set_workers(decoder, workers);
	if (symfs)
		assert_ok(sinkd_decoder_set_symfs(decoder, symfs, &error));
	assert_ok(decode_checked(decoder, on_event, &outcome, &error));
	assert_ok(sinkd_decoder_get_profile(decoder, NULL, &profile, &error));

	const struct sinkd_decode_status *status = sinkd_decoder_get_status(decoder);
	describe(outcome.tree, profile->root);
	for (size_t i = 0; i < status->n_problems; i++)
		text_append_item(outcome.problems, TEXT_MAX,
				 sinkd_problem_kind_name(status->problems[i]->kind));
	for (size_t i = 0; i < status->n_threads; i++)
		text_append(outcome.threads, TEXT_MAX, "%u:%" PRIu64 " ", status->threads[i]->tid,
			    status->threads[i]->instructions);
	for (size_t i = 0; i < profile->n_functions; i++)
		if (streq(profile->functions[i]->function->name, "recurse"))
			outcome.recursions = profile->functions[i]->calls;
	outcome.timing = status->timing;
	sinkd_profile_free(profile);
	sinkd_decoder_free(decoder);
	return outcome;
}

static struct outcome decode(struct recording *recording)
{
	return decode_with(recording, NULL, 2);
}

/* Up to the call through a pointer in outer(), which has called leaf() once. It takes 7 instructions. */
static void put_call_of(struct recording *recording, uint64_t callee, uint32_t tid, uint64_t time)
{
	put_sync(recording);
	put_start(recording, label("_start"), tid, time);
	put_atoms(recording, "EE");
	put_target(recording, label("after_leaf"));
	put_target(recording, callee);
}

static struct recording begin_in(const char *callee)
{
	struct recording recording = recording_begin(PROGRAM, 0, 0);

	put_call_of(&recording, label(callee), PID, 10);
	return recording;
}

/* From sleeper()'s system call back to outer(), which calls leaf() again. */
static void put_wakeup(struct recording *recording, uint32_t tid, uint64_t time)
{
	put_sync(recording);
	put_start(recording, label("after_sleep"), tid, time);
	put_target(recording, label("after_pointer"));
	put_atoms(recording, "NNEE");
	put_exception(recording, EXCEPTION_IRQ, label("in_leaf"));
}

static struct recording begin_asleep(void)
{
	struct recording recording = begin_in("sleeper");

	put_exception(&recording, EXCEPTION_CALL, label("after_sleep"));
	put_timestamp(&recording, 50);
	return recording;
}

#define WHOLE "_start*0(outer*1(leaf*2 sleeper*1))"
#define BROKEN "_start*0(outer*1(leaf*1 sleeper*1)) [unknown]*0(outer*0(leaf*1 sleeper*0))"

TEST(a_stack_crosses_chunks_and_cpus_in_time_order)
{
	struct recording recording = recording_begin(PROGRAM, 0, 0);

	/* The later trace comes first, as when another thread keeps the first CPU's buffer busy. */
	put_wakeup(&recording, PID, 100);
	recording_chunk(&recording, 200, 1);
	put_call_of(&recording, label("sleeper"), PID, 10);
	put_exception(&recording, EXCEPTION_CALL, label("after_sleep"));
	put_timestamp(&recording, 50);
	recording_chunk(&recording, 300, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.tree, WHOLE);
	assert_string_equal(outcome.problems, "");
	assert_string_equal(outcome.threads, "100:15 ");
}

TEST(a_stated_loss_makes_callers_unknown_even_at_the_same_address)
{
	struct recording recording = begin_asleep();

	recording_chunk(&recording, 60, 0);
	recording_gap(&recording);
	put_wakeup(&recording, PID, 1000);
	recording_chunk(&recording, 1000, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.tree, BROKEN);
	assert_string_equal(outcome.problems, "lost-trace");
	assert_contains(outcome.times, "gap:950 ");
}

TEST(trace_that_goes_on_elsewhere_is_a_gap)
{
	struct recording recording = begin_in("spin");

	put_atoms(&recording, "E");
	put_wakeup(&recording, PID, 100);
	recording_chunk(&recording, 200, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.tree,
			    "_start*0(outer*1(leaf*1 spin*1)) [unknown]*0(outer*0(leaf*1 sleeper*0))");
	assert_string_equal(outcome.problems, "untraced");
}

TEST(damage_is_named_and_decoding_goes_on)
{
	static const struct {
		uint8_t bytes[2];
		const char *problem;
	} cases[] = {
		{{0x00, 0x05}, "overflow"},
		{{0x08, 0x08}, "bad-trace"},
		{{0xf6, 0xf6}, "code-mismatch"}, /* a return that is not taken */
	};

	FOREACH_ELEMENT(each, cases) {
		struct recording recording = begin_in("sleeper");

		buffer_append(&recording.trace, each->bytes, sizeof(each->bytes));
		put_wakeup(&recording, PID, 100);
		recording_chunk(&recording, 200, 0);

		struct outcome outcome = decode(&recording);
		assert_string_equal(outcome.problems, each->problem);
		assert_contains(outcome.tree, "[unknown]*0(outer*0(leaf*1 sleeper*0))");
	}
}

TEST(damage_between_two_runs_of_a_thread_is_a_gap_too)
{
	struct recording recording = begin_asleep();

	put_bytes(&recording, 0x00, 0x05);
	put_wakeup(&recording, PID, 100);
	recording_chunk(&recording, 200, 0);
	assert_string_equal(decode(&recording).tree, BROKEN);
}

/* The record may seem earlier than the call, lie within the call's chunk, or come after that has ended. */
TEST(a_child_has_its_parents_stack_whenever_the_fork_is_recorded)
{
	for (uint64_t fork_time = 5; fork_time < 100; fork_time += 40) {
		struct recording recording = begin_in("forker");

		put_exception(&recording, EXCEPTION_CALL, label("after_clone"));
		put_timestamp(&recording, 20);
		recording_fork(&recording, fork_time, TID);
		recording_chunk(&recording, 60, 0);
		put_sync(&recording);
		put_start(&recording, label("after_clone"), TID, 100);
		put_target(&recording, label("after_pointer"));
		put_atoms(&recording, "NNEE");
		recording_chunk(&recording, 200, 1);
		assert_string_equal(decode(&recording).tree, "_start*0(outer*1(forker*1 leaf*2))");
	}
}

TEST(a_signal_handler_runs_on_top_of_what_it_interrupts)
{
	struct recording recording = begin_in("leaf");

	put_exception(&recording, EXCEPTION_IRQ, label("in_leaf"));
	put_start(&recording, label("spin"), PID, 20);
	put_atoms(&recording, "N");
	put_target(&recording, label("sleeper")); /* in the part of sigreturn */
	put_exception(&recording, EXCEPTION_CALL, label("after_sleep"));
	put_start(&recording, label("in_leaf"), PID, 30);
	put_target(&recording, label("after_pointer"));
	recording_chunk(&recording, 200, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.tree, "_start*0(outer*1(leaf*2(sleeper*0 spin*1)))");
	assert_string_equal(outcome.problems, "");
}

TEST(functions_that_jump_to_each_other_pile_up_no_frames)
{
	struct recording recording = begin_in("ping");

	for (unsigned i = 0; i < 999; i++)
		put_atoms(&recording, "EE");
	put_atoms(&recording, "EN");
	put_target(&recording, label("after_pointer"));
	put_atoms(&recording, "NNEE");
	recording_chunk(&recording, 200, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.tree, "_start*0(outer*1(ping*1000(pong*1000) leaf*2))");
	assert_int_equal(outcome.deepest, 4);
}

TEST(recursion_beyond_the_trees_depth_keeps_its_counts_and_its_way_back)
{
	struct recording recording = begin_in("recurse");
	uint64_t end = label("recurse_end");

	for (unsigned i = 0; i < 5000; i++)
		put_atoms(&recording, "NE");
	put_atoms(&recording, "E");
	for (unsigned i = 0; i < 5000; i++)
		put_target(&recording, end);
	put_target(&recording, label("after_pointer"));
	recording_chunk(&recording, 200, 0);

	struct outcome outcome = decode(&recording);
	assert_int_equal(outcome.recursions, 5001);
	assert_int_equal(outcome.deepest, 5003);
	assert_string_equal(outcome.problems, "");
}

TEST(a_source_address_stands_for_the_branches_before_it)
{
	struct recording recording = begin_in("leaf");

	put_target(&recording, label("after_pointer"));
	put_address(&recording, 0xb8, label("outer_again"));
	put_atoms(&recording, "E");
	recording_chunk(&recording, 200, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.tree, "_start*0(outer*1(leaf*3))");
	assert_string_equal(outcome.threads, "100:14 ");
}

TEST(switch_records_tell_threads_apart_without_context_ids)
{
	struct recording recording = recording_begin(PROGRAM, 0, 0);

	recording_switch(&recording, 5, 0, PID);
	recording_switch(&recording, 60, 0, TID);
	recording_switch(&recording, 90, 0, PID);
	put_call_of(&recording, label("sleeper"), 0, 10);
	put_exception(&recording, EXCEPTION_CALL, label("after_sleep"));
	put_call_of(&recording, label("sleeper"), 0, 70);
	put_exception(&recording, EXCEPTION_CALL, label("after_sleep"));
	put_wakeup(&recording, 0, 100);
	recording_chunk(&recording, 200, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.threads, "100:15 101:9 ");
	assert_string_equal(outcome.problems, "");
}

TEST(time_is_spread_over_the_branches_between_timestamps)
{
	struct recording recording = begin_asleep();

	recording_chunk(&recording, 60, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.times,
			    "30 40 "); /* the second and third of four branches from 10 to 50 */
	assert_int_equal(outcome.timing, SINKD_TIMING_EXACT);
}

TEST(timestamps_of_another_clock_are_not_believed)
{
	struct recording recording = recording_begin(PROGRAM, 0, 0);

	put_call_of(&recording, label("sleeper"), PID, UINT64_C(1) << 40);
	recording_chunk(&recording, 60, 0);

	struct outcome outcome = decode(&recording);
	assert_string_equal(outcome.times, "60 60 ");
	assert_int_equal(outcome.timing, SINKD_TIMING_ESTIMATED);
}

TEST(each_moment_has_its_own_mapping)
{
	for (uint64_t scale = 0; scale <= 1; scale++) {
		struct recording recording = recording_begin(PROGRAM, 0, 0);

		recording_map(&recording, 70, "/no/such/library", NULL);
		put_call_of(&recording, label("sleeper"), PID, 10 * scale);
		put_exception(&recording, EXCEPTION_CALL, label("after_sleep"));
		put_wakeup(&recording, PID, 100 * scale);
		recording_chunk(&recording, 200, 0);
		assert_string_equal(decode(&recording).problems,
				    scale > 0 ? "missing-binary" : "ambiguous-mapping");
	}
}

TEST(code_that_cannot_be_read_says_why)
{
	static const struct {
		const char *path, *build_id, *symfs, *problem;
	} cases[] = {
		{"/no/such/program", NULL, NULL, "missing-binary"},
		{"/proc/self/exe", "other", NULL, "changed-binary"},
		{SOURCE_DIR "/LICENSE", NULL, NULL, "missing-binary"},
		{"/dev/zero", NULL, NULL, "jit-code"},
		{PROGRAM, "another build", NULL, "changed-binary"},
		{PROGRAM, NULL, SOURCE_DIR, "missing-binary"},
		{"/program", NULL, PROGRAM_DIR, ""},
	};

	FOREACH_ELEMENT(each, cases) {
		struct recording recording = recording_begin("//anon", 0, 0);

		recording_map(&recording, 0, each->path, each->build_id);
		put_call_of(&recording, label("leaf"), PID, 10);
		recording_chunk(&recording, 200, 0);
		assert_string_equal(decode_with(&recording, each->symfs, 0).problems, each->problem);
	}
}

TEST(any_number_of_workers_gives_the_same_result)
{
	uint64_t in_leaf = label("in_leaf");

	for (unsigned workers = 0; workers < 8; workers += 3) {
		struct recording recording = begin_in("leaf");

		for (uint64_t time = 20; time < 2020; time++) {
			put_exception(&recording, EXCEPTION_IRQ, in_leaf);
			recording_chunk(&recording, time, time % N_CPUS);
			put_sync(&recording);
			put_start(&recording, in_leaf, PID, time + 1);
		}
		assert_string_equal(decode_with(&recording, NULL, workers).tree, "_start*0(outer*1(leaf*2))");
	}
}

TEST(a_live_reader_is_decoded_as_far_as_it_has_come)
{
	struct recording recording = begin_asleep();
	struct sinkd_decoder *decoder;
	struct sinkd_reader *reader;
	struct sinkd_error error;
	int ends[2], r;

	recording_chunk(&recording, 60, 0);
	assert_ok(pipe2(ends, O_CLOEXEC | O_NONBLOCK));
	assert_ok(write_full(ends[1], recording.stream.data, recording.stream.size));
	assert_ok(sinkd_reader_new(ends[0], &reader, &error));
	assert_ok(sinkd_decoder_new_from_reader(reader, &decoder, &error));

	const struct sinkd_decode_status *status = sinkd_decoder_get_status(decoder);
	while ((r = sinkd_decoder_step(decoder, &error)) > 0)
		continue;
	assert_int_equal(r, -EAGAIN);
	assert_int_equal(error.kind, SINKD_ERROR_AGAIN);
	assert_int_equal(status->instructions, 9);
	assert_int_equal(status->completeness, SINKD_COMPLETE);

	closep(&ends[1]); /* without END */
	while ((r = sinkd_decoder_step(decoder, &error)) > 0)
		continue;
	assert_int_equal(r, 0);
	assert_int_equal(status->completeness, SINKD_GAPS);

	sinkd_reader_free(reader);
	sinkd_decoder_free(decoder);
	closep(&ends[0]);
	(void)close(recording_finish(&recording));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_crosses_chunks_and_cpus_in_time_order),
		cmocka_unit_test(a_stated_loss_makes_callers_unknown_even_at_the_same_address),
		cmocka_unit_test(trace_that_goes_on_elsewhere_is_a_gap),
		cmocka_unit_test(damage_is_named_and_decoding_goes_on),
		cmocka_unit_test(damage_between_two_runs_of_a_thread_is_a_gap_too),
		cmocka_unit_test(a_child_has_its_parents_stack_whenever_the_fork_is_recorded),
		cmocka_unit_test(a_signal_handler_runs_on_top_of_what_it_interrupts),
		cmocka_unit_test(functions_that_jump_to_each_other_pile_up_no_frames),
		cmocka_unit_test(recursion_beyond_the_trees_depth_keeps_its_counts_and_its_way_back),
		cmocka_unit_test(a_source_address_stands_for_the_branches_before_it),
		cmocka_unit_test(switch_records_tell_threads_apart_without_context_ids),
		cmocka_unit_test(time_is_spread_over_the_branches_between_timestamps),
		cmocka_unit_test(timestamps_of_another_clock_are_not_believed),
		cmocka_unit_test(each_moment_has_its_own_mapping),
		cmocka_unit_test(code_that_cannot_be_read_says_why),
		cmocka_unit_test(any_number_of_workers_gives_the_same_result),
		cmocka_unit_test(a_live_reader_is_decoded_as_far_as_it_has_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
