/* SPDX-License-Identifier: MIT */
#include "workload.h"

#include <signal.h>
#include <sys/wait.h>

#include "cleanup.h"
#include "exec-stop.h"
#include "pidfd.h"

int workload_hold(struct workload *workload, char *const *command, bool keep_off_stdout,
		  struct sinkd_error *error)
{
	/* If our parent left it ignored, the command's status would be lost. */
	(void)signal(SIGCHLD, SIG_DFL);

	workload->launch = sinkd_launch_new(command);
	if (keep_off_stdout)
		sinkd_launch_set_stdio(workload->launch, STDOUT_FILENO, STDERR_FILENO);
	return sinkd_launch_spawn(workload->launch, error);
}

int workload_run(struct workload *workload, struct outcome *outcome, struct sinkd_error *error)
{
	if (!workload->launch)
		return 0;

	int r = workload->watcher ? launch_run_with_exec_stop(workload->launch, workload->watcher, error)
				  : sinkd_launch_run(workload->launch, error);
	workload->running = outcome->command_ran = r >= 0;
	return r;
}

int workload_get_fd(const struct workload *workload)
{
	return workload->running ? sinkd_launch_get_pidfd(workload->launch) : -1;
}

void workload_reap(struct workload *workload, struct outcome *outcome)
{
	struct sinkd_error error;
	int status;

	workload->running = false;
	if (sinkd_launch_wait(workload->launch, &status, &error) < 0) {
		outcome_fail(outcome, &error);
		return;
	}
	outcome->command_ended = true;
	outcome->command_status =
		WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);

	/* The shell would have said so, had the command been its own child. */
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE &&
	    !workload->terminated)
		say("the command was ended by a signal: %s", strsignal(WTERMSIG(status)));
}

void workload_terminate(struct workload *workload)
{
	if (workload->running && !workload->terminated)
		workload->terminated = pidfd_signal(sinkd_launch_get_pidfd(workload->launch), SIGTERM) >= 0;
}

void workload_done(struct workload *workload)
{
	sinkd_launch_free(TAKE_PTR(workload->launch));
}
