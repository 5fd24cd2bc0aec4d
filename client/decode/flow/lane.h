/* SPDX-License-Identifier: MIT */
/* Follows one CPU's elements through the code. */
#pragma once

#include "tasks.h"

/* Arm's tracers keep at most 15. */
#define RETURN_STACK_SIZE 16U

/* What the lanes of one decoder share. */
struct lane_context {
	struct stack_context stacks;
	struct tasks tasks;
	uint64_t losses; /* so far, of trace that may have been any thread's */
	uint64_t instructions;
	struct buffer threads_that_ran; /* pointers to their public parts */
};

enum lane_mode {
	LANE_LOST,      /* it waits for an address */
	LANE_ADDRESSED, /* it has one, and looks for the thread when the first instruction has run */
	LANE_FOLLOWING,
	LANE_BRANCHING, /* it waits for the target of an indirect branch */
};

struct lane {
	struct lane_context *context;
	uint32_t cpu;
	const struct chunk *chunk;
	bool waits_have_atoms;
	bool has_return_stack;

	/* Who runs, by the trace and by the switch records. 0 is not known. */
	uint32_t traced_tid;
	uint32_t switched_pid;
	uint32_t switched_tid;
	enum context_mode context_mode;
	bool skipping; /* the kernel or 32-bit code has run since the last change of mode */

	enum lane_mode mode;
	struct thread *thread; /* when following or branching */
	struct position at;
	struct mapping mapping; /* a copy of the one that was last used */
	uint64_t mapping_age;   /* how many records had been applied when it was last checked */
	struct transfer branch; /* when branching */

	/* A tracer may leave out the target of a return, if its own stack of calls predicts it. */
	uint64_t returns[RETURN_STACK_SIZE];
	unsigned returns_top;
	unsigned n_returns;

	/* The last known time, and the atoms since. */
	uint64_t time;
	uint64_t atoms;
	double nsec_per_atom;
};

void lane_begin_chunk(struct lane *lane, const struct chunk *chunk, const struct chunk_source *source);

/* Takes the time of this element, which has one. */
void lane_set_time(struct lane *lane, const struct element *element, const struct element *end);

/* Goes as far as the next element that has a time, and follows its atoms too. Gives that, or else the end. */
const struct element *lane_follow(struct lane *lane, const struct element *element,
				  const struct element *end);
