/* usage: sleeps [--wait GATE] USEC
 * Calls nap(), which sleeps that long, and then busy(), which computes for 100 microseconds. Prints the
 * least and the most nanoseconds that each can have taken: by its own clock, and by its caller's. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

enum {
	BUSY_NSEC = 100000
};

static long now_nsec(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static long nap(long usec)
{
	long start = now_nsec();

	usleep((useconds_t)usec);
	return now_nsec() - start;
}

__attribute__((noinline)) static long busy(long nsec)
{
	long start = now_nsec(), elapsed;

	while ((elapsed = now_nsec() - start) < nsec)
		continue;
	return elapsed;
}

int main(int argc, char **argv)
{
	struct workload workload = workload_parse(argc, argv, 1);

	workload_pass_gate(workload.wait);
	long start = now_nsec();
	long napped = nap(workload.counts[0]);
	long middle = now_nsec();
	long computed = busy(BUSY_NSEC);
	long end = now_nsec();

	printf("nap %ld %ld\nbusy %ld %ld\n", napped, middle - start, computed, end - middle);
	return EXIT_SUCCESS;
}
