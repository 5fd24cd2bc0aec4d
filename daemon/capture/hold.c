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
/* How long a spare CPU has to answer, and how long it is left alone if it does not. */
#define SPARE_ARRIVAL_NSEC (NSEC_PER_SEC / 10)
#define SHUN_NSEC (2 * NSEC_PER_SEC)
#define CLOCK_TURNS 32
#define STALE_ROUNDS (1U << 16)
#define STACK_SIZE (256 * KIB)

struct holder {
	struct holders *all;
	pthread_t thread;
	unsigned cpu;
	_Atomic uint32_t called;  /* the last round that it was woken for */
	_Atomic uint32_t arrived; /* and that it answered */
	_Atomic bool placed;      /* on the right CPU */
	_Atomic bool wanted;
	struct holder *_Atomic next;
	uint64_t shunned_until;
};

struct holders {
	_Atomic uint32_t round;    /* counts the chains that were called */
	_Atomic uint32_t complete; /* the last round whose chain reached its end */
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

/* Only ever forwards, since a thread that was delayed may bring an old round. */
static void futex_post(_Atomic uint32_t *word, uint32_t round)
{
	uint32_t seen = *word;

	while (seen - round - 1 >= STALE_ROUNDS && !atomic_compare_exchange_weak(word, &seen, round))
		;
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
	holder->placed = sched_getcpu() == (int)holder->cpu || move_to(holder->cpu) >= 0;

	if (next) {
		holder->arrived = round;
		futex_post(&next->called, round);
	} else {
		all->complete = round;
		futex_post(&holder->arrived, round);
	}
	if (holder->placed)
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

/* Returns those of the CPUs that were not held already, and have a thread. */
static struct cpuset enlist(struct holders *holders, struct cpuset cpus)
{
	cpuset_subtract(&cpus, &holders->wanted);
	CPUSET_FOREACH(cpu, &cpus)
		if (holders->by_cpu[cpu] || start_holder(holders, cpu) >= 0) {
			holders->by_cpu[cpu]->next = NULL;
			holders->by_cpu[cpu]->wanted = true;
		} else {
			cpuset_remove(&cpus, cpu);
		}
	cpuset_unite(&holders->wanted, &cpus);
	return cpus;
}

static int await(const struct holders *holders, struct holder *holder, uint64_t deadline)
{
	for (uint32_t seen; (seen = holder->arrived) != holders->round;) {
		uint64_t now = now_nsec(CLOCK_MONOTONIC);

		if (now >= deadline)
			return -ETIMEDOUT;
		struct timespec left = timespec_from_nsec(deadline - now);
		if (holders->keep)
			holders_pause();
		else
			futex_wait(&holder->arrived, seen, &left);
	}
	return 0;
}

/* Each holder wakes the next once it has its own CPU. */
static int take_in_turn(struct holders *holders, const struct cpuset *cpus, uint64_t deadline)
{
	struct cpuset chain = enlist(holders, *cpus);
	struct holder *first = NULL, *last = NULL;

	CPUSET_FOREACH(cpu, &chain) {
		holders->by_cpu[cpu]->next = first;
		first = holders->by_cpu[cpu];
		last = last ?: first;
	}
	if (!first)
		return 0;
	futex_post(&first->called, holders->round);
	return await(holders, last, deadline);
}

/* One that a task of higher priority keeps is of no use to the target either, so we go on without it. */
static void take_at_once(struct holders *holders, struct cpuset cpus, uint64_t deadline)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC);

	CPUSET_FOREACH(cpu, &cpus)
		if (holders->by_cpu[cpu] && now < holders->by_cpu[cpu]->shunned_until)
			cpuset_remove(&cpus, cpu);
	cpus = enlist(holders, cpus);
	CPUSET_FOREACH(cpu, &cpus)
		futex_post(&holders->by_cpu[cpu]->called, holders->round);
	CPUSET_FOREACH(cpu, &cpus)
		if (await(holders, holders->by_cpu[cpu], deadline) < 0)
			holders->by_cpu[cpu]->shunned_until = deadline + SHUN_NSEC;
}

static void begin_round(struct holders *holders, bool keep)
{
	holders->round++;
	if (cpuset_count(&holders->wanted) > 0)
		return;
	holders->keep = keep;
	holders->deadline = now_nsec(CLOCK_MONOTONIC) + (keep ? HOLD_MAX_NSEC : SWEEP_MAX_NSEC);
}

/* Calls off the holders that are late or misplaced. */
static void end_round(struct holders *holders, const struct cpuset *held_before)
{
	struct cpuset missed = holders->wanted;

	cpuset_subtract(&missed, held_before);
	CPUSET_FOREACH(cpu, &missed) {
		const struct holder *holder = holders->by_cpu[cpu];

		if (holder->arrived == holders->round && holder->placed)
			cpuset_remove(&missed, cpu);
	}
	holders_let_go(holders, &missed);
}

int holders_sweep(struct holders *holders, const struct cpuset *cpus, uint64_t timeout_nsec,
		  struct cpuset *ret_visited)
{
	begin_round(holders, false);
	int r = take_in_turn(holders, cpus, now_nsec(CLOCK_MONOTONIC) + timeout_nsec);
	end_round(holders, &(struct cpuset){0});
	*ret_visited = holders->wanted;
	(void)holders_release(holders);
	return r;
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

int holders_seize(struct holders *holders, const struct cpuset *cpus, const struct cpuset *in_turn,
		  uint64_t timeout_nsec)
{
	struct cpuset held_before = holders->wanted, spare = *cpus;

	cpuset_subtract(&spare, in_turn);
	begin_round(holders, true);
	take_at_once(holders, spare, now_nsec(CLOCK_MONOTONIC) + SPARE_ARRIVAL_NSEC);
	int r = take_in_turn(holders, in_turn, now_nsec(CLOCK_MONOTONIC) + timeout_nsec);
	end_round(holders, &held_before);
	return r;
}

const struct cpuset *holders_held(const struct holders *holders)
{
	return &holders->wanted;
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
