/* SPDX-License-Identifier: MIT */
/*
 * Takes CPUs away from the target. Its switch-out makes the kernel copy the sink, and nothing runs
 * untraced meanwhile. Each CPU has a thread, made on first use, which wakes the next CPU's once it has
 * its own: stopping the CPUs one after another keeps clear of the driver's races.
 */
#pragma once

#include "cpuset.h"

struct holders;

/* With `realtime`, the calling thread and the holders run as SCHED_FIFO. -EPERM if that is refused. */
int holders_new(bool realtime, struct holders **ret);
void holders_free(struct holders *holders);

/*
 * Has every CPU switch, keeping each only until the last has, and sleeps meanwhile. -ETIMEDOUT if that took
 * too long. A CPU that is offline or outside sinkd's cpuset is not visited.
 */
int holders_sweep(struct holders *holders, const struct cpuset *cpus, uint64_t timeout_nsec,
		  struct cpuset *ret_visited);

/*
 * Takes the CPUs, or adds them to the hold that is on: first all others at once, and then those `in_turn`
 * as a sweep would. Keeps them until holders_release, but never longer than HOLD_MAX_NSEC. The calling
 * thread keeps running meanwhile, even on one of them.
 */
int holders_seize(struct holders *holders, const struct cpuset *cpus, const struct cpuset *in_turn,
		  uint64_t timeout_nsec);
const struct cpuset *holders_held(const struct holders *holders);

/*
 * Binds the calling thread to one of the CPUs, or frees it again. Its timer then fires where the target
 * runs, so nothing that delays other CPUs can make a drain late.
 */
void holders_move_in(struct holders *holders, const struct cpuset *cpus);
void holders_move_out(struct holders *holders);

/* Ends the hold early for these CPUs. */
void holders_let_go(struct holders *holders, const struct cpuset *cpus);

/* False if the hold had run out. */
bool holders_release(struct holders *holders);

/* Lets time pass without giving up the calling thread's CPU. */
void holders_pause(void);

#define HOLD_MAX_NSEC UINT64_C(800000000)
