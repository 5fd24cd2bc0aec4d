/* SPDX-License-Identifier: MIT */
#include "continuity.h"

#include "code/blocks.h"

void thread_start_after_gap(struct thread *thread, const struct sinkd_problem *problem, struct position at,
			    uint64_t time)
{
	struct sinkd_trace_event gap = {
		.type = SINKD_TRACE_GAP,
		.from = position_location(thread->stop),
		.to = position_location(at),
		.problem = problem,
		.duration_nsec = time - thread->public.last_nsec,
	};

	stack_end(&thread->stack, SINKD_TRACE_LOST);
	thread->public.last_nsec = time;
	stack_report(&thread->stack, &gap);
	stack_begin(&thread->stack, at, false);
}

/* The child of a clone call starts right after the SVC, as the parent goes on. */
static bool follows_clone(const struct thread *thread, struct position at)
{
	const struct mapping *mapping = memory_map_find(&thread->process->map, at.address - INSTRUCTION_SIZE);

	if (!mapping || !mapping->binary)
		return false;

	const struct block *before = blocks_find(mapping->binary, at.address - INSTRUCTION_SIZE -
									  mapping->start + mapping->offset);
	return before->n_instructions == 1 && block_ends_in_clone(before);
}

static bool starts_program(struct position at)
{
	return at.block->function->starts_program && block_starts_function(at.block);
}

static void begin(struct thread *thread, struct position at)
{
	const struct frame *frames = ARRAY_ITEMS(struct frame, &thread->parents_frames);
	size_t depth = ARRAY_COUNT(struct frame, &thread->parents_frames);
	bool is_child = follows_clone(thread, at);

	if (is_child && depth > 0 && frames[depth - 1].function == at.block->function)
		stack_inherit(&thread->stack, &thread->parents_frames);
	else
		stack_begin(&thread->stack, at, starts_program(at) || (is_child && thread->is_new_thread));
	buffer_done(&thread->parents_frames);
}

/* The kernel goes back one instruction to restart a system call, and on by one after it has emulated that. */
static bool is_where_it_stopped(uint64_t stop, enum stop_cause cause, uint64_t address)
{
	return address == stop || (cause == STOP_SYSTEM_CALL && address == stop - INSTRUCTION_SIZE) ||
	       (cause == STOP_FAULT && address == stop + INSTRUCTION_SIZE);
}

static bool keeps_its_stack(struct thread *thread, struct position at)
{
	struct stack *stack = &thread->stack;
	uint64_t stop = thread->stop.address;

	if (thread->stop_cause == STOP_TRACE_OFF) {
		if (thread->stop.block->ending == ENDS_UNKNOWN)
			return at.block->ending == ENDS_UNKNOWN || stack_leave_undecodable_code(stack, at);
		return at.address == stop ||
		       ((stack->in_stub.kind != TRANSFER_NONE || block_starts_function(thread->stop.block)) &&
			stack_skip_callee(stack, at));
	}

	if (thread->stop_cause == STOP_SYSTEM_CALL)
		(void)stack_leave_signal_handler(stack, &stop);
	thread->repeats_system_call = at.address == stop - INSTRUCTION_SIZE;
	if (is_where_it_stopped(stop, thread->stop_cause, at.address))
		return true;
	return block_starts_function(at.block) && !starts_program(at) &&
	       stack_enter_signal_handler(stack, stop, at);
}

void thread_resume(struct thread *thread, struct position at, uint64_t time)
{
	struct problems *problems = &thread->stack.context->catalog->problems;
	uint64_t stop_time = thread->public.last_nsec;
	struct sinkd_problem *gap = TAKE_PTR(thread->gap);

	thread->public.last_nsec = time;
	if (thread->stop_cause == STOP_NEVER_RAN) {
		thread->public.first_nsec = time;
		begin(thread, at);
		return;
	}
	if (!gap && keeps_its_stack(thread, at))
		return;

	thread->public.last_nsec = stop_time;
	if (starts_program(at) && (!gap || thread->in_execve)) {
		stack_end(&thread->stack, SINKD_TRACE_UNWOUND);
		thread->public.last_nsec = time;
		stack_begin(&thread->stack, at, true);
	} else {
		thread_start_after_gap(thread, gap ?: problems_count_kind(problems, SINKD_PROBLEM_UNTRACED),
				       at, time);
	}
}
