/* SPDX-License-Identifier: MIT */
/*
 * Drives the worker's events, drains and log against the model. A task makes 100 KB of trace a
 * millisecond.
 */
#include "model/model.h"

#include "testing.h"

#define TRBES .cpus_per_sink = 1

static void assert_whole(const struct outcome *run)
{
	assert_true(run->made > 0);
	assert_int_equal(run->kept, run->made);
	assert_int_equal(run->n_gaps, run->gaps[SINKD_GAP_SINK_PAUSE]);
	assert_int_equal(run->last.kind, CAPTURE_DONE);
}

TEST(every_strategy_keeps_ten_buffers_of_trace)
{
	for (unsigned i = 0; i < 18; i++) {
		struct outcome run = model_run((struct machine){
			.scope = i % 2 ? SCOPE_CPUS : SCOPE_PROCESS,
			.drain = (enum drain_mode[]){DRAIN_AUTO, DRAIN_GAPLESS, DRAIN_EXACT}[i / 2 % 3],
			.cpus_per_sink = 1U << i / 6,
			.n_tasks = 3,
			.run_nsec = 100 * MSEC,
		});

		assert_whole(&run);
	}
}

TEST(without_a_timer_an_etr_wraps_and_says_so)
{
	struct outcome run = model_run((struct machine){.drain = DRAIN_OFF, .run_nsec = 100 * MSEC});

	assert_in_range(run.kept, MIB - 64, MIB);
	assert_int_equal(run.gaps[SINKD_GAP_SINK_WRAP], 1);
	assert_int_equal(run.most_held, 0);
}

TEST(a_late_timer_costs_one_gap_and_tracing_goes_on)
{
	struct outcome etr = model_run(
		(struct machine){.sink_size = MIB / 2, .run_nsec = 200 * MSEC, .late_nsec = 20 * MSEC});
	struct outcome trbe =
		model_run((struct machine){TRBES, .run_nsec = 200 * MSEC, .late_nsec = 20 * MSEC});

	assert_in_range(etr.made - etr.kept, 1, 2 * MIB);
	assert_true(etr.gaps[SINKD_GAP_SINK_WRAP] > 0);
	assert_in_range(trbe.made - trbe.kept, 1, 2 * MIB);
	assert_true(trbe.gaps[SINKD_GAP_RING_FULL] > 0);
	assert_int_equal(trbe.gaps[SINKD_GAP_CONTENTION], 0);
}

TEST(a_trbe_pauses_once_a_lap_and_that_is_one_gap)
{
	struct outcome run = model_run((struct machine){TRBES, .bytes_per_usec = 4, .run_nsec = 2500 * MSEC});

	assert_whole(&run);
	assert_int_equal(run.n_pauses, run.made / MIB);
	assert_int_equal(run.n_gaps, 1);
	assert_contains(run.gap_text, "(9 times)");
	assert_int_equal(run.most_held, 0);

	run = model_run((struct machine){TRBES, .n_tasks = 4, .run_nsec = 10 * MSEC});
	assert_whole(&run);
	assert_int_equal(run.n_gaps, 0);
}

TEST(without_a_timer_a_trbe_wakes_the_worker_at_each_half)
{
	for (unsigned cpu_wide = 0; cpu_wide < 2; cpu_wide++) {
		struct outcome run =
			model_run((struct machine){TRBES, .scope = cpu_wide ? SCOPE_CPUS : SCOPE_PROCESS,
						   .drain = DRAIN_OFF, .run_nsec = 100 * MSEC});

		assert_whole(&run);
		assert_in_range(run.n_pauses, run.made / (MIB / 2), 2 * run.made / (MIB / 2));
	}
}

TEST(only_several_busy_trbes_are_copied_by_several_threads)
{
	struct machine machine = {TRBES, .aux_size = 4 * MIB, .run_nsec = 30 * MSEC};

	assert_int_equal(model_run(machine).n_threads, 1);
	machine.n_tasks = 4;
	struct outcome run = model_run(machine);
	assert_whole(&run);
	assert_int_equal(run.n_threads, 4);
}

