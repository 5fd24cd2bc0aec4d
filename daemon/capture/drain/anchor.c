/* SPDX-License-Identifier: MIT */
#include "anchor.h"

#include <pthread.h>
#include <sched.h>

#include "blockers.h"
#include "cleanup.h"
#include "privilege.h"
#include "waiting.h"

#define STACK_SIZE (256 * KIB)
#define CLOCK_TURNS 64

struct anchor {
	pthread_t thread;
	_Atomic uint32_t tid;
	_Atomic uint32_t called;  /* counts the drops */
	_Atomic uint32_t arrived; /* the last drop for which it got its CPU */
	_Atomic bool down;
	_Atomic bool quit;
};

static void stay(const struct anchor *anchor, uint32_t drop)
{
	uint64_t deadline = now_nsec(CLOCK_MONOTONIC) + HOLD_MAX_NSEC;

	for (unsigned turn = 1; anchor->down && anchor->called == drop; turn++) {
		if (turn % CLOCK_TURNS == 0 && now_nsec(CLOCK_MONOTONIC) >= deadline)
			return;
		cpu_relax();
	}
}

static void *run_anchor(void *argument)
{
	struct anchor *anchor = argument;

	(void)privilege_drop(false);
	anchor->tid = (uint32_t)gettid();
	futex_wake(&anchor->tid);
	while (!anchor->quit) {
		uint32_t drop = anchor->called;

		if (drop != anchor->arrived) {
			anchor->arrived = drop;
			stay(anchor, drop);
		} else if (!anchor->quit) {
			futex_wait(&anchor->called, drop, NULL);
		}
	}
	return NULL;
}

int anchor_new(struct anchor **ret)
{
	_cleanup_free_ struct anchor *anchor = calloc(1, sizeof(*anchor));
	pthread_attr_t attr;

	if (!anchor || pthread_attr_init(&attr) != 0)
		return -ENOMEM;
	(void)pthread_attr_setstacksize(&attr, STACK_SIZE);
	int r = -pthread_create(&anchor->thread, &attr, run_anchor, anchor);
	(void)pthread_attr_destroy(&attr);
	if (r < 0)
		return r;
	while (anchor->tid == 0)
		futex_wait(&anchor->tid, 0, NULL);
	*ret = TAKE_PTR(anchor);
	return 0;
}

void anchor_free(struct anchor *anchor)
{
	cpu_set_t anywhere;

	if (!anchor)
		return;
	anchor->down = false;
	anchor->quit = true;
	anchor->called++;

	/* A task of higher priority may be keeping the thread from its CPU, and so from exiting. */
	memset(&anywhere, 0xff, sizeof(anywhere));
	(void)pthread_setaffinity_np(anchor->thread, sizeof(anywhere), &anywhere);
	futex_wake(&anchor->called);
	(void)pthread_join(anchor->thread, NULL);
	free(anchor);
}

pid_t anchor_tid(const struct anchor *anchor)
{
	return (pid_t)anchor->tid;
}

bool anchor_drop(struct anchor *anchor, unsigned cpu, uint64_t timeout_nsec)
{
	uint64_t deadline = now_nsec(CLOCK_MONOTONIC) + timeout_nsec;
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (pthread_setaffinity_np(anchor->thread, sizeof(set), &set) != 0)
		return false;
	anchor->down = true;
	uint32_t drop = ++anchor->called;
	futex_wake(&anchor->called);

	while (anchor->arrived != drop && now_nsec(CLOCK_MONOTONIC) < deadline)
		blockers_pause();
	anchor->down = anchor->arrived == drop;
	return anchor->down;
}

void anchor_lift(struct anchor *anchor)
{
	anchor->down = false;
}
