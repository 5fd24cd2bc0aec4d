/* SPDX-License-Identifier: MIT */
#include "hold.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "cleanup.h"
#include "clock.h"
#include "privilege.h"

/* Just below the kernel's interrupt threads. */
#define HOLD_PRIORITY 49
#define SWEEP_MAX_NSEC (20000 * NSEC_PER_USEC)
#define CLOCK_TURNS 32
#define STACK_SIZE (256 * KIB)

struct holder {
	struct holders *all;
	pthread_t thread;
	unsigned cpu;
	_Atomic uint32_t called; /* the last round that it was woken for */
	_Atomic bool wanted;     /* on its CPU */
	struct holder *_Atomic next;
};

struct holders {
	_Atomic uint32_t round;    /* counts the chains that were called */
	_Atomic uint32_t complete; /* the last round in which every CPU was reached */
	_Atomic uint64_t deadline;
	_Atomic bool keep;
	_Atomic bool quit;
	struct cpuset wanted;
	unsigned home;     /* the CPU that the calling thread is bound to, or CPUS_MAX */
	cpu_set_t roaming; /* its affinity otherwise */
	struct holder *by_cpu[CPUS_MAX];
};

static void futex_wait(_Atomic uint32_t *word, uint32_t seen, const struct timespec *timeout)
{
	(void)syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, timeout, NULL, 0);
}

static void futex_post(_Atomic uint32_t *word, uint32_t value)
{
	*word = value;
	(void)syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static cpu_set_t only(unsigned cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return set;
}

static int move_to(unsigned cpu)
{
	cpu_set_t set = only(cpu);

	return sched_setaffinity(0, sizeof(set), &set) < 0 ? negative_errno() : 0;
}

void holders_pause(void)
{
	/* A real-time thread keeps its CPU, and a CPU-wide session gets less trace than from a bare loop. */
	(void)sched_yield();
}

static void linger(const struct holder *holder, uint32_t round)
{
	const struct holders *all = holder->all;

	/* Looking at the clock would make most of what a CPU-wide session traces of this. */
	for (unsigned turn = 1; holder->wanted && holder->called == round; turn++) {
		if (turn % CLOCK_TURNS == 0 && now_nsec(CLOCK_MONOTONIC) >= all->deadline)
			return;
		if (all->keep)
			holders_pause();
		else if (all->complete == round)
			return;
	}
}

static void take_turn(struct holder *holder, uint32_t round)
{
	struct holders *all = holder->all;
	struct holder *next = holder->next;

	/* The thread loses its affinity when the CPU goes offline. */
	bool placed = sched_getcpu() == (int)holder->cpu || move_to(holder->cpu) >= 0;

	futex_post(next ? &next->called : &all->complete, round);
	if (placed)
		linger(holder, round);
}

static void *run_holder(void *argument)
{
	struct holder *holder = argument;

	(void)privilege_drop(false);
	for (uint32_t seen = 0; !holder->all->quit;) {
		futex_wait(&holder->called, seen, NULL);
		uint32_t round = holder->called;

		if (round != seen && round == holder->all->round && holder->wanted)
			take_turn(holder, round);
		seen = round;
	}
	return NULL;
}

/* It inherits the caller's scheduling policy. */
static int start_holder(struct holders *holders, unsigned cpu)
{
	_cleanup_free_ struct holder *holder = calloc(1, sizeof(*holder));
	cpu_set_t set = only(cpu);
	pthread_attr_t attr;

	if (!holder || pthread_attr_init(&attr) != 0)
		return -ENOMEM;
	holder->all = holders;
	holder->cpu = cpu;
	(void)pthread_attr_setstacksize(&attr, STACK_SIZE);
	(void)pthread_attr_setaffinity_np(&attr, sizeof(set), &set);
	int r = -pthread_create(&holder->thread, &attr, run_holder, holder);
	(void)pthread_attr_destroy(&attr);
	if (r == 0)
		holders->by_cpu[cpu] = TAKE_PTR(holder);
	return r;
}

int holders_new(bool realtime, struct holders **ret)
{
	if (realtime && sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){HOLD_PRIORITY}) < 0)
		return negative_errno();

	struct holders *holders = calloc(1, sizeof(*holders));
	if (!holders)
		return -ENOMEM;
	holders->home = CPUS_MAX;
	(void)sched_getaffinity(0, sizeof(holders->roaming), &holders->roaming);
	*ret = holders;
	return 0;
}

