/* SPDX-License-Identifier: MIT */
/* Feeds the tracker the records that the kernel writes, in the orders that its races allow. */
#include "tracker.h"

#include "testing.h"

#define N_CPUS 4
#define STEP_NSEC 1000

static struct spec spec;
static struct gaps gaps;
static struct tracker tracker;
static uint64_t now;

static void use_sinks(enum device_kind kind, unsigned cpus_per_sink)
{
	struct cpuset covered = {0};

	tracker_done(&tracker);
	spec = (struct spec){.pid = 1, .on_exec = true};
	gaps = (struct gaps){0};
	for (unsigned cpu = 0; cpu < N_CPUS; cpu++) {
		cpuset_add(&covered, cpu);
		spec.routes[cpu] = (struct spec_route){
			.device = (uint16_t)(cpu / cpus_per_sink), .kind = kind, .sink = "sink"};
	}
	assert_int_equal(tracker_init(&tracker, &spec, &covered, &gaps), 0);
	tracker_align_clocks(&tracker, now, now);
	tracker_set_live(&tracker, true);
}

static int set_up(_unused_ void **state)
{
	use_sinks(DEVICE_ETR, N_CPUS);
	return 0;
}

static struct record next_record(uint32_t type, uint16_t misc, unsigned cpu, uint32_t tid)
{
	now += STEP_NSEC;
	return (struct record){
		.header = {.type = type, .misc = misc},
		.sample = {.pid = tid, .tid = tid, .time = now, .cpu = cpu},
	};
}

static void note(uint32_t type, uint16_t misc, unsigned cpu, uint32_t tid)
{
	struct record record = next_record(type, misc, cpu, tid);

	tracker_note(&tracker, &record);
}

static void begin_start(unsigned cpu, uint32_t tid)
{
	note(PERF_RECORD_ITRACE_START, 0, cpu, tid);
}

static void switch_in(unsigned cpu, uint32_t tid)
{
	note(PERF_RECORD_SWITCH, 0, cpu, tid);
}

static void enter(unsigned cpu, uint32_t tid)
{
	begin_start(cpu, tid);
	switch_in(cpu, tid);
}

static void leave(unsigned cpu, uint32_t tid)
{
	note(PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, cpu, tid);
}

static bool chunk_with(unsigned cpu, uint32_t tid, const char *text, uint64_t flags, bool ring_was_full)
{
	struct record record = next_record(PERF_RECORD_AUX, 0, cpu, tid);
	const uint8_t *bytes = (const uint8_t *)text;
	size_t size = strlen(text), first = size * (now / STEP_NSEC % 3) / 2; /* wherever the ring wraps */

	record.aux = (struct record_aux){.size = size, .flags = flags};
	return tracker_note_chunk(&tracker, &record,
				  &(struct span){{bytes, bytes + first}, {first, size - first}},
				  ring_was_full);
}

static bool chunk(unsigned cpu, uint32_t tid, const char *text)
{
	return chunk_with(cpu, tid, text, 0, false);
}

static uint64_t count(enum sinkd_gap_cause cause, bool possible)
{
	return gaps.slots[2 * cause + possible].count;
}

static bool ends_complete(void)
{
	tracker_begin_disable(&tracker);
	tracker_end_disable(&tracker, now);
	return gaps_next_due(&gaps) == UINT64_MAX;
}

TEST(one_task_keeps_identical_and_empty_runs_on_any_cpu)
{
	for (unsigned i = 0; i < 12; i++) {
		enter(i % N_CPUS, 1);
		leave(i % N_CPUS, 1);
		if (i % 3 != 0)
			assert_true(chunk(i % N_CPUS, 1, "same"));
	}
	assert_true(ends_complete());
}

TEST(tasks_on_one_cpu_never_race)
{
	enter(2, 1);
	leave(2, 1);
	switch_in(2, 2); /* the kernel swaps their contexts, and does not stop the tracer */
	leave(2, 2);
	assert_true(chunk(2, 2, "same"));
	enter(2, 3);
	assert_true(chunk(2, 3, "same"));
	note(PERF_RECORD_EXIT, 0, 2, 3);
	assert_true(ends_complete());
}

TEST(overlapping_runs_hand_the_sink_on)
{
	enter(0, 1);
	enter(1, 2);
	leave(0, 1);
	enter(2, 3);
	leave(1, 2);
	leave(2, 3);
	assert_true(chunk(2, 3, "all three"));
	assert_true(ends_complete());
}