TEST(brakes_need_leave_and_then_guard_every_cpu)
{
	struct machine machine = {.n_cpus = 8, TRBES, .n_tasks = 2, .run_nsec = 30 * MSEC};
	struct outcome run = model_run(machine);

	assert_false(run.has_brakes);
	assert_int_equal(run.most_guarded, 2);

	machine.may_brake = true;
	run = model_run(machine);
	assert_true(run.has_brakes);
	assert_int_equal(run.most_guarded, 8);
}

TEST(kernel_trace_is_drained_only_when_the_sink_shows_the_need)
{
	struct machine machine = {
		.scope = SCOPE_CPUS, .kernel = true, .bytes_per_usec = 10, .run_nsec = 500 * MSEC};
	struct outcome run = model_run(machine);

	assert_int_equal(run.kept, run.made);
	assert_int_equal(run.n_gaps, run.gaps[SINKD_GAP_DRAIN_WINDOW]);
	assert_in_range(run.n_chunks, run.made / MIB, run.made / (MIB / 2));

	for (machine.write_pointer = POINTER_STANDS_STILL; machine.write_pointer <= POINTER_SCATTERED;
	     machine.write_pointer++) {
		run = model_run(machine);
		assert_int_equal(run.kept, run.made);
		assert_true(run.n_chunks > run.made / (MIB / 8));
	}
}

TEST(readers_that_are_traced_themselves_get_large_batches_in_time)
{
	struct machine machine = {TRBES, .scope = SCOPE_CPUS, .bytes_per_usec = 10, .reader_per_usec = 100,
				  .run_nsec = 1000 * MSEC};

	assert_true(model_run(machine).n_reports > 50);
	machine.kernel = true;
	struct outcome run = model_run(machine);
	assert_whole(&run);
	assert_false(run.outran_the_reader);
	assert_in_range(run.n_reports, 5, 15);
}

TEST(a_cpu_wide_drain_takes_as_few_cpus_as_it_can)
{
	struct machine machine = {
		.n_cpus = 144, TRBES, .scope = SCOPE_CPUS, .n_tasks = 8, .run_nsec = 30 * MSEC};
	struct outcome run = model_run(machine);

	assert_whole(&run);
	assert_int_equal(run.most_held, 0);

	machine.cpus_per_sink = 8;
	machine.bytes_per_usec = 20;
	run = model_run(machine);
	assert_whole(&run);
	assert_int_equal(run.most_held, 8);
	assert_int_equal(run.traced_holds, 0);
}

TEST(slow_stops_at_most_double_the_targets_time)
{
	for (unsigned cpu_wide = 0; cpu_wide < 2; cpu_wide++) {
		struct outcome run =
			model_run((struct machine){.scope = cpu_wide ? SCOPE_CPUS : SCOPE_PROCESS,
						   .stop_nsec = 40 * MSEC,
						   .run_nsec = 1000 * MSEC});

		assert_in_range(run.elapsed, 1000 * MSEC, 2600 * MSEC);
		assert_true(run.kept > 20 * MIB && run.kept < run.made && run.n_gaps > 0);
	}
}

TEST(slow_stops_are_rare_while_the_buffer_allows)
{
	struct outcome run = model_run(
		(struct machine){.stop_nsec = 20 * MSEC, .bytes_per_usec = 2, .run_nsec = 2000 * MSEC});

	assert_whole(&run);
	assert_in_range(run.elapsed, 2000 * MSEC, 2350 * MSEC);
}

