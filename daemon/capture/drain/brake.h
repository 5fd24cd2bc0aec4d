/* SPDX-License-Identifier: MIT */
/*
 * Slows a target whose ring is filling up. An ordinary thread is too weak for that: the scheduler shares a
 * CPU among services before it does among threads, so it can keep a guard waiting until the ring is full. A
 * guard with a brake is a real-time thread, and takes its CPU in spells that leave others a quarter of the
 * time.
 */
#pragma once

#include <pthread.h>

#include "ring.h"

/* One for each guard. All zeros to begin with. */
struct brake {
	_Atomic bool fitted;
	uint64_t ring_head; /* at the last look */
};

/* Gives the thread its priority. If that is not allowed, the brake is not fitted. */
void brake_fit(struct brake *brake, pthread_t thread);

/*
 * Called by that thread. Returns once less than `crowded` bytes are unread, or the ring has stopped growing.
 */
void brake_apply(struct brake *brake, const struct ring *ring, uint64_t crowded);
