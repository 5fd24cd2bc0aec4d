/*
 * A service of three forked workers, which serve COUNT requests every --pause, until the --linger gate opens.
 * Worker N prints "worker_N PID". On SIGUSR1 a worker calls last_call(), which writes through a null pointer.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

enum {
	WORKERS = 3
};

DEFINE_COUNTED(serve)

static volatile sig_atomic_t doomed;
static int *volatile nowhere;

static void doom(int signal)
{
	doomed = signal;
}

/* perf shows branches, so a function that crashed before its first one would not appear. */
__attribute__((noinline)) static void last_call(void)
{
	for (volatile int steps = 3; steps > 0; steps--)
		continue;
	*nowhere = 1;
}

static _Noreturn void work(const struct workload *workload, int number)
{
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	dprintf(STDOUT_FILENO, "worker_%d %d\n", number, getpid());
	for (;;) {
		call_serve(workload->counts[0]);
		(void)usleep((useconds_t)workload->pause_usec);
		if (doomed)
			last_call();
	}
}

int main(int argc, char **argv)
{
	struct workload workload = workload_parse(argc, argv, 1);

	(void)signal(SIGUSR1, doom);
	workload_pass_gate(workload.wait);
	for (int number = 0; number < WORKERS; number++) {
		pid_t child = fork();

		if (child < 0)
			err(EXIT_FAILURE, "fork");
		if (child == 0)
			work(&workload, number);
	}
	workload_pass_gate(workload.linger);
	return EXIT_SUCCESS;
}