TEST(a_slow_sink_soon_follows_a_burst_after_a_quiet_start)
{
	struct outcome run = model_run((struct machine){.stop_nsec = 30 * MSEC,
							.bytes_per_usec = 30,
							.quiet_nsec = 50 * MSEC,
							.run_nsec = 500 * MSEC});

	/* The burst goes unnoticed for at most eight times as long as a stop takes. */
	assert_in_range(run.made - run.kept, 1, 8 * 30 * 30000);
	assert_int_equal(run.n_gaps, 1);
}

TEST(a_slow_sinks_chunk_fits_beside_the_one_before)
{
	struct outcome run = model_run(
		(struct machine){.stop_nsec = 30 * MSEC, .bytes_per_usec = 10, .run_nsec = 1500 * MSEC});

	assert_whole(&run);
}

TEST(gapless_pays_for_slow_stops_instead_of_losing_trace)
{
	struct outcome run = model_run(
		(struct machine){.drain = DRAIN_GAPLESS, .stop_nsec = 40 * MSEC, .run_nsec = 100 * MSEC});

	assert_whole(&run);
}

TEST(the_timer_suits_an_etr_buffer_that_the_driver_has_shrunk)
{
	struct outcome run =
		model_run((struct machine){.aux_size = 64 * MIB, .sink_size = MIB, .run_nsec = 200 * MSEC});

	assert_whole(&run);
}

TEST(only_gapless_and_exact_wait_for_a_slow_reader)
{
	for (unsigned cpus_per_sink = 1; cpus_per_sink <= 4; cpus_per_sink *= 4) {
		struct machine machine = {.cpus_per_sink = cpus_per_sink,
					  .n_tasks = 2,
					  .reader_per_usec = 20,
					  .run_nsec = 100 * MSEC};

		assert_true(model_run(machine).outran_the_reader);
		for (unsigned exact = 0; exact < 2; exact++) {
			machine.drain = exact ? DRAIN_EXACT : DRAIN_GAPLESS;
			struct outcome run = model_run(machine);

			assert_whole(&run);
			assert_false(run.outran_the_reader);
		}
	}
}

/* The reader takes a tenth of what the task makes, so a hold that keeps up with it must take nine tenths. */
TEST(a_slow_reader_does_not_stall_another_users_task)
{
	for (unsigned exact = 0; exact < 2; exact++) {
		struct machine machine = {.drain = exact ? DRAIN_EXACT : DRAIN_GAPLESS,
					  .bytes_per_usec = 20,
					  .reader_per_usec = 2,
					  .run_nsec = 600 * MSEC};

		assert_false(model_run(machine).outran_the_reader);
		machine.has_neighbour = true;
		struct outcome run = model_run(machine);
		assert_whole(&run);
		assert_in_range(run.neighbour_stall, 1, 30 * MSEC);
		assert_true(run.neighbour_ran > run.elapsed / 5);
	}
}

/* That time is neither idle nor the target's, but no other task wants the CPU, so the holds need not give
 * way. */
TEST(a_slow_stop_is_not_taken_for_other_work)
{
	for (unsigned exact = 0; exact < 2; exact++) {
		struct outcome run = model_run((struct machine){.drain = exact ? DRAIN_EXACT : DRAIN_GAPLESS,
								.stop_nsec = 8 * MSEC,
								.bytes_per_usec = 20,
								.reader_per_usec = 2,
								.run_nsec = 600 * MSEC});

		assert_whole(&run);
		assert_false(run.outran_the_reader);
	}
}

/* Each task is bound to its CPU, so with as many tasks as CPUs, the anchor is always in one's way. */
TEST(only_exact_keeps_tasks_that_stop_together)
{
	for (unsigned cpus_per_sink = 2; cpus_per_sink <= 4; cpus_per_sink *= 2) {
		struct machine machine = {.drain = DRAIN_GAPLESS,
					  .cpus_per_sink = cpus_per_sink,
					  .n_tasks = 4,
					  .burst_nsec = 3 * MSEC,
					  .bytes_per_usec = 20,
					  .run_nsec = 100 * MSEC};
		struct outcome run = model_run(machine);

		assert_true(run.kept < run.made && run.gaps[SINKD_GAP_SINK_RACE] > 0);
		machine.drain = DRAIN_EXACT;
		run = model_run(machine);
		assert_whole(&run);
		assert_int_equal(run.most_anchors, 4 / cpus_per_sink);
		assert_in_range(run.longest_anchorage, 1, 10 * MSEC);
		assert_int_equal(run.n_foreign, 0);
	}
}

