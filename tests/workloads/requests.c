/* Serves COUNT requests, of which one is slow: it computes, and then it waits. Prints that one's duration
 * in microseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

enum {
	USUAL_STEPS = 10,
	SLOW_STEPS = 20000,
	SLOW_WAIT_USEC = 500000,
};

DEFINE_COUNTED(step)

__attribute__((noinline)) static void serve_request(bool slow)
{
	call_step(slow ? SLOW_STEPS : USUAL_STEPS);
	if (slow)
		(void)usleep(SLOW_WAIT_USEC);
}

static long now_usec(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
	long count = workload_parse(argc, argv, 1).counts[0];

	for (long i = 0; i < count; i++) {
		bool slow = i == count * 2 / 3;
		long start = now_usec();

		serve_request(slow);
		if (slow)
			(void)printf("%ld\n", now_usec() - start);
	}
	return EXIT_SUCCESS;
}
