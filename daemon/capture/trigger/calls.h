/* SPDX-License-Identifier: MIT */
/*
 * Times one thread's calls of one function. It does no I/O.
 *
 * Not every return is seen: the thread may leave by longjmp or an exception, or return before there is a
 * breakpoint to meet it. The stack pointer tells which calls are over, since it is the same at a call's entry
 * and at its return.
 */
#pragma once

#include "hit.h"

/* Of deeper recursion, only the outer calls and the innermost one are timed. */
#define OPEN_CALLS_MAX 8

struct open_call {
	uint64_t time;
	uint64_t stack;
	uint64_t return_address;
};

struct calls {
	struct open_call open[OPEN_CALLS_MAX]; /* the outermost first */
	unsigned depth;
};

void calls_enter(struct calls *calls, const struct hit *hit);

/* For a hit at a return address: how long the call took, or 0 if this is not the return of an open call. */
uint64_t calls_return(struct calls *calls, const struct hit *hit);

/* Where the innermost open call will return to, or 0. */
uint64_t calls_next_return(const struct calls *calls);
