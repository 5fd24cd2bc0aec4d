/* SPDX-License-Identifier: MIT */
#include "copiers.h"

#include <pthread.h>
#include <sys/mman.h>

#include "cleanup.h"
#include "clock.h"
#include "fileio.h"
#include "privilege.h"

#define THREADS_MAX 15
/*
 * Unless the other threads get this much to copy, waking them and mapping the log costs more than it
 * saves.
 */
#define PARALLEL_MIN (256 * KIB)
/* Once in so many writes, the slower way is tried again, unless it took twice as long. */
#define TRIAL_INTERVAL 64

struct copiers {
	pthread_t threads[THREADS_MAX];
	size_t n_threads;
	cpu_set_t cpus;
	uint64_t nsec_per_mib[2]; /* with one thread and with several, or 0 if not yet tried */
	uint64_t n_writes;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t posted;
	pthread_cond_t finished;
	const struct copy *copies;
	size_t n_waiting; /* the first so many copies are not yet begun */
	size_t n_unfinished;
	uint8_t *mapping;
	uint64_t mapping_offset;
	int error;
	bool quit;
};

/* Allocating the pages first turns a lack of memory into an error, where a page fault would be a signal. */
static int copy_to(uint8_t *to, const struct copy *copy)
{
	size_t into_page = copy->offset % (size_t)getpagesize();

	if (madvise(to - into_page, into_page + copy->size, MADV_POPULATE_WRITE) < 0)
		return negative_errno();
	memcpy(to, copy->bytes, copy->size);
	return 0;
}

/* Called with the lock held, which it lets go of while it copies. */
static void take_copies(struct copiers *copiers)
{
	while (copiers->n_waiting > 0) {
		const struct copy *copy = &copiers->copies[--copiers->n_waiting];
		uint8_t *to = copiers->mapping + (copy->offset - copiers->mapping_offset);

		(void)pthread_mutex_unlock(&copiers->lock);
		int r = copy_to(to, copy);
		(void)pthread_mutex_lock(&copiers->lock);
		copiers->error = copiers->error ?: r;
		if (--copiers->n_unfinished == 0)
			(void)pthread_cond_signal(&copiers->finished);
	}
}

static void *run_copier(void *argument)
{
	struct copiers *copiers = argument;

	(void)privilege_drop(false);
	(void)pthread_mutex_lock(&copiers->lock);
	for (take_copies(copiers); !copiers->quit; take_copies(copiers))
		(void)pthread_cond_wait(&copiers->posted, &copiers->lock);
	(void)pthread_mutex_unlock(&copiers->lock);
	return NULL;
}

struct copiers *copiers_new(void)
{
	struct copiers *copiers = malloc(sizeof(*copiers));

	if (!copiers)
		return NULL;
	*copiers = (struct copiers){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.posted = PTHREAD_COND_INITIALIZER,
		.finished = PTHREAD_COND_INITIALIZER,
	};
	(void)sched_getaffinity(0, sizeof(copiers->cpus), &copiers->cpus);
	return copiers;
}

void copiers_free(struct copiers *copiers)
{
	if (!copiers)
		return;
	(void)pthread_mutex_lock(&copiers->lock);
	copiers->quit = true;
	(void)pthread_cond_broadcast(&copiers->posted);
	(void)pthread_mutex_unlock(&copiers->lock);
	for (size_t i = 0; i < copiers->n_threads; i++)
		(void)pthread_join(copiers->threads[i], NULL);
	free(copiers);
}

/* The caller takes copies too, so a thread that cannot be made only costs time. */
static void start_threads(struct copiers *copiers, size_t wanted)
{
	while (copiers->n_threads < MIN(wanted, THREADS_MAX) &&
	       pthread_create(&copiers->threads[copiers->n_threads], NULL, run_copier, copiers) == 0)
		(void)pthread_setaffinity_np(copiers->threads[copiers->n_threads++], sizeof(copiers->cpus),
					     &copiers->cpus);
}

/* Writes to a memfd take turns on its lock, so the threads store through a mapping instead. */
static int write_in_parallel(struct copiers *copiers, int fd, const struct copy *copies, size_t n)
{
	uint64_t start = copies[0].offset - copies[0].offset % (uint64_t)getpagesize();
	uint64_t end = copies[n - 1].offset + copies[n - 1].size;

	/* A mapping cannot grow the file, but writing the last byte does. */
	int r = pwrite_full(fd, "", 1, end - 1);
	if (r < 0)
		return r;
	uint8_t *mapping = mmap(NULL, end - start, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)start);
	if (mapping == MAP_FAILED)
		return negative_errno();

	(void)pthread_mutex_lock(&copiers->lock);
	copiers->copies = copies;
	copiers->n_waiting = copiers->n_unfinished = n;
	copiers->mapping = mapping;
	copiers->mapping_offset = start;
	(void)pthread_cond_broadcast(&copiers->posted);
	take_copies(copiers);
	while (copiers->n_unfinished > 0)
		(void)pthread_cond_wait(&copiers->finished, &copiers->lock);
	r = copiers->error;
	(void)pthread_mutex_unlock(&copiers->lock);

	(void)munmap(mapping, end - start);
	return r;
}

static int write_in_turn(int fd, const struct copy *copies, size_t n)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < n; i++)
		r = pwrite_full(fd, copies[i].bytes, copies[i].size, copies[i].offset);
	return r;
}

/*
 * The threads share the kernel's locks on the file's pages. Where they contend for those, as in a virtual
 * machine whose CPUs are preempted, one thread is several times faster. So both ways are timed.
 */
static bool choose_parallel(struct copiers *copiers)
{
	const uint64_t *cost = copiers->nsec_per_mib;
	bool faster = cost[true] > 0 && cost[true] * 5 / 4 < cost[false];
	bool close = cost[!faster] <= 2 * cost[faster];

	return faster != (copiers->n_writes++ % TRIAL_INTERVAL == 1 && close);
}

int copiers_write(struct copiers *copiers, int fd, const struct copy *copies, size_t n)
{
	size_t total = 0, largest = 0;

	for (size_t i = 0; i < n; i++) {
		total += copies[i].size;
		largest = MAX(largest, copies[i].size);
	}
	if (total < largest + PARALLEL_MIN)
		return write_in_turn(fd, copies, n);

	bool parallel = choose_parallel(copiers);
	if (parallel)
		start_threads(copiers, n - 1);
	uint64_t start = now_nsec(CLOCK_MONOTONIC), *cost = &copiers->nsec_per_mib[parallel];
	int r = parallel ? write_in_parallel(copiers, fd, copies, n) : write_in_turn(fd, copies, n);
	uint64_t measured = (now_nsec(CLOCK_MONOTONIC) - start) * KIB / (total / KIB);

	*cost = *cost > 0 ? (*cost + measured) / 2 : measured;
	return r;
}
