/* SPDX-License-Identifier: MIT */
/*
 * A brake beside a target that fills its ring whenever the brake sleeps. Each look at the clock takes 1 us.
 */
#include "brake.h"
#include "clock.h"
#include "testing.h"

#define MSEC (1000 * NSEC_PER_USEC)
#define CROWDED MIB

static struct bench {
	uint64_t head;
	uint64_t full_at;    /* the head at which the ring stops growing */
	uint64_t drained_at; /* when the worker empties the ring */
	uint64_t held, rested, rested_at, longest_spell;
} bench;

int __wrap_clock_gettime(_unused_ clockid_t clock, struct timespec *ret)
{
	bench.held += NSEC_PER_USEC;
	*ret = timespec_from_nsec(bench.held + bench.rested);
	return 0;
}

int __wrap_usleep(useconds_t usec)
{
	bench.longest_spell = MAX(bench.longest_spell, bench.held - bench.rested_at);
	bench.rested_at = bench.held;
	bench.rested += usec * NSEC_PER_USEC;
	bench.head = MIN(bench.head + usec, bench.full_at);
	return 0;
}

uint64_t __wrap_ring_head(_unused_ const struct ring *ring)
{
	return bench.head;
}

uint64_t __wrap_ring_unread(_unused_ const struct ring *ring)
{
	return bench.held + bench.rested < bench.drained_at ? bench.head : 0;
}

static void apply(struct bench given)
{
	bench = given;
	brake_apply(&(struct brake){0}, NULL, CROWDED);
}

TEST(a_ring_with_room_is_left_alone)
{
	apply((struct bench){.head = CROWDED - 1, .full_at = 4 * MIB, .drained_at = UINT64_MAX});
	assert_int_equal(bench.held, 0);
}

TEST(a_spell_ends_when_the_ring_is_emptied)
{
	apply((struct bench){.head = CROWDED, .full_at = 4 * MIB, .drained_at = 5 * MSEC});
	assert_int_equal(bench.held, 5 * MSEC);
}

TEST(without_the_worker_others_get_a_quarter_until_the_ring_is_full)
{
	apply((struct bench){.head = CROWDED, .full_at = 2 * MIB, .drained_at = UINT64_MAX});
	assert_int_equal(bench.head, 2 * MIB);
	assert_in_range(bench.longest_spell, 30 * MSEC, 31 * MSEC);
	assert_int_equal(bench.held / bench.rested, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_with_room_is_left_alone),
		cmocka_unit_test(a_spell_ends_when_the_ring_is_emptied),
		cmocka_unit_test(without_the_worker_others_get_a_quarter_until_the_ring_is_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