TEST(a_race_while_the_anchor_is_preempted_is_reported)
{
	struct outcome run = model_run((struct machine){.drain = DRAIN_EXACT,
							.n_tasks = 2,
							.burst_nsec = 3 * MSEC,
							.preempts_anchors = true,
							.run_nsec = 30 * MSEC});

	assert_true(run.kept < run.made && run.gaps[SINKD_GAP_SINK_RACE] > 0);
}

TEST(an_anchor_leaves_nothing_behind)
{
	struct machine machine = {.drain = DRAIN_EXACT,
				  .on_exec = true,
				  .leaves_a_child = true,
				  .sleep_nsec = 500 * MSEC,
				  .run_nsec = MSEC};
	struct outcome run = model_run(machine);

	assert_whole(&run);
	assert_in_range(run.n_chunks, 1, 2);
	assert_int_equal(run.most_anchors, 1);
	assert_int_equal(run.n_anchors, 0);

	machine.cpus_per_sink = 1;
	assert_int_equal(model_run(machine).most_anchors, 0);
}

TEST(a_worker_sleeps_with_a_few_threads_and_watches_many_by_timer)
{
	struct machine machine = {.sleep_nsec = 500 * MSEC, .run_nsec = 30 * MSEC};
	struct outcome few = model_run(machine);

	assert_whole(&few);
	assert_true(few.eager && few.n_sleeps < 50);
	machine.idle_threads = 20;
	struct outcome many = model_run(machine);
	assert_whole(&many);
	assert_false(many.eager);
	assert_int_equal(many.n_events, 21 * 4 * 2);
}

TEST(too_many_threads_are_refused_before_any_event_is_opened)
{
	struct outcome run = model_run((struct machine){.idle_threads = 20, .file_limit = 64 + 9 * 20});

	assert_int_equal(run.last.failure.error, -EDQUOT);
	assert_contains(run.last.failure.message, "has 21 threads, and on 4 CPUs sinkd can attach to 20;");
	assert_int_equal(run.n_events, 0);
}

TEST(a_trickle_of_trace_is_reported_ten_times_a_second)
{
	struct outcome run = model_run(
		(struct machine){.aux_size = 64 * KIB, .bytes_per_usec = 1, .run_nsec = 1000 * MSEC});

	assert_whole(&run);
	assert_true(run.n_chunks > 500);
	assert_in_range(run.n_reports, 10, 25);
}

TEST(only_arm_waits_for_the_exec)
{
	struct machine machine = {.on_exec = true, .run_nsec = 100 * MSEC};
	struct outcome run = model_run(machine);

	assert_whole(&run);
	machine.arm = true;
	run = model_run(machine);
	assert_int_equal(run.kept, run.made / 2);
	assert_int_equal(run.n_gaps, 0);
}

TEST(the_last_answer_tells_of_tasks_that_live_on)
{
	assert_false(model_run((struct machine){.run_nsec = MSEC}).last.tasks_alive);
	assert_true(model_run((struct machine){.run_nsec = MSEC, .leaves_a_child = true}).last.tasks_alive);
}

TEST(a_worker_that_fails_saves_its_last_chunk)
{
	struct outcome run =
		model_run((struct machine){.drain = DRAIN_OFF, .garbage_at = 5 * MSEC, .run_nsec = 9 * MSEC});

	assert_int_equal(run.last.kind, CAPTURE_FAILED);
	assert_int_equal(run.kept, run.made);
}

