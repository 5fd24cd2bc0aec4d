/* Runs a thread for each COUNT. Thread N prints "in_thread_N TID" and calls in_thread_N(). The threads
 * exist before the --wait gate does or, with --late, are created once it has opened. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

DEFINE_COUNTED(in_thread_0)
DEFINE_COUNTED(in_thread_1)
DEFINE_COUNTED(in_thread_2)
DEFINE_COUNTED(in_thread_3)
DEFINE_COUNTED(in_thread_4)
DEFINE_COUNTED(in_thread_5)
DEFINE_COUNTED(in_thread_6)
DEFINE_COUNTED(in_thread_7)

static struct thread {
	calls_fn *calls;
	pthread_t handle;
} threads[MAX_COUNTS] = {
	{.calls = call_in_thread_0}, {.calls = call_in_thread_1}, {.calls = call_in_thread_2},
	{.calls = call_in_thread_3}, {.calls = call_in_thread_4}, {.calls = call_in_thread_5},
	{.calls = call_in_thread_6}, {.calls = call_in_thread_7},
};

static struct workload workload;
static pthread_barrier_t announced, released;

static void *run_thread(void *argument)
{
	const struct thread *thread = argument;
	long index = thread - threads;

	dprintf(STDOUT_FILENO, "in_thread_%ld %d\n", index, gettid());
	pthread_barrier_wait(&announced);
	pthread_barrier_wait(&released);
	workload_run_rounds(&workload, thread->calls, workload.counts[index]);
	return NULL;
}

static void create_threads(void)
{
	pthread_barrier_init(&announced, NULL, workload.n_counts + 1);
	pthread_barrier_init(&released, NULL, workload.n_counts + 1);
	for (unsigned i = 0; i < workload.n_counts; i++)
		if (pthread_create(&threads[i].handle, NULL, run_thread, &threads[i]) != 0)
			errx(EXIT_FAILURE, "cannot create thread %u", i);
	pthread_barrier_wait(&announced);
}

int main(int argc, char **argv)
{
	workload = workload_parse(argc, argv, MAX_COUNTS);
	if (!workload.late)
		create_threads();
	workload_pass_gate(workload.wait);
	if (workload.late)
		create_threads();
	pthread_barrier_wait(&released);
	for (unsigned i = 0; i < workload.n_counts; i++)
		pthread_join(threads[i].handle, NULL);
	workload_pass_gate(workload.linger);
	return EXIT_SUCCESS;
}
