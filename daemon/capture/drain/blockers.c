/* SPDX-License-Identifier: MIT */
#include "blockers.h"

#include <pthread.h>
#include <sched.h>

#include "brake.h"
#include "cleanup.h"
#include "clock.h"
#include "privilege.h"
#include "waiting.h"

/* Just below the kernel's interrupt threads. */
#define HOLD_PRIORITY 49
#define SWEEP_MAX_NSEC (20000 * NSEC_PER_USEC)
/* How long a CPU without the target has to come free. */
#define SPARE_ARRIVAL_NSEC (NSEC_PER_SEC / 10)
#define GUARD_MIN_NSEC (1000 * NSEC_PER_USEC)
#define BACK_OFF_MAX_NSEC (200 * NSEC_PER_USEC)
#define CLOCK_TURNS 32
#define STALE_ROUNDS (1U << 16)
#define STACK_SIZE (256 * KIB)

struct blocker {
	struct blockers *all;
	pthread_t thread;
	unsigned cpu;
	struct brake brake;
	_Atomic uint32_t called;  /* the last round that it was woken for */
	_Atomic uint32_t arrived; /* the last round in which it got a CPU */
	_Atomic bool placed;      /* that was its own CPU */
	_Atomic bool wanted;
	_Atomic bool lingers;         /* it has yet to leave its CPU */
	struct blocker *_Atomic next; /* to wake once it has arrived */
	const struct ring *_Atomic guarded;
	uint64_t ring_head;
	uint64_t ring_grew;     /* when the guard last saw that change */
	uint64_t record_head;   /* of the guarded ring, when the blocker last went to sleep */
	_Atomic uint32_t woken; /* the last call that it has seen, in time or not */
	uint32_t gave_up;       /* the last round after which it stood a strict guard */
	bool missed;            /* its last round */
};

struct blockers {
	_Atomic uint32_t round;    /* counts the calls of blockers_sweep and blockers_seize */
	_Atomic uint32_t complete; /* the last round whose last blocker arrived */
	_Atomic uint64_t deadline;
	_Atomic bool keep; /* the CPUs stay held after the last blocker has arrived */
	_Atomic bool quit;
	_Atomic uint64_t guard_interval;
	struct cpuset guarded;
	bool realtime;
	bool strict;
	struct cpuset wanted;
	unsigned home;     /* the CPU that the calling thread is bound to, or CPUS_MAX */
	cpu_set_t roaming; /* its affinity otherwise */
	bool loose;        /* it gave up its home to sleep, and takes one again at the next round */
	struct blocker *by_cpu[CPUS_MAX];
};

