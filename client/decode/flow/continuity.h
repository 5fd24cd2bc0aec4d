/* SPDX-License-Identifier: MIT */
/* Joins the pieces of a thread's trace, and decides whether its stack still holds. */
#pragma once

#include "tasks.h"

/* The thread goes on at this position and time, after its trace had stopped or before it had begun. */
void thread_resume(struct thread *thread, struct position at, uint64_t time);

/* Reports a gap since the thread's stop, and starts a stack whose callers are unknown. */
void thread_start_after_gap(struct thread *thread, const struct sinkd_problem *problem, struct position at,
			    uint64_t time);