TEST(stopping_together_is_a_possible_gap_despite_later_chunks)
{
	enter(0, 1);
	enter(1, 2);
	leave(0, 1);
	leave(1, 2);
	enter(0, 1);
	leave(0, 1);
	assert_true(chunk(0, 1, "only the last run"));
	assert_int_equal(count(SINKD_GAP_SINK_RACE, true), 1);
}

TEST(stopping_together_at_the_end_is_noticed)
{
	enter(0, 1);
	enter(1, 2);
	note(PERF_RECORD_EXIT, 0, 0, 1);
	note(PERF_RECORD_EXIT, 0, 1, 2);
	assert_false(ends_complete());
}

TEST(a_task_that_is_only_starting_vouches_for_nothing)
{
	enter(0, 1);
	enter(1, 2);
	leave(0, 1);
	begin_start(2, 3);
	leave(1, 2);
	switch_in(2, 3);
	leave(2, 3);
	assert_true(chunk(2, 3, "perhaps only the third"));
	assert_int_equal(count(SINKD_GAP_SINK_RACE, true), 1);
}

TEST(an_exit_may_have_stopped_long_before_its_record)
{
	enter(0, 1);
	enter(1, 2);
	leave(0, 1);
	enter(0, 1);
	note(PERF_RECORD_EXIT, 0, 1, 2);
	leave(0, 1);
	assert_true(chunk(0, 1, "perhaps only the last run"));
	assert_int_equal(count(SINKD_GAP_SINK_RACE, true), 1);
}

TEST(a_chunk_proves_that_an_exit_came_before_it)
{
	enter(0, 1);
	enter(1, 2);
	leave(0, 1);
	assert_true(chunk(0, 1, "both"));
	note(PERF_RECORD_EXIT, 0, 1, 2);
	assert_true(ends_complete());
}

TEST(an_exit_is_safe_beside_a_task_that_ran_all_along)
{
	enter(0, 1);
	enter(1, 2);
	leave(0, 1);
	enter(2, 3);
	note(PERF_RECORD_EXIT, 0, 2, 3);
	leave(1, 2);
	enter(0, 1);
	assert_true(chunk(1, 2, "all three"));
	leave(0, 1);
	assert_true(chunk(0, 1, "the first again"));
	assert_true(ends_complete());
}

TEST(a_run_within_anothers_copy_is_a_possible_gap)
{
	enter(0, 1);
	leave(0, 1);
	enter(1, 2);
	leave(1, 2);
	assert_true(chunk(0, 1, "perhaps only the first"));
	assert_int_equal(count(SINKD_GAP_SINK_RACE, true), 1);
}

static void run_exec(void)
{
	begin_start(0, 1);
	note(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0, 1);
	note(PERF_RECORD_MMAP2, 0, 0, 1);
}

TEST(a_task_that_turns_up_without_its_tracer_is_a_possible_gap)
{
	static const uint32_t types[] = {PERF_RECORD_MMAP2, PERF_RECORD_FORK, PERF_RECORD_EXIT};

	FOREACH_ELEMENT(type, types) {
		use_sinks(DEVICE_ETR, N_CPUS);
		run_exec();
		leave(0, 1);
		assert_true(chunk(0, 1, "the loader"));
		note(*type, 0, 1, 1);
		assert_int_equal(count(SINKD_GAP_CAPTURE_FAILED, true), 1);
	}
}

TEST(records_that_rightly_come_without_a_tracer_are_no_gap)
{
	note(PERF_RECORD_MMAP2, 0, 0, 1); /* before the exec */
	run_exec();
	assert_true(chunk(0, 1, "to the end"));
	enter(0, 2); /* preempts the exit */
	leave(0, 2);
	assert_true(chunk(0, 2, "another"));
	note(PERF_RECORD_EXIT, 0, 0, 1);
	assert_true(ends_complete());

	use_sinks(DEVICE_ETR, N_CPUS);
	note(PERF_RECORD_FORK, 0, 0, 1);
	run_exec();
	note(PERF_RECORD_MMAP2, 0, 1, 2); /* a child from before the exec */
	assert_true(ends_complete());
}

TEST(a_repeated_chunk_is_dropped_and_is_a_gap)
{
	enter(0, 1);
	leave(0, 1);
	assert_true(chunk(0, 1, "the first run"));
	enter(1, 2);
	leave(1, 2);
	assert_false(chunk(1, 2, "the first run"));
	assert_int_equal(count(SINKD_GAP_SINK_RACE, false), 1);
}

