/* Serves COUNT requests by serve_request(), after the --wait gate. One calls before_stall() 1000 times,
 * sleeps for
 * --pause, and calls after_stall() 1000 times. The others call quick() once. */
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

enum {
	STEPS = 1000
};

DEFINE_COUNTED(quick)
DEFINE_COUNTED(before_stall)
DEFINE_COUNTED(after_stall)

__attribute__((noinline)) static void serve_request(long stall_usec)
{
	if (stall_usec == 0) {
		call_quick(1);
		return;
	}
	call_before_stall(STEPS);
	(void)usleep((useconds_t)stall_usec);
	call_after_stall(STEPS);
}

int main(int argc, char **argv)
{
	struct workload workload = workload_parse(argc, argv, 1);
	long count = workload.counts[0];

	workload_pass_gate(workload.wait);
	for (long i = 0; i < count; i++)
		serve_request(i == count * 2 / 3 ? workload.pause_usec : 0);
	workload_pass_gate(workload.linger);
	return EXIT_SUCCESS;
}
