/* Calls in_child() in a forked child, and prints "in_child PID". */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

DEFINE_COUNTED(in_child)

static void fork_and_call(long count)
{
	int status;
	pid_t child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "fork");
	if (child == 0) {
		call_in_child(count);
		_exit(EXIT_SUCCESS);
	}
	if (waitpid(child, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "the child failed");
	dprintf(STDOUT_FILENO, "in_child %d\n", child);
}

int main(int argc, char **argv)
{
	return workload_main(argc, argv, fork_and_call);
}
