/* SPDX-License-Identifier: MIT */
#include "exec-stop.h"

#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "message.h"

#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)

struct release {
	struct sinkd_launch *launch;
	struct sinkd_error *error;
	int result;
};

static void *run_launch(void *userdata)
{
	struct release *release = userdata;

	release->result = sinkd_launch_run(release->launch, release->error);
	return NULL;
}

/* Lets go of the child at its first stop. That is the exec, unless a signal has come before it. */
static void see_through_exec(pid_t child, struct sinkd_lease *lease)
{
	siginfo_t stop = {0};

	if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child, &stop, WEXITED | WSTOPPED | WNOWAIT)) < 0 ||
	    stop.si_code != CLD_TRAPPED)
		return;
	/* Leave replies once the worker has dealt with all that has happened. No stream of ours is open for
	 * it to end. */
	if (stop.si_status == EXEC_STOP)
		(void)sinkd_lease_leave(lease, NULL);
	(void)ptrace(PTRACE_DETACH, child, 0L, stop.si_status < NSIG ? (long)stop.si_status : 0L);
}

int launch_run_with_exec_stop(struct sinkd_launch *launch, struct sinkd_lease *lease,
			      struct sinkd_error *error)
{
	struct release release = {launch, error, 0};
	pid_t child = sinkd_launch_get_pid(launch);
	pthread_t thread;

	if (ptrace(PTRACE_SEIZE, child, 0L, (long)PTRACE_O_TRACEEXEC) < 0)
		return sinkd_launch_run(launch, error);

	/* Running the launch waits for the exec, which a child that has stopped for a signal would never
	 * reach. */
	int r = -pthread_create(&thread, NULL, run_launch, &release);
	if (r < 0)
		return error_set(error, SINKD_ERROR_FAILED, r, "cannot start a thread: %m");
	see_through_exec(child, lease);
	(void)pthread_join(thread, NULL);
	return release.result;
}
