/* usage: beside-idle THREADS FORKS GATE
 * Makes that many threads that only sleep, and waits at the gate. Then it hands 100 jobs, of 10 calls of
 * job() each, to one more thread, and forks that many children that exit at once. Prints the microseconds
 * that the jobs and the forks took. */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

enum {
	JOBS = 100,
	STACK_SIZE = 128 << 10,
};

DEFINE_COUNTED(job)

static sem_t posted, finished;

static void *sleep_forever(void *unused)
{
	sem_post(&finished);
	for (;;)
		pause();
	return unused;
}

static void *run_jobs(void *unused)
{
	while (sem_post(&finished) == 0 && sem_wait(&posted) == 0)
		call_job(10);
	return unused;
}

static void start_thread(void *(*run)(void *))
{
	pthread_attr_t attr;
	pthread_t thread;

	if (pthread_attr_init(&attr) != 0 || pthread_attr_setstacksize(&attr, STACK_SIZE) != 0 ||
	    pthread_create(&thread, &attr, run, NULL) != 0)
		errx(EXIT_FAILURE, "cannot create a thread");
	sem_wait(&finished);
}

static void hand_over_job(void)
{
	sem_post(&posted);
	sem_wait(&finished);
}

static void fork_and_wait(void)
{
	pid_t pid = fork();

	if (pid == 0)
		_exit(EXIT_SUCCESS);
	if (pid < 0 || waitpid(pid, NULL, 0) < 0)
		err(EXIT_FAILURE, "cannot run a child");
}

static long usec_for(void (*step)(void), long times)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < times; i++)
		step();
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (end.tv_sec - start.tv_sec) * 1000000 + (end.tv_nsec - start.tv_nsec) / 1000;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(EXIT_FAILURE, "usage: beside-idle THREADS FORKS GATE");
	sem_init(&posted, 0, 0);
	sem_init(&finished, 0, 0);
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
		start_thread(sleep_forever);
	start_thread(run_jobs);

	workload_pass_gate(argv[3]);
	long jobs = usec_for(hand_over_job, JOBS);
	printf("%ld %ld\n", jobs, usec_for(fork_and_wait, strtol(argv[2], NULL, 10)));
	return EXIT_SUCCESS;
}