TEST(identical_runs_far_apart_are_both_kept)
{
	enter(0, 1);
	leave(0, 1);
	assert_true(chunk(0, 1, "same"));
	now += RACE_MARGIN_NSEC;
	enter(1, 2);
	leave(1, 2);
	assert_true(chunk(1, 2, "same"));
	assert_true(ends_complete());
}

TEST(a_start_behind_an_empty_copy_is_a_possible_gap)
{
	enter(0, 1);
	leave(0, 1);
	enter(1, 2);
	leave(1, 2);
	assert_false(ends_complete());
}

TEST(separate_sinks_do_not_race)
{
	use_sinks(DEVICE_ETF, 2);
	enter(0, 1);
	enter(2, 2);
	leave(0, 1);
	leave(2, 2);
	assert_true(chunk(0, 1, "same"));
	assert_true(chunk(2, 2, "same"));
	assert_true(ends_complete());
}

TEST(truncations_are_told_apart)
{
	enter(0, 1);
	assert_true(chunk_with(0, 1, "newest", PERF_AUX_FLAG_TRUNCATED, false));
	assert_int_equal(count(SINKD_GAP_SINK_WRAP, false), 1);
	assert_false(chunk_with(1, 1, "", PERF_AUX_FLAG_TRUNCATED, true));
	assert_int_equal(count(SINKD_GAP_RING_FULL, false), 1);
	assert_false(chunk_with(2, 1, "", PERF_AUX_FLAG_TRUNCATED, false));
	assert_int_equal(count(SINKD_GAP_CONTENTION, false), 1);
	assert_string_equal(CPUSET_TEXT(&tracker.disabled), "0-2");
	assert_string_equal(CPUSET_TEXT(&tracker.overrun), "0-1");

	switch_in(3, 2); /* a child that inherited a disabled event */
	assert_int_equal(count(SINKD_GAP_CONTENTION, false), 2);
	assert_true(cpuset_has(&tracker.disabled, 3));
}

TEST(an_event_that_goes_off_after_an_empty_run_is_noticed)
{
	assert_false(chunk_with(1, 1, "", PERF_AUX_FLAG_TRUNCATED, false));
	tracker_note_enabled(&tracker, tracker.disabled);
	enter(1, 1);
	leave(1, 1);
	switch_in(1, 1);
	assert_true(cpuset_has(&tracker.disabled, 1));
	assert_int_equal(count(SINKD_GAP_CONTENTION, false), 2);
}

TEST(a_trbe_fills_its_ring_and_never_repeats)
{
	use_sinks(DEVICE_TRBE, 1);
	enter(0, 1);
	enter(1, 2);
	assert_true(chunk(0, 1, "same"));
	assert_true(chunk_with(0, 1, "same", PERF_AUX_FLAG_COLLISION, false));
	assert_true(chunk_with(1, 2, "same", PERF_AUX_FLAG_TRUNCATED, false));
	assert_int_equal(count(SINKD_GAP_SINK_PAUSE, true), 1);
	assert_int_equal(count(SINKD_GAP_RING_FULL, false), 1);
	assert_int_equal(count(SINKD_GAP_SINK_RACE, false), 0);
}

TEST(an_exec_without_a_mapping_was_privileged)
{
	note(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0, 2);
	note(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 1, 3);
	note(PERF_RECORD_MMAP2, 0, 0, 2);
	note(PERF_RECORD_COMM, 0, 0, 2);
	note(PERF_RECORD_EXIT, 0, 0, 2);
	assert_int_equal(count(SINKD_GAP_PRIVILEGED_EXEC, false), 0);
	note(PERF_RECORD_EXIT, 0, 1, 3);
	assert_int_equal(count(SINKD_GAP_PRIVILEGED_EXEC, false), 1);

	assert_true(tracker.awaits_exec);
	note(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0, 1);
	assert_false(tracker.awaits_exec);
}

TEST(a_start_filter_does_not_follow_a_task)
{
	spec.filters[spec.n_filters++].kind = FILTER_START;
	for (unsigned run = 0; run < 3; run++) {
		assert_int_equal(count(SINKD_GAP_UNTRACED_CPU, true), 0);
		enter(run / 2, 1);
		leave(run / 2, 1);
	}
	assert_int_equal(count(SINKD_GAP_UNTRACED_CPU, true), 1);
}

