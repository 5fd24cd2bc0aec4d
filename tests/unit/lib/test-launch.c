/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <signal.h>
#include <sinkd/sinkd.h>
#include <sys/wait.h>

#include "pidfd.h"
#include "testing.h"

DEFINE_CLEANUP(struct sinkd_launch *, sinkd_launch_free)
#define _cleanup_launch_ _cleanup_(sinkd_launch_freep)

#define SHELL(script) sinkd_launch_new((char *[]){"sh", "-c", script, NULL})

static struct sinkd_error error;

/* Gives the end from which to read the child's output. */
static int spawn_piped(struct sinkd_launch *launch)
{
	int fds[2];

	assert_ok(pipe2(fds, O_CLOEXEC));
	sinkd_launch_set_stdio(launch, STDOUT_FILENO, fds[1]);
	close(fds[1]);
	assert_ok(sinkd_launch_spawn(launch, &error));
	return fds[0];
}

static void assert_output(int fd, const char *expected)
{
	char text[256] = "";

	assert_ok(read(fd, text, sizeof(text) - 1));
	assert_string_equal(text, expected);
}

static int run(struct sinkd_launch *launch)
{
	int status;

	assert_ok(sinkd_launch_run(launch, &error));
	assert_ok(sinkd_launch_wait(launch, &status, &error));
	return status;
}

TEST(runs_as_it_was_set_up)
{
	_cleanup_launch_ struct sinkd_launch *launch = SHELL("echo $WORD $(pwd); exit 3");

	sinkd_launch_set_environment(launch, (char *[]){"WORD=in", NULL});
	sinkd_launch_set_directory(launch, "/proc");
	_cleanup_close_ int output = spawn_piped(launch);
	assert_int_equal(run(launch), W_EXITCODE(3, 0));
	assert_output(output, "in /proc\n");
}

TEST(a_failed_exec_is_reported)
{
	_cleanup_launch_ struct sinkd_launch *launch = sinkd_launch_new((char *[]){"/no/such/program", NULL});
	int status;

	assert_ok(sinkd_launch_spawn(launch, &error));
	assert_int_equal(sinkd_launch_run(launch, &error), -ENOENT);
	assert_int_equal(error.kind, SINKD_ERROR_EXEC);
	assert_contains(error.message, "/no/such/program");
	assert_ok(sinkd_launch_wait(launch, &status, &error));
	assert_int_equal(status, W_EXITCODE(127, 0));
}

TEST(a_setters_failure_comes_from_spawn)
{
	_cleanup_launch_ struct sinkd_launch *launch = SHELL("true");

	sinkd_launch_set_directory(launch, "/no/such/folder");
	sinkd_launch_reset_signal(launch, -1);
	assert_int_equal(sinkd_launch_spawn(launch, &error), -ENOENT);
	assert_contains(error.message, "/no/such/folder");
	assert_int_equal(sinkd_launch_spawn(NULL, &error), -ENOMEM);
}

TEST(a_freed_child_never_runs)
{
	struct sinkd_launch *launch = SHELL("echo ran");
	_cleanup_close_ int output = spawn_piped(launch);
	pid_t pid = sinkd_launch_get_pid(launch);

	sinkd_launch_free(launch);
	assert_output(output, "");
	assert_int_equal(waitpid(pid, NULL, WNOHANG), -1);
}

TEST(a_child_whose_parent_dies_never_runs)
{
	int fds[2];
	int status;

	assert_ok(pipe2(fds, O_CLOEXEC));
	pid_t parent = fork();
	if (parent == 0) {
		struct sinkd_launch *launch = SHELL("echo ran");

		sinkd_launch_set_stdio(launch, STDOUT_FILENO, fds[1]);
		if (sinkd_launch_spawn(launch, NULL) >= 0)
			raise(SIGKILL);
		_exit(EXIT_FAILURE);
	}
	close(fds[1]);
	assert_output(fds[0], "");
	assert_int_equal(waitpid(parent, &status, 0), parent);
	assert_int_equal(status, SIGKILL);
	close(fds[0]);
}

TEST(a_held_child_keeps_no_pipe_of_the_hosts_open)
{
	_cleanup_launch_ struct sinkd_launch *launch = SHELL("true");
	int fds[2];

	assert_ok(pipe2(fds, O_CLOEXEC));
	assert_ok(sinkd_launch_spawn(launch, &error));
	close(fds[1]);
	assert_output(fds[0], "");
	close(fds[0]);
}

TEST(a_child_killed_while_held_is_reported)
{
	_cleanup_launch_ struct sinkd_launch *launch = SHELL("true");

	assert_ok(sinkd_launch_spawn(launch, &error));
	assert_ok(pidfd_signal(sinkd_launch_get_pidfd(launch), SIGKILL));
	assert_int_equal(sinkd_launch_run(launch, &error), -ESRCH);
	assert_ok(sinkd_launch_wait(launch, NULL, &error));
}

TEST(signals_are_unblocked_and_reset_on_request)
{
	_cleanup_launch_ struct sinkd_launch *launch = SHELL("kill -USR1 $$; kill -USR2 $$");
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	assert_ok(sigprocmask(SIG_BLOCK, &blocked, NULL));
	assert_true(signal(SIGUSR1, SIG_IGN) != SIG_ERR && signal(SIGUSR2, SIG_IGN) != SIG_ERR);

	sinkd_launch_reset_signal(launch, SIGUSR2);
	assert_ok(sinkd_launch_spawn(launch, &error));
	assert_int_equal(run(launch), SIGUSR2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(runs_as_it_was_set_up),
		cmocka_unit_test(a_failed_exec_is_reported),
		cmocka_unit_test(a_setters_failure_comes_from_spawn),
		cmocka_unit_test(a_freed_child_never_runs),
		cmocka_unit_test(a_child_whose_parent_dies_never_runs),
		cmocka_unit_test(a_held_child_keeps_no_pipe_of_the_hosts_open),
		cmocka_unit_test(a_child_killed_while_held_is_reported),
		cmocka_unit_test(signals_are_unblocked_and_reset_on_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
