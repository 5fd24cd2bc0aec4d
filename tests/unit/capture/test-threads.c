/* SPDX-License-Identifier: MIT */
/* Finding a target's threads, and the blockers. The target is this process. */
#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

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

TEST(a_regrant_finds_a_survivor_but_not_the_heir_of_its_number)
{
	_cleanup_(task_done) struct task orphan = TASK_NONE;
	struct gaps gaps = {0};
	pid_t pids[2]; /* the target, and a process that does not descend from it */

	FOREACH_ELEMENT(pid, pids) {
		assert_ok(*pid = fork());
		if (*pid == 0)
			_exit(prctl(PR_SET_PDEATHSIG, SIGKILL) ?: pause());
	}
	assert_ok(task_from_tid(pids[1], &orphan));
	for (unsigned reused = 0; reused < 2; reused++) {
		struct capture_order regrant = {
			.spec = {.scope = SCOPE_PROCESS, .pid = pids[0], .inherit = true},
			.generation = 1,
			.survivors = {orphan.id.start_ticks - reused, 1, {pids[1]}},
		};
		_cleanup_(threads_done) struct threads threads = {.order = &regrant};

		assert_ok(task_from_tid(pids[0], &threads.target));
		assert_ok(threads_scan(&threads, &gaps));
		assert_int_equal(threads_count(&threads), 2 - reused);
	}
	assert_null(gaps.lasting);
	FOREACH_ELEMENT(pid, pids)
		assert_true(kill(*pid, SIGKILL) == 0 && waitpid(*pid, NULL, 0) == *pid);
}

TEST(a_regrant_admits_to_threads_that_a_lone_thread_may_have_made)
{
	struct capture_order regrant = {.spec = {.scope = SCOPE_THREAD, .pid = getpid(), .inherit = true},
					.generation = 1};
	pthread_t thread;

	quit = false;
	assert_int_equal(pthread_create(&thread, NULL, spin, NULL), 0);
	for (unsigned older = 0; older < 2; older++) {
		_cleanup_(threads_done) struct threads threads = own_threads();
		struct gaps gaps = {0};

		regrant.adopt_since_ticks = older ? task_ticks_now() + 1 : 0;
		threads.order = &regrant;
		assert_ok(threads_scan(&threads, &gaps));
		assert_int_equal(gaps.lasting == NULL, older);
	}
	quit = true;
	assert_int_equal(pthread_join(thread, NULL), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_scan_that_missed_a_thread_says_so),
		cmocka_unit_test(a_running_thread_gets_time_to_finish_a_clone),
		cmocka_unit_test(blockers_report_only_the_cpus_that_they_got),
		cmocka_unit_test(a_regrant_finds_a_survivor_but_not_the_heir_of_its_number),
		cmocka_unit_test(a_regrant_admits_to_threads_that_a_lone_thread_may_have_made),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
