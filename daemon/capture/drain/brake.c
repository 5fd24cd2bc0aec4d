/* SPDX-License-Identifier: MIT */
#include "brake.h"

#include "clock.h"
#include "waiting.h"

/* The lowest real-time priority delays no other real-time task. */
#define BRAKE_PRIORITY 1
#define SPELL_MAX_NSEC (30000 * NSEC_PER_USEC)
/* After a spell, the CPU is free for this fraction of its length. */
#define FREE_DIVISOR 3

void brake_fit(struct brake *brake, pthread_t thread)
{
	brake->fitted = pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){BRAKE_PRIORITY}) == 0;
}

static bool has_grown(struct brake *brake, const struct ring *ring)
{
	uint64_t before = brake->ring_head;

	brake->ring_head = ring_head(ring);
	return brake->ring_head != before;
}

void brake_apply(struct brake *brake, const struct ring *ring, uint64_t crowded)
{
	while (has_grown(brake, ring) && ring_unread(ring) >= crowded) {
		uint64_t start = now_nsec(CLOCK_MONOTONIC), spell = 0;

		while (ring_unread(ring) >= crowded && spell < SPELL_MAX_NSEC) {
			cpu_relax();
			spell = now_nsec(CLOCK_MONOTONIC) - start;
		}
		(void)usleep((useconds_t)(spell / FREE_DIVISOR / NSEC_PER_USEC));
	}
}