static void queue(struct backlog *backlog, uint32_t type, uint16_t misc, unsigned cpu)
{
	struct record record = next_record(type, misc, cpu, 1);

	buffer_append(&backlog->records, &record, sizeof(record));
}

TEST(the_backlog_shows_where_tasks_are_before_it_is_noted)
{
	const uint16_t preempted = PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	struct backlog backlog = {0};

	enter(0, 1);
	enter(1, 2);
	enter(2, 3);
	queue(&backlog, PERF_RECORD_SWITCH, preempted, 0);
	queue(&backlog, PERF_RECORD_AUX, 0, 0);
	queue(&backlog, PERF_RECORD_EXIT, 0, 1);
	queue(&backlog, PERF_RECORD_SWITCH, preempted, 3);
	queue(&backlog, PERF_RECORD_ITRACE_START, 0, 3);
	struct whereabouts target = tracker_foresee(&tracker, &backlog);
	backlog_done(&backlog);

	assert_string_equal(CPUSET_TEXT(&target.running), "2-3");
	assert_string_equal(CPUSET_TEXT(&target.waiting), "0");
	assert_string_equal(CPUSET_TEXT(&tracker.target.running), "0-2");
}

TEST(a_preempted_task_waits_until_it_shows_up_elsewhere)
{
	enter(1, 1);
	note(PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, 1, 1);
	assert_string_equal(CPUSET_TEXT(&tracker.target.running), "");
	assert_string_equal(CPUSET_TEXT(&tracker.target.waiting), "1");
	enter(3, 1);
	assert_string_equal(CPUSET_TEXT(&tracker.target.running), "3");
	assert_string_equal(CPUSET_TEXT(&tracker.target.waiting), "");
}

/* The driver's steps for a task on its own CPU, which a seeded scheduler interleaves. */
enum step {
	STEP_LOG_START,
	STEP_TAKE_SINK,
	STEP_SWITCH_IN,
	STEP_SWAP_OUT,
	STEP_SWAP_IN,
	STEP_RUN,
	STEP_SWITCH_OUT,
	STEP_TEST_LAST,
	STEP_LOG_AUX,
	STEP_LET_GO,
	STEP_LOG_EXIT,
	STEPS,
};

struct model_task {
	enum step step;
	unsigned runs_left;
	unsigned n_swaps;
	bool swapping;
	bool copying;
};

struct model {
	struct model_task tasks[N_CPUS];
	unsigned seed;
	unsigned users;
	bool capturing;
	bool disables; /* the tasks' last stops come from the worker, and not from their exits */
	char sink[32]; /* one letter for each run */
	unsigned n_traced;
	unsigned n_delivered;
};

static void model_run(struct model *model)
{
	if (rand_r(&model->seed) % 4 == 0) /* all in the kernel */
		return;
	if (model->capturing)
		model->sink[strlen(model->sink)] = (char)('a' + model->n_traced);
	model->n_traced++;
}

static void model_step(struct model *model, unsigned cpu)
{
	struct model_task *task = &model->tasks[cpu];
	bool exiting = task->runs_left == 1;
	uint32_t tid = cpu + 1 + N_CPUS * task->n_swaps;

	if (task->step == STEP_LOG_START) {
		begin_start(cpu, tid);
	} else if (task->step == STEP_TAKE_SINK && model->users++ == 0) {
		memset(model->sink, 0, sizeof(model->sink));
		model->capturing = true;
	} else if (task->step == STEP_SWITCH_IN) {
		switch_in(cpu, tid);
	} else if (task->step == STEP_SWAP_OUT && rand_r(&model->seed) % 8 == 0) {
		task->swapping = true;
		task->n_swaps++;
		leave(cpu, tid);
	} else if (task->step == STEP_SWAP_IN && task->swapping) {
		task->swapping = false;
		switch_in(cpu, tid);
	} else if (task->step == STEP_RUN) {
		model_run(model);
		if (rand_r(&model->seed) % 4 == 0)
			note(PERF_RECORD_MMAP2, 0, cpu, tid);
	} else if (task->step == STEP_SWITCH_OUT && exiting && model->disables) {
		tracker_begin_disable(&tracker);
	} else if (task->step == STEP_SWITCH_OUT && !exiting) {
		leave(cpu, tid);
	} else if (task->step == STEP_TEST_LAST) {
		task->copying = model->users == 1;
		model->capturing &= !task->copying;
	} else if (task->step == STEP_LOG_AUX && task->copying && model->sink[0] != '\0') {
		model->n_delivered += chunk(cpu, tid, model->sink) ? (unsigned)strlen(model->sink) : 0;
	} else if (task->step == STEP_LET_GO) {
		model->users--;
	} else if (task->step == STEP_LOG_EXIT && exiting) {
		if (!model->disables)
			note(PERF_RECORD_EXIT, 0, cpu, tid);
		else if (rand_r(&model->seed) % 2 == 0)
			leave(cpu, tid);
	}
	task->step = (task->step + 1) % STEPS;
	task->runs_left -= task->step == 0;
}