void holders_free(struct holders *holders)
{
	if (!holders)
		return;
	holders->quit = true;
	uint32_t never = holders->round + 1;
	cpu_set_t anywhere;

	/* A real-time task may be keeping a thread from its CPU, and so from exiting. */
	memset(&anywhere, 0xff, sizeof(anywhere));

	FOREACH_ELEMENT(holder, holders->by_cpu)
		if (*holder) {
			(void)pthread_setaffinity_np((*holder)->thread, sizeof(anywhere), &anywhere);
			futex_post(&(*holder)->called, never);
			(void)pthread_join((*holder)->thread, NULL);
			free(*holder);
		}
	free(holders);
}

struct chain {
	struct holder *first;
	bool broken; /* some CPU can have no thread */
};

/* Leaves out the CPUs that are held already. */
static void chain_prepend(struct chain *chain, struct holders *holders, const struct cpuset *cpus)
{
	CPUSET_FOREACH(cpu, cpus) {
		if (cpuset_has(&holders->wanted, cpu))
			continue;
		if (!holders->by_cpu[cpu] && start_holder(holders, cpu) < 0) {
			chain->broken = true;
			continue;
		}
		cpuset_add(&holders->wanted, cpu);
		holders->by_cpu[cpu]->wanted = true;
		holders->by_cpu[cpu]->next = chain->first;
		chain->first = holders->by_cpu[cpu];
	}
}

static void begin_hold(struct holders *holders, bool keep)
{
	holders->keep = keep;
	holders->deadline = now_nsec(CLOCK_MONOTONIC) + (keep ? HOLD_MAX_NSEC : SWEEP_MAX_NSEC);
}

/* Starts a round, and returns its number. */
static uint32_t call(struct holders *holders, struct holder *first)
{
	uint32_t round = ++holders->round;

	if (first)
		futex_post(&first->called, round);
	else
		holders->complete = round;
	return round;
}

static int await(struct holders *holders, uint32_t round, uint64_t timeout_nsec)
{
	uint64_t deadline = now_nsec(CLOCK_MONOTONIC) + timeout_nsec;

	for (uint32_t seen; (seen = holders->complete) != round;) {
		uint64_t now = now_nsec(CLOCK_MONOTONIC);

		if (now >= deadline)
			return -ETIMEDOUT;
		struct timespec left = timespec_from_nsec(deadline - now);
		if (holders->keep)
			holders_pause();
		else
			futex_wait(&holders->complete, seen, &left);
	}
	return 0;
}

int holders_sweep(struct holders *holders, const struct cpuset *cpus, uint64_t timeout_nsec)
{
	struct chain chain = {0};

	begin_hold(holders, false);
	chain_prepend(&chain, holders, cpus);
	int r = await(holders, call(holders, chain.first), timeout_nsec);
	(void)holders_release(holders);
	return chain.broken ? -ETIMEDOUT : r;
}

void holders_move_in(struct holders *holders, const struct cpuset *cpus)
{
	unsigned here = (unsigned)sched_getcpu();
	unsigned wanted = cpuset_has(cpus, here) ? here : cpuset_next(cpus, 0);

	if (wanted != holders->home || wanted != here)
		holders->home = wanted < CPUS_MAX && move_to(wanted) >= 0 ? wanted : CPUS_MAX;
}

void holders_move_out(struct holders *holders)
{
	if (holders->home != CPUS_MAX)
		(void)sched_setaffinity(0, sizeof(holders->roaming), &holders->roaming);
	holders->home = CPUS_MAX;
}

int holders_seize(struct holders *holders, const struct cpuset *cpus, const struct cpuset *last,
		  uint64_t timeout_nsec)
{
	struct chain chain = {0};

	if (cpuset_count(&holders->wanted) == 0)
		begin_hold(holders, true);
	chain_prepend(&chain, holders, last);
	bool broken = chain.broken; /* the others may well be offline */
	chain_prepend(&chain, holders, cpus);
	int r = await(holders, call(holders, chain.first), timeout_nsec);
	return broken ? -ETIMEDOUT : r;
}

void holders_let_go(struct holders *holders, const struct cpuset *cpus)
{
	CPUSET_FOREACH(cpu, cpus)
		if (holders->by_cpu[cpu])
			holders->by_cpu[cpu]->wanted = false;
	cpuset_subtract(&holders->wanted, cpus);
}

bool holders_release(struct holders *holders)
{
	struct cpuset all = holders->wanted;

	holders_let_go(holders, &all);
	return now_nsec(CLOCK_MONOTONIC) < holders->deadline;
}
