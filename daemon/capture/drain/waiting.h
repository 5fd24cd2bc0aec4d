/* SPDX-License-Identifier: MIT */
/* Waiting and waking without a lock, which a thread that is kept off its CPU could be holding. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Returns at once unless the word still holds `seen`, and may return early. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t seen, const struct timespec *timeout)
{
	(void)syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, timeout, NULL, 0);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
	(void)syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* Tells the CPU that this loop only waits. Unlike sched_yield(), it lets no other thread in. */
static inline void cpu_relax(void)
{
#ifdef __aarch64__
	__asm__ volatile("yield");
#endif
}