TEST(a_log_that_takes_no_more_ends_in_a_whole_frame)
{
	struct outcome run = model_run((struct machine){.log_limit = 3 * MIB, .run_nsec = 100 * MSEC});

	assert_int_equal(run.last.kind, CAPTURE_FAILED);
	assert_in_range(run.kept, 2 * MIB, 3 * MIB);
}

TEST(the_drivers_enomem_is_told_apart)
{
	struct failure failure =
		model_run((struct machine){.n_cpus = 144, TRBES, .trace_ids = 111}).last.failure;

	assert_int_equal(failure.error, -EDQUOT);
	assert_contains(failure.message, "only 111 of these 144 CPUs");
	assert_contains(failure.message, "-C 0-110");
	struct outcome run =
		model_run((struct machine){.n_cpus = 111, TRBES, .trace_ids = 111, .run_nsec = MSEC});
	assert_whole(&run);

	failure = model_run((struct machine){.sink_taken = true}).last.failure;
	assert_int_equal(failure.error, -EBUSY);
	assert_contains(failure.message, "outside sinkd");

	failure = model_run((struct machine){.largest_ring = MIB / 2}).last.failure;
	assert_int_equal(failure.error, -ENOMEM);
	assert_contains(failure.message, "a smaller one");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_strategy_keeps_ten_buffers_of_trace),
		cmocka_unit_test(without_a_timer_an_etr_wraps_and_says_so),
		cmocka_unit_test(a_late_timer_costs_one_gap_and_tracing_goes_on),
		cmocka_unit_test(a_trbe_pauses_once_a_lap_and_that_is_one_gap),
		cmocka_unit_test(without_a_timer_a_trbe_wakes_the_worker_at_each_half),
		cmocka_unit_test(only_several_busy_trbes_are_copied_by_several_threads),
		cmocka_unit_test(brakes_need_leave_and_then_guard_every_cpu),
		cmocka_unit_test(kernel_trace_is_drained_only_when_the_sink_shows_the_need),
		cmocka_unit_test(readers_that_are_traced_themselves_get_large_batches_in_time),
		cmocka_unit_test(a_cpu_wide_drain_takes_as_few_cpus_as_it_can),
		cmocka_unit_test(slow_stops_at_most_double_the_targets_time),
		cmocka_unit_test(slow_stops_are_rare_while_the_buffer_allows),
		cmocka_unit_test(a_slow_sink_soon_follows_a_burst_after_a_quiet_start),
		cmocka_unit_test(a_slow_sinks_chunk_fits_beside_the_one_before),
		cmocka_unit_test(gapless_pays_for_slow_stops_instead_of_losing_trace),
		cmocka_unit_test(the_timer_suits_an_etr_buffer_that_the_driver_has_shrunk),
		cmocka_unit_test(only_gapless_and_exact_wait_for_a_slow_reader),
		cmocka_unit_test(a_slow_reader_does_not_stall_another_users_task),
		cmocka_unit_test(a_slow_stop_is_not_taken_for_other_work),
		cmocka_unit_test(only_exact_keeps_tasks_that_stop_together),
		cmocka_unit_test(a_race_while_the_anchor_is_preempted_is_reported),
		cmocka_unit_test(an_anchor_leaves_nothing_behind),
		cmocka_unit_test(a_worker_sleeps_with_a_few_threads_and_watches_many_by_timer),
		cmocka_unit_test(too_many_threads_are_refused_before_any_event_is_opened),
		cmocka_unit_test(a_trickle_of_trace_is_reported_ten_times_a_second),
		cmocka_unit_test(only_arm_waits_for_the_exec),
		cmocka_unit_test(the_last_answer_tells_of_tasks_that_live_on),
		cmocka_unit_test(a_worker_that_fails_saves_its_last_chunk),
		cmocka_unit_test(a_log_that_takes_no_more_ends_in_a_whole_frame),
		cmocka_unit_test(the_drivers_enomem_is_told_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