/* Never sets the word back to an earlier round, which a thread that was delayed would otherwise do. */
static void futex_post(_Atomic uint32_t *word, uint32_t round)
{
	uint32_t seen = *word;

	while (seen - round - 1 >= STALE_ROUNDS && !atomic_compare_exchange_weak(word, &seen, round))
		;
	futex_wake(word);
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

void blockers_pause(void)
{
	/*
	 * A real-time thread yields only to its equals, and the system call makes less trace than a bare
	 * loop.
	 */
	(void)sched_yield();
}

/*
 * Each yield takes the run queue's lock, and under a hypervisor a CPU that looks busy slows the one that is
 * being waited for. So in an exact drain, which holds every CPU, the yields get rarer as a wait goes on.
 */
static void back_off(const struct blockers *all, uint64_t since)
{
	blockers_pause();
	if (!all->strict)
		return;

	uint64_t now = now_nsec(CLOCK_MONOTONIC), until = now + MIN((now - since) / 4, BACK_OFF_MAX_NSEC);
	while (now_nsec(CLOCK_MONOTONIC) < until)
		cpu_relax();
}

static void linger(const struct blocker *blocker, uint32_t round)
{
	const struct blockers *all = blocker->all;
	uint64_t since = now_nsec(CLOCK_MONOTONIC);

	/* A CPU-wide session traces this loop, and reading the clock each time would multiply that trace. */
	for (unsigned turn = 1; blocker->wanted && blocker->called == round; turn++) {
		if (turn % CLOCK_TURNS == 0 && now_nsec(CLOCK_MONOTONIC) >= all->deadline)
			return;
		if (all->keep)
			back_off(all, since);
		else if (all->complete == round)
			return;
	}
}

/* A thread loses its affinity when its CPU goes offline, so it may have to move back. */
static bool is_placed(const struct blocker *blocker)
{
	return sched_getcpu() == (int)blocker->cpu || move_to(blocker->cpu) >= 0;
}

static void take_turn(struct blocker *blocker, uint32_t round)
{
	struct blockers *all = blocker->all;
	struct blocker *next = blocker->next;

	blocker->lingers = true;
	blocker->placed = is_placed(blocker);
	if (next) {
		blocker->arrived = round;
		futex_post(&next->called, round);
	} else {
		all->complete = round;
		futex_post(&blocker->arrived, round);
	}
	if (blocker->placed)
		linger(blocker, round);
	blocker->lingers = false;
}

static uint64_t crowded(const struct ring *ring)
{
	return ring->aux_size / 4;
}

/*
 * A ring that has stopped growing needs no guard: the target has left the CPU, or the worker will never
 * come.
 */
static void stand_guard(struct blocker *blocker, const struct ring *ring, uint32_t round)
{
	uint64_t patience = blocker->all->realtime ? HOLD_MAX_NSEC : SWEEP_MAX_NSEC;

	while (blocker->called == round && ring_unread(ring) >= crowded(ring) && is_placed(blocker)) {
		uint64_t now = now_nsec(CLOCK_MONOTONIC), head = ring_head(ring);

		if (head != blocker->ring_head)
			blocker->ring_grew = now;
		blocker->ring_head = head;
		if (now >= blocker->ring_grew + patience)
			return;

		/* An ordinary thread would give its whole share of the CPU away by yielding. */
		if (blocker->all->realtime)
			blockers_pause();
	}
}

/* Nothing shows how full a sink is while an anchor uses it, so any CPU that the target has used is held. */
static void stand_strict_guard(struct blocker *blocker, const struct ring *ring, uint32_t round)
{
	uint64_t since = now_nsec(CLOCK_MONOTONIC);

	if (blocker->gave_up == round || ring_record_head(ring) == blocker->record_head)
		return;
	while (blocker->called == round && is_placed(blocker) &&
	       now_nsec(CLOCK_MONOTONIC) < since + HOLD_MAX_NSEC)
		back_off(blocker->all, since);
	blocker->gave_up = round;
}

static void *run_blocker(void *argument)
{
	struct blocker *blocker = argument;

	(void)privilege_drop(false);
	for (uint32_t seen = 0; !blocker->all->quit;) {
		const struct ring *ring = blocker->guarded;
		struct timespec interval = timespec_from_nsec(blocker->all->guard_interval);

		blocker->record_head = ring ? ring_record_head(ring) : 0;
		futex_wait(&blocker->called, seen, ring ? &interval : NULL);
		uint32_t round = blocker->called;

		blocker->woken = round;
		if (round != seen && round == blocker->all->round && blocker->wanted)
			take_turn(blocker, round);
		else if (ring && blocker->all->strict && round == seen)
			stand_strict_guard(blocker, ring, round);
		else if (ring && blocker->brake.fitted && is_placed(blocker))
			brake_apply(&blocker->brake, ring, crowded(ring));
		else if (ring)
			stand_guard(blocker, ring, round);
		seen = round;
	}
	return NULL;
}

/* The thread inherits the caller's scheduling policy. */
static int start_blocker(struct blockers *blockers, unsigned cpu)
{
	_cleanup_free_ struct blocker *blocker = calloc(1, sizeof(*blocker));
	cpu_set_t set = only(cpu);
	pthread_attr_t attr;

	if (!blocker || pthread_attr_init(&attr) != 0)
		return -ENOMEM;
	blocker->all = blockers;
	blocker->cpu = cpu;
	(void)pthread_attr_setstacksize(&attr, STACK_SIZE);
	(void)pthread_attr_setaffinity_np(&attr, sizeof(set), &set);
	int r = -pthread_create(&blocker->thread, &attr, run_blocker, blocker);
	(void)pthread_attr_destroy(&attr);
	if (r == 0)
		blockers->by_cpu[cpu] = TAKE_PTR(blocker);
	return r;
}

struct blockers *blockers_new(void)
{
	struct blockers *blockers = calloc(1, sizeof(*blockers));

	if (!blockers)
		return NULL;
	blockers->home = CPUS_MAX;
	(void)sched_getaffinity(0, sizeof(blockers->roaming), &blockers->roaming);
	return blockers;
}

bool blockers_go_realtime(struct blockers *blockers)
{
	if (!blockers->realtime)
		blockers->realtime =
			sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){HOLD_PRIORITY}) == 0;
	return blockers->realtime;
}

