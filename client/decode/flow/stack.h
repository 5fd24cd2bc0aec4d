/* SPDX-License-Identifier: MIT */
/*
 * A thread's call stack, rebuilt from its branches. Every return is checked against the address that its
 * call left, so a frame is never kept on trust. The stack also places the thread in its call tree.
 */
#pragma once

#include "tree.h"

/* What the stacks of one decoder share. */
struct stack_context {
	struct catalog *catalog;
	struct forest forest;
	unsigned mask; /* of the events that the caller wants */
	sinkd_trace_fn callback;
	void *userdata;
};

/* An instruction, where a block starts. */
struct position {
	uint64_t address;
	struct block *block;
};

enum transfer_kind {
	TRANSFER_NONE,
	TRANSFER_CALL,
	TRANSFER_JUMP, /* also by running off the end of a function */
	TRANSFER_INDIRECT_JUMP,
	TRANSFER_RETURN,
};

/* A branch whose target is not yet known, or is a PLT stub that leads on to it. */
struct transfer {
	enum transfer_kind kind;
	bool binds_lazily;          /* the stub went to the dynamic linker, which will jump to the callee */
	struct sinkd_location from; /* its address is 0 if the branch was in code that cannot be read */
};

enum frame_kind {
	FRAME_CALLED,
	FRAME_TAIL_CALLED, /* it returns for the frame below it too */
	FRAME_SIGNAL,
	/* The code that a handler returns to, which asks the kernel to resume the thread. */
	FRAME_SIGNAL_RETURN,
};

struct frame {
	struct function *function;
	struct node *node;
	uint64_t return_address; /* 0 if it is not known; of a signal, where the thread was interrupted */
	uint64_t setjmp_address; /* where the frame's last call of setjmp returns to */
	/* Of a signal that came while the thread was in a stub: the branch to that. */
	uint64_t interrupted_from;
	enum transfer_kind interrupted_kind;
	enum frame_kind kind;
	bool binds_lazily;
};

struct stack {
	struct stack_context *context;
	struct sinkd_thread *thread;
	uint32_t cpu;

	struct buffer frames;
	struct node *top_node;
	struct transfer in_stub;

	struct node root;
	struct node *fragment; /* the tree since the last gap, whose root is "[unknown]"; NULL if all callers
				  are known */
	unsigned n_revealed;
};

static inline struct sinkd_location position_location(struct position position)
{
	return (struct sinkd_location){position.address, position.block->address,
				       &position.block->function->public};
}

/* Fills in the thread, the time and the depth, and reports the event if it is wanted. */
void stack_report(const struct stack *stack, struct sinkd_trace_event *event);

/* 0 or -ENOMEM. */
int stack_init(struct stack *stack, struct stack_context *context, struct sinkd_thread *thread);
void stack_done(struct stack *stack);

/* Leaves every frame. Only stack_begin or stack_inherit may follow. */
void stack_end(struct stack *stack, enum sinkd_trace_reason reason);
void stack_begin(struct stack *stack, struct position at, bool is_outermost);

/* For the child of a fork. The copy is empty if the stack is very deep, or has unknown callers. */
struct buffer stack_copy(const struct stack *stack);
void stack_inherit(struct stack *stack, const struct buffer *copy);

/* Each of these is false if no known frame accounts for the position, and the caller must report a gap. */
bool stack_follow(struct stack *stack, const struct transfer *transfer, struct position to);
bool stack_leave_undecodable_code(struct stack *stack, struct position to);
/* For a thread that was about to start a function when an address filter turned its trace off. */
bool stack_skip_callee(struct stack *stack, struct position to);
bool stack_enter_signal_handler(struct stack *stack, uint64_t interrupted_address, struct position handler);

/* After a system call. False unless that was the one which ends a handler. */
bool stack_leave_signal_handler(struct stack *stack, uint64_t *ret_interrupted_address);

/* Adds the thread's counts to a tree in another forest. */
void stack_add_counts(const struct stack *stack, struct forest *forest, struct node *into);
