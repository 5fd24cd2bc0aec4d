/* SPDX-License-Identifier: MIT */
/* Finding a target's threads, and the blockers. The target is this process. */
#include "threads.h"

#include <pthread.h>
#include <sched.h>

#include "blockers.h"
#include "testing.h"

static struct capture_order order;
static _Atomic bool quit;
static int entries_left = -1;

static void *spin(_unused_ void *argument)
{
	while (!quit)
		;
	return NULL;
}

/* Reading a task directory ends early if the thread that it last gave has exited. */
pid_t __real_next_numbered_entry(DIR *directory);
pid_t __wrap_next_numbered_entry(DIR *directory)
{
	return entries_left-- == 0 ? 0 : __real_next_numbered_entry(directory);
}

static struct threads own_threads(void)
{
	struct threads threads = {.order = &order};

	assert_ok(task_from_tid(getpid(), &threads.target));
	return threads;
}

TEST(a_scan_that_missed_a_thread_says_so)
{
	_cleanup_(threads_done) struct threads threads = own_threads();
	pthread_t thread;

	quit = false;
	assert_int_equal(pthread_create(&thread, NULL, spin, NULL), 0);
	entries_left = 1;
	assert_ok(threads_scan(&threads, NULL));
	assert_true(threads.incomplete);
	assert_ok(threads_scan(&threads, NULL));
	assert_false(threads.incomplete);
	assert_int_equal(threads_count(&threads), 2);
	quit = true;
	assert_int_equal(pthread_join(thread, NULL), 0);
}

TEST(a_running_thread_gets_time_to_finish_a_clone)
{
	_cleanup_(threads_done) struct threads threads = own_threads();
	pthread_t thread;

	quit = false;
	assert_int_equal(pthread_create(&thread, NULL, spin, NULL), 0);
	assert_ok(threads_scan(&threads, NULL));
	uint64_t start = now_nsec(CLOCK_MONOTONIC);
	threads_await_clones(&threads, threads_count(&threads) - 1);
	uint64_t waited = now_nsec(CLOCK_MONOTONIC) - start;
	quit = true;
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_true(waited >= NSEC_PER_SEC / 100);
}

TEST(blockers_report_only_the_cpus_that_they_got)
{
	struct blockers *blockers = blockers_new();
	struct cpuset here = cpus_only((unsigned)sched_getcpu()),
		      wanted = cpus_or(here, cpus_only(CPUS_MAX - 1));

	struct cpuset got = blockers_sweep(blockers, wanted, 60 * NSEC_PER_SEC);
	assert_true(cpuset_equal(&got, &here));
	assert_false(cpus_any(blockers_held(blockers)));

	assert_true(blockers_seize(blockers, wanted, wanted, 60 * NSEC_PER_SEC));
	got = blockers_held(blockers);
	assert_true(cpuset_equal(&got, &here));
	blockers_let_go(blockers, here);
	assert_false(cpus_any(blockers_held(blockers)));
	blockers_free(blockers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_scan_that_missed_a_thread_says_so),
		cmocka_unit_test(a_running_thread_gets_time_to_finish_a_clone),
		cmocka_unit_test(blockers_report_only_the_cpus_that_they_got),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