void blockers_fit_brakes(struct blockers *blockers, struct cpuset cpus)
{
	CPUSET_FOREACH(cpu, &cpus)
		if (blockers->by_cpu[cpu] || start_blocker(blockers, cpu) >= 0)
			brake_fit(&blockers->by_cpu[cpu]->brake, blockers->by_cpu[cpu]->thread);
}

void blockers_free(struct blockers *blockers)
{
	if (!blockers)
		return;
	blockers->quit = true;
	uint32_t never = blockers->round + 1;
	cpu_set_t anywhere;

	/* A real-time task may be keeping a thread from its CPU, and so from exiting. */
	memset(&anywhere, 0xff, sizeof(anywhere));

	FOREACH_ELEMENT(blocker, blockers->by_cpu)
		if (*blocker) {
			(void)pthread_setaffinity_np((*blocker)->thread, sizeof(anywhere), &anywhere);
			futex_post(&(*blocker)->called, never);
			(void)pthread_join((*blocker)->thread, NULL);
			free(*blocker);
		}
	free(blockers);
}

/* Returns those of the CPUs that were not held already, and have a thread. */
static struct cpuset enlist(struct blockers *blockers, struct cpuset cpus)
{
	cpuset_subtract(&cpus, &blockers->wanted);
	CPUSET_FOREACH(cpu, &cpus)
		if (blockers->by_cpu[cpu] || start_blocker(blockers, cpu) >= 0) {
			blockers->by_cpu[cpu]->next = NULL;
			blockers->by_cpu[cpu]->wanted = true;
		} else {
			cpuset_remove(&cpus, cpu);
		}
	cpuset_unite(&blockers->wanted, &cpus);
	return cpus;
}

static bool await(const struct blockers *blockers, struct blocker *blocker, uint64_t deadline)
{
	uint64_t since = now_nsec(CLOCK_MONOTONIC);

	for (uint32_t seen; (seen = blocker->arrived) != blockers->round;) {
		uint64_t now = now_nsec(CLOCK_MONOTONIC);

		if (now >= deadline)
			return false;
		struct timespec left = timespec_from_nsec(deadline - now);
		if (blockers->keep)
			back_off(blockers, since);
		else
			futex_wait(&blocker->arrived, seen, &left);
	}
	return true;
}

/* Each blocker wakes the next once it has its own CPU. */
static bool take_in_turn(struct blockers *blockers, struct cpuset cpus, uint64_t deadline)
{
	struct cpuset chain = enlist(blockers, cpus);
	struct blocker *first = NULL, *last = NULL;

	CPUSET_FOREACH(cpu, &chain) {
		blockers->by_cpu[cpu]->next = first;
		first = blockers->by_cpu[cpu];
		last = last ?: first;
	}
	if (!first)
		return true;
	futex_post(&first->called, blockers->round);
	return await(blockers, last, deadline);
}

static bool is_shut_out(const struct blocker *blocker)
{
	return blocker->missed && blocker->woken != blocker->called;
}

/* A CPU that a task of higher priority keeps is closed to the target too, so the hold goes on without it. */
static void take_at_once(struct blockers *blockers, struct cpuset cpus, uint64_t deadline)
{
	CPUSET_FOREACH(cpu, &cpus)
		if (blockers->by_cpu[cpu] && is_shut_out(blockers->by_cpu[cpu]))
			cpuset_remove(&cpus, cpu);
	cpus = enlist(blockers, cpus);
	CPUSET_FOREACH(cpu, &cpus)
		futex_post(&blockers->by_cpu[cpu]->called, blockers->round);
	CPUSET_FOREACH(cpu, &cpus)
		blockers->by_cpu[cpu]->missed = !await(blockers, blockers->by_cpu[cpu], deadline);
}

static void begin_round(struct blockers *blockers, bool keep)
{
	if (blockers->loose)
		blockers_move_in(blockers, cpus_only((unsigned)sched_getcpu()));
	blockers->round++;
	if (cpuset_count(&blockers->wanted) > 0)
		return;
	blockers->keep = keep;
	blockers->deadline = now_nsec(CLOCK_MONOTONIC) + (keep ? HOLD_MAX_NSEC : SWEEP_MAX_NSEC);
}

/* Calls off the round's blockers that are late or on the wrong CPU. */
static void end_round(struct blockers *blockers, struct cpuset held_before)
{
	struct cpuset called = cpus_minus(blockers->wanted, held_before);

	CPUSET_FOREACH(cpu, &called)
		if (blockers->by_cpu[cpu]->arrived != blockers->round || !blockers->by_cpu[cpu]->placed)
			blockers_let_go(blockers, cpus_only(cpu));
}

