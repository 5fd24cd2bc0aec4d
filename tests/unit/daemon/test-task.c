/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "credentials.h"
#include "pidfd.h"

#define SOMEONE 64000

/* A child that runs a function, reports the id of a thread of its own, and waits to be killed. */
struct child {
	pid_t pid;
	pid_t reported;
	struct task task;
};

static int report_fd;

static void *report_and_wait(void *unused _unused_)
{
	pid_t tid = gettid();

	if (write(report_fd, &tid, sizeof(tid)) == sizeof(tid))
		for (;;)
			pause();
	_exit(1);
}

static struct child spawn(bool (*prepare)(void))
{
	struct child child = {.task = TASK_NONE};
	int fds[2];

	assert_ok(pipe(fds));
	child.pid = fork();
	if (child.pid == 0) {
		report_fd = fds[1];
		if (prepare && !prepare())
			_exit(1);
		(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
		report_and_wait(NULL);
	}
	close(fds[1]);
	bool prepared = read(fds[0], &child.reported, sizeof(pid_t)) == sizeof(pid_t);
	close(fds[0]);
	if (!prepared) {
		(void)waitpid(child.pid, NULL, 0);
		skip();
	}
	assert_ok(task_from_tid(child.pid, &child.task));
	return child;
}

static void reap(struct child *child)
{
	if (child->pid > 0 && kill(child->pid, SIGKILL) == 0)
		(void)waitpid(child->pid, NULL, 0);
	child->pid = 0;
}

static void child_done(struct child *child)
{
	reap(child);
	task_done(&child->task);
}

#define _cleanup_child_ _cleanup_(child_done)

/* Root holds capabilities, and so is no ordinary caller. */
static struct credentials caller(void)
{
	_cleanup_(task_done) struct task self = TASK_NONE;
	struct credentials credentials = {.uid = getuid() ?: SOMEONE, .gid = getuid() ? getgid() : SOMEONE};

	assert_ok(task_from_tid(getpid(), &self));
	assert_ok(task_read_user_namespace(&self, &credentials.user_namespace));
	return credentials;
}

static bool become_caller(void)
{
	if (getuid() == 0 && (setgid(SOMEONE) < 0 || setuid(SOMEONE) < 0))
		return false;
	return prctl(PR_SET_DUMPABLE, 1) == 0;
}

static bool hide(void)
{
	return become_caller() && prctl(PR_SET_DUMPABLE, 0) == 0;
}

static bool keep_capabilities(void)
{
	return getuid() == 0 && prctl(PR_SET_KEEPCAPS, 1) == 0 && become_caller();
}

static bool keep_saved_root(void)
{
	return setgid(SOMEONE) == 0 && setresuid(SOMEONE, SOMEONE, 0) == 0;
}

static bool enter_own_namespace(void)
{
	return become_caller() && unshare(CLONE_NEWUSER) == 0;
}

static bool take_odd_name(void)
{
	return prctl(PR_SET_NAME, ") 1 2\nUid:\t7") == 0;
}

static bool leave_a_thread_behind(void)
{
	pthread_t thread;

	if (become_caller() && pthread_create(&thread, NULL, report_and_wait, NULL) == 0)
		syscall(SYS_exit, 0);
	return false;
}

/* Without CAP_SYS_PTRACE, as in many containers, root cannot see another user's namespace. */
static enum verdict judge(const struct child *child)
{
	struct credentials credentials = caller();
	enum verdict verdict = credentials_judge(&credentials, &child->task);
	uint64_t inode;