TEST(no_interleaving_loses_trace_unnoticed)
{
	unsigned n_lossy = 0, n_complete = 0;

	for (unsigned seed = 0; seed < 30000; seed++) {
		struct model model = {.seed = seed, .disables = seed % 4 == 0};
		unsigned n_tasks = 2 + seed % 3, steps_left = 0;

		use_sinks(DEVICE_ETR, N_CPUS);
		for (unsigned cpu = 0; cpu < n_tasks; cpu++) {
			model.tasks[cpu].runs_left = 1 + (unsigned)rand_r(&model.seed) % 3;
			steps_left += model.tasks[cpu].runs_left * STEPS;
		}
		while (steps_left > 0) {
			unsigned cpu = (unsigned)rand_r(&model.seed) % n_tasks;

			for (int n = rand_r(&model.seed) % STEPS; n >= 0 && model.tasks[cpu].runs_left > 0;
			     n--) {
				model_step(&model, cpu);
				steps_left--;
			}
		}

		bool complete = ends_complete();
		if (model.n_delivered > model.n_traced || (complete && model.n_delivered < model.n_traced))
			fail_msg("seed %u: %u of %u runs delivered", seed, model.n_delivered, model.n_traced);
		n_lossy += model.n_delivered < model.n_traced;
		n_complete += complete;
	}
	assert_true(n_lossy > 1000 && n_complete > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(one_task_keeps_identical_and_empty_runs_on_any_cpu, set_up),
		cmocka_unit_test_setup(tasks_on_one_cpu_never_race, set_up),
		cmocka_unit_test_setup(overlapping_runs_hand_the_sink_on, set_up),
		cmocka_unit_test_setup(stopping_together_is_a_possible_gap_despite_later_chunks, set_up),
		cmocka_unit_test_setup(stopping_together_at_the_end_is_noticed, set_up),
		cmocka_unit_test_setup(a_task_that_is_only_starting_vouches_for_nothing, set_up),
		cmocka_unit_test_setup(an_exit_may_have_stopped_long_before_its_record, set_up),
		cmocka_unit_test_setup(a_chunk_proves_that_an_exit_came_before_it, set_up),
		cmocka_unit_test_setup(an_exit_is_safe_beside_a_task_that_ran_all_along, set_up),
		cmocka_unit_test_setup(a_run_within_anothers_copy_is_a_possible_gap, set_up),
		cmocka_unit_test_setup(a_task_that_turns_up_without_its_tracer_is_a_possible_gap, set_up),
		cmocka_unit_test_setup(records_that_rightly_come_without_a_tracer_are_no_gap, set_up),
		cmocka_unit_test_setup(a_repeated_chunk_is_dropped_and_is_a_gap, set_up),
		cmocka_unit_test_setup(identical_runs_far_apart_are_both_kept, set_up),
		cmocka_unit_test_setup(a_start_behind_an_empty_copy_is_a_possible_gap, set_up),
		cmocka_unit_test_setup(separate_sinks_do_not_race, set_up),
		cmocka_unit_test_setup(truncations_are_told_apart, set_up),
		cmocka_unit_test_setup(an_event_that_goes_off_after_an_empty_run_is_noticed, set_up),
		cmocka_unit_test_setup(a_trbe_fills_its_ring_and_never_repeats, set_up),
		cmocka_unit_test_setup(an_exec_without_a_mapping_was_privileged, set_up),
		cmocka_unit_test_setup(a_start_filter_does_not_follow_a_task, set_up),
		cmocka_unit_test_setup(the_backlog_shows_where_tasks_are_before_it_is_noted, set_up),
		cmocka_unit_test_setup(a_preempted_task_waits_until_it_shows_up_elsewhere, set_up),
		cmocka_unit_test_setup(no_interleaving_loses_trace_unnoticed, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