struct cpuset blockers_sweep(struct blockers *blockers, struct cpuset cpus, uint64_t timeout_nsec)
{
	begin_round(blockers, false);
	(void)take_in_turn(blockers, cpus, now_nsec(CLOCK_MONOTONIC) + timeout_nsec);
	end_round(blockers, CPUS_NONE);
	cpus = blockers->wanted;
	blockers_let_go(blockers, cpus);
	return cpus;
}

bool blockers_seize(struct blockers *blockers, struct cpuset cpus, struct cpuset in_turn,
		    uint64_t timeout_nsec)
{
	struct cpuset held_before = blockers->wanted;

	begin_round(blockers, true);
	take_at_once(blockers, cpus_minus(cpus, in_turn), now_nsec(CLOCK_MONOTONIC) + SPARE_ARRIVAL_NSEC);
	bool arrived = take_in_turn(blockers, in_turn, now_nsec(CLOCK_MONOTONIC) + timeout_nsec);
	end_round(blockers, held_before);
	return arrived;
}

struct cpuset blockers_held(const struct blockers *blockers)
{
	return blockers->wanted;
}

void blockers_let_go(struct blockers *blockers, struct cpuset cpus)
{
	CPUSET_FOREACH(cpu, &cpus)
		if (blockers->by_cpu[cpu])
			blockers->by_cpu[cpu]->wanted = false;
	cpuset_subtract(&blockers->wanted, &cpus);
}

void blockers_await_leaving(const struct blockers *blockers, struct cpuset cpus)
{
	uint64_t since = now_nsec(CLOCK_MONOTONIC);

	CPUSET_FOREACH(cpu, &cpus)
		while (blockers->by_cpu[cpu] && blockers->by_cpu[cpu]->lingers &&
		       now_nsec(CLOCK_MONOTONIC) < since + SPARE_ARRIVAL_NSEC)
			back_off(blockers, since);
}

bool blockers_in_time(const struct blockers *blockers)
{
	return now_nsec(CLOCK_MONOTONIC) < blockers->deadline;
}

void blockers_guard(struct blockers *blockers, const struct ring *rings, struct cpuset cpus,
		    uint64_t interval_nsec)
{
	struct cpuset changed =
		cpus_minus(cpus_or(cpus, blockers->guarded), cpus_and(cpus, blockers->guarded));

	interval_nsec = MAX(interval_nsec, GUARD_MIN_NSEC);
	/* A guard that sleeps for a much longer interval than the new one is woken to learn of it. */
	if (interval_nsec < blockers->guard_interval / 2)
		changed = cpus_or(changed, cpus);
	blockers->guard_interval = interval_nsec;
	blockers->guarded = cpus;
	blockers->round += cpus_any(changed);
	CPUSET_FOREACH(cpu, &changed)
		if (blockers->by_cpu[cpu] || start_blocker(blockers, cpu) >= 0) {
			blockers->by_cpu[cpu]->guarded = cpuset_has(&cpus, cpu) ? &rings[cpu] : NULL;
			futex_post(&blockers->by_cpu[cpu]->called, blockers->round);
		}
}

void blockers_guard_strictly(struct blockers *blockers)
{
	blockers->strict = true;
}

bool blockers_keep_off(struct blockers *blockers, struct cpuset cpus)
{
	cpu_set_t set = blockers->roaming;

	CPUSET_FOREACH(cpu, &cpus)
		CPU_CLR(cpu, &set);
	blockers->home = CPUS_MAX;
	blockers->loose = false;
	return sched_setaffinity(0, sizeof(set), &set) == 0;
}

void blockers_move_in(struct blockers *blockers, struct cpuset cpus)
{
	unsigned here = (unsigned)sched_getcpu();
	unsigned wanted = cpuset_has(&cpus, here) ? here : cpuset_next(&cpus, 0);

	if (wanted != blockers->home || wanted != here)
		blockers->home = wanted < CPUS_MAX && move_to(wanted) >= 0 ? wanted : CPUS_MAX;
	blockers->loose = false;
}

void blockers_move_out(struct blockers *blockers)
{
	if (blockers->home != CPUS_MAX)
		(void)sched_setaffinity(0, sizeof(blockers->roaming), &blockers->roaming);
	blockers->home = CPUS_MAX;
	blockers->loose = false;
}

void blockers_before_sleep(struct blockers *blockers)
{
	if (!blockers->realtime || blockers->home == CPUS_MAX)
		return;
	blockers_move_out(blockers);
	blockers->loose = true;
}
