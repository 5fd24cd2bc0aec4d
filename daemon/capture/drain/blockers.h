/* SPDX-License-Identifier: MIT */
/*
 * Threads that take CPUs away from the target. Its switch-out makes the kernel copy the sink, and nothing
 * runs untraced meanwhile. Each CPU's blocker is made on first use. It wakes the next blocker only once it
 * has its own CPU, because stopping the CPUs one after another keeps clear of the driver's races.
 */
#pragma once

#include "cpus.h"
#include "ring.h"

/* A hold ends after this long, even if nobody releases it. */
#define HOLD_MAX_NSEC UINT64_C(800000000)

struct blockers;

struct blockers *blockers_new(void);
void blockers_free(struct blockers *blockers);

/* Makes the calling thread, and blockers yet to be made, SCHED_FIFO. Returns whether that is allowed. */
bool blockers_go_realtime(struct blockers *blockers);

/* Makes the threads of these CPUs at once, and has them use a struct brake whenever they stand guard. */
void blockers_fit_brakes(struct blockers *blockers, struct cpuset cpus);

/*
 * Makes every CPU switch, keeps each only until the last has, and sleeps meanwhile. Returns the CPUs that
 * switched in time. A CPU that is offline or outside sinkd's cpuset never does.
 */
struct cpuset blockers_sweep(struct blockers *blockers, struct cpuset cpus, uint64_t timeout_nsec);

/*
 * Takes the CPUs and keeps them, in addition to those already held. The ones `in_turn` are taken last, as a
 * sweep would, and the others all at once. The calling thread keeps running, even on a held CPU. False if the
 * CPUs `in_turn` took too long.
 */
bool blockers_seize(struct blockers *blockers, struct cpuset cpus, struct cpuset in_turn,
		    uint64_t timeout_nsec);
struct cpuset blockers_held(const struct blockers *blockers);

void blockers_let_go(struct blockers *blockers, struct cpuset cpus);

/* Waits until the blockers of these CPUs have noticed that they were let go. */
void blockers_await_leaving(const struct blockers *blockers, struct cpuset cpus);

/* Whether the latest hold began less than HOLD_MAX_NSEC ago. */
bool blockers_in_time(const struct blockers *blockers);

/*
 * Makes the blockers of just these CPUs guards, for when the worker is late. A guard that has not been called
 * for an interval wakes by itself, which ends the target's chunk, and keeps running while its CPU's ring is
 * a quarter full. A real-time guard thereby stops the target, and an ordinary one halves its speed.
 * `rings` is by CPU number, and must stay mapped. Not for use
 * during a hold.
 */
void blockers_guard(struct blockers *blockers, const struct ring *rings, struct cpuset cpus,
		    uint64_t interval_nsec);

/*
 * From now on, a guard that has not been called for an interval holds its CPU until it is called, if the
 * target has run there. Call it before any blocker is made.
 */
void blockers_guard_strictly(struct blockers *blockers);

/* Lets the calling thread run anywhere but on these CPUs. False if that leaves it none. */
bool blockers_keep_off(struct blockers *blockers, struct cpuset cpus);

/*
 * Binds the calling thread to one of the CPUs, or frees it again. Its timer fires on the CPU that it is
 * on.
 */
void blockers_move_in(struct blockers *blockers, struct cpuset cpus);
void blockers_move_out(struct blockers *blockers);

/*
 * Frees a real-time caller from its CPU until the next round. It still wakes there, unless a task of higher
 * priority has taken that CPU. If it stayed bound, it would wait for as long as that task ran.
 */
void blockers_before_sleep(struct blockers *blockers);

/* Lets time pass without giving up the calling thread's CPU. */
void blockers_pause(void);
