/* SPDX-License-Identifier: MIT */
#include "calls.h"

/*
 * Forgets the calls that must be over, now that the stack is back here. Gives the outermost of them, or NULL.
 */
static const struct open_call *unwind(struct calls *calls, uint64_t stack)
{
	const struct open_call *over = NULL;

	while (calls->depth > 0 && calls->open[calls->depth - 1].stack <= stack)
		over = &calls->open[--calls->depth];
	return over;
}

void calls_enter(struct calls *calls, const struct hit *hit)
{
	(void)unwind(calls, hit->stack);
	calls->depth = MIN(calls->depth + 1, OPEN_CALLS_MAX);
	calls->open[calls->depth - 1] = (struct open_call){hit->sample.time, hit->stack, hit->link};
}

uint64_t calls_return(struct calls *calls, const struct hit *hit)
{
	const struct open_call *call = unwind(calls, hit->stack);

	/* A thread that skips the call reaches the same instruction, but not through its link register. */
	if (!call || call->stack != hit->stack || call->return_address != hit->address ||
	    hit->link != hit->address)
		return 0;
	return hit->sample.time - MIN(call->time, hit->sample.time);
}

uint64_t calls_next_return(const struct calls *calls)
{
	return calls->depth > 0 ? calls->open[calls->depth - 1].return_address : 0;
}
