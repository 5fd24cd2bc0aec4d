/* usage: timed THREADS COUNT [BURSTS [GATE]]
 * Each thread calls timed() COUNT times in each burst, and sleeps between bursts. One thread means the
 * main one. Prints the microseconds that this took or, with no arguments, the address that each call returns
 * to, which is fixed so that a benchmark can count calls without looking up symbols. */
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "workload.h"

static struct workload workload = {.rounds = 1, .pause_usec = 300};
static _Thread_local void *volatile return_address;

__attribute__((noinline)) static void timed(void)
{
	return_address = __builtin_return_address(0);
}

__attribute__((noinline)) static void call_timed(long count)
{
	for (long i = 0; i < count; i++)
		timed();
}

static void *run_thread(void *unused)
{
	workload_run_rounds(&workload, call_timed, workload.counts[0]);
	return unused;
}

static long now_usec(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
	pthread_t others[MAX_COUNTS];

	if (argc < 3) {
		workload.counts[0] = 1;
		run_thread(NULL);
		printf("%ju\n", (uintmax_t)(uintptr_t)return_address);
		return EXIT_SUCCESS;
	}
	long n_others = strtol(argv[1], NULL, 10) - 1;
	if (n_others < 0 || n_others > MAX_COUNTS)
		errx(EXIT_FAILURE, "1 to %d threads, please", MAX_COUNTS + 1);
	workload.counts[0] = strtol(argv[2], NULL, 10);
	if (argc > 3)
		workload.rounds = strtol(argv[3], NULL, 10);

	workload_pass_gate(argc > 4 ? argv[4] : NULL);
	long start = now_usec();
	for (long i = 0; i < n_others; i++)
		if (pthread_create(&others[i], NULL, run_thread, NULL) != 0)
			errx(EXIT_FAILURE, "cannot create a thread");
	run_thread(NULL);
	for (long i = 0; i < n_others; i++)
		pthread_join(others[i], NULL);
	printf("%ld\n", now_usec() - start);
	return EXIT_SUCCESS;
}
