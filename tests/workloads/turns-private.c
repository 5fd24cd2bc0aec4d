/* Calls in_the_open(), stands at the --linger gate, turns non-dumpable, calls in_private(), and stays. */
#include <err.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

DEFINE_COUNTED(in_the_open)
DEFINE_COUNTED(in_private)

int main(int argc, char **argv)
{
	struct workload workload = workload_parse(argc, argv, 1);

	workload_pass_gate(workload.wait);
	call_in_the_open(workload.counts[0]);
	workload_pass_gate(workload.linger);
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		err(EXIT_FAILURE, "prctl");
	call_in_private(workload.counts[0]);
	return pause();
}