	if (verdict == VERDICT_UNREADABLE && task_read_user_namespace(&child->task, &inode) == -EACCES)
		skip();
	return verdict;
}

TEST(a_pidfd_and_a_number_name_the_same_task)
{
	_cleanup_child_ struct child child = spawn(take_odd_name);
	_cleanup_(task_done) struct task again = TASK_NONE, self = TASK_NONE;
	struct task_status status;
	struct task_id lineage[2];

	assert_ok(task_from_pidfd(child.task.pidfd, &again));
	assert_ok(task_from_tid(getpid(), &self));
	assert_true(task_id_equal(again.id, child.task.id) && again.id.start_ticks >= self.id.start_ticks);
	assert_ok(task_read_status(&again, &status));
	assert_true(status.parent == getpid() && status.uids[0] == getuid() && !status.exiting);
	assert_int_equal(task_read_lineage(&again, lineage, 2), 2);
	assert_true(task_id_equal(lineage[0], again.id) && task_id_equal(lineage[1], self.id));
}

TEST(what_is_no_task_is_refused)
{
	_cleanup_close_ int file = open("/dev/null", O_RDONLY);
	struct task task;

	assert_int_equal(task_from_pidfd(file, &task), -EBADF);
	assert_int_equal(task_from_tid(0, &task), -ESRCH);
	assert_int_equal(task_from_tid(-1, &task), -ESRCH);
	assert_int_equal(task_from_tid(INT32_MAX, &task), -ESRCH);
}

TEST(an_exit_is_not_lost_access)
{
	_cleanup_child_ struct child child = spawn(become_caller);
	struct task_status status;
	struct cpuset affinity;
	struct task again;
	siginfo_t info;

	assert_false(task_has_exited(&child.task));
	assert_ok(kill(child.pid, SIGKILL));
	assert_ok(waitid(P_PID, (id_t)child.pid, &info, WEXITED | WNOWAIT));
	assert_true(task_has_exited(&child.task));
	assert_int_equal(judge(&child), VERDICT_EXITED);

	reap(&child);
	assert_int_equal(judge(&child), VERDICT_EXITED);
	assert_int_equal(task_read_status(&child.task, &status), -ESRCH);
	assert_int_equal(task_read_process_affinity(&child.task, &affinity), -ESRCH);
	assert_int_equal(task_from_pidfd(child.task.pidfd, &again), -ESRCH);
}

TEST(a_process_outlives_its_first_thread)
{
	_cleanup_child_ struct child child = spawn(leave_a_thread_behind);
	_cleanup_(task_done) struct task thread = TASK_NONE;
	struct cpuset affinity;

	assert_ok(task_from_tid(child.reported, &thread));
	assert_true(thread.pid == child.pid && thread.id.tid != child.pid);
	assert_false(task_has_exited(&child.task));
	assert_ok(task_read_process_affinity(&child.task, &affinity));
	assert_int_equal(judge(&child), VERDICT_ALLOWED);
}

TEST(only_the_same_ids_may_trace)
{
	_cleanup_child_ struct child child = spawn(become_caller);
	struct credentials other = caller();

	other.gid++;
	assert_int_equal(credentials_judge(&other, &child.task), VERDICT_OTHER_GROUP);
	other.uid++;
	assert_int_equal(credentials_judge(&other, &child.task), VERDICT_OTHER_USER);
	assert_int_equal(judge(&child), VERDICT_ALLOWED);

	other = caller();
	other.user_namespace++;
	assert_int_equal(credentials_judge(&other, &child.task), VERDICT_OTHER_NAMESPACE);
}

static void expect_verdict(bool (*prepare)(void), enum verdict expected)
{
	_cleanup_child_ struct child child = spawn(prepare);

	assert_string_equal(verdict_describe(judge(&child)), verdict_describe(expected));
}

TEST(a_task_that_is_not_dumpable_is_off_limits)
{
	expect_verdict(hide, VERDICT_NOT_DUMPABLE);
}

TEST(a_task_with_capabilities_is_off_limits)
{
	expect_verdict(keep_capabilities, VERDICT_PRIVILEGED);
}

TEST(a_task_that_can_return_to_root_is_off_limits)
{
	expect_verdict(keep_saved_root, VERDICT_OTHER_USER);
}

TEST(capabilities_in_ones_own_namespace_do_not_count)
{
	expect_verdict(enter_own_namespace, VERDICT_ALLOWED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pidfd_and_a_number_name_the_same_task),
		cmocka_unit_test(what_is_no_task_is_refused),
		cmocka_unit_test(an_exit_is_not_lost_access),
		cmocka_unit_test(a_process_outlives_its_first_thread),
		cmocka_unit_test(only_the_same_ids_may_trace),
		cmocka_unit_test(a_task_that_is_not_dumpable_is_off_limits),
		cmocka_unit_test(a_task_with_capabilities_is_off_limits),
		cmocka_unit_test(a_task_that_can_return_to_root_is_off_limits),
		cmocka_unit_test(capabilities_in_ones_own_namespace_do_not_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
