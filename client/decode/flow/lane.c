/* SPDX-License-Identifier: MIT */
#include "lane.h"

#include "code/blocks.h"
#include "continuity.h"

#define TRCCONFIGR_RETURN_STACK (1U << 12)
#define TRCIDR2_WAITS_HAVE_ATOMS (1U << 31)

/* Arm's numbers, in an exception packet. */
enum {
	EXCEPTION_CALL = 2,
	EXCEPTION_INSTRUCTION_FAULT = 11,
	EXCEPTION_DATA_FAULT = 12,
	EXCEPTION_IRQ = 14,
	EXCEPTION_FIQ = 15,
};

static struct catalog *catalog_of(const struct lane *lane)
{
	return lane->context->stacks.catalog;
}

static bool wants(const struct lane *lane, unsigned events)
{
	return lane->context->stacks.mask & events;
}

static uint64_t time_for(const struct lane *lane, const struct thread *thread)
{
	uint64_t time = add_saturating(lane->time, (uint64_t)((double)lane->atoms * lane->nsec_per_atom));

	return MAX(time, thread->public.last_nsec);
}

static void update_time(struct lane *lane)
{
	lane->thread->public.last_nsec = time_for(lane, lane->thread);
}

/* The location of an instruction in the lane's block. */
static struct sinkd_location location_at(const struct lane *lane, unsigned index)
{
	struct sinkd_location location = position_location(lane->at);

	location.address += index * INSTRUCTION_SIZE;
	location.binary_address += index * INSTRUCTION_SIZE;
	return location;
}

static inline struct block *find_block(struct lane *lane, uint64_t address)
{
	struct mapping *mapping = &lane->mapping;

	if (!mapping_holds(mapping, address)) {
		const struct mapping *found = memory_map_find(&lane->thread->process->map, address);

		if (!found)
			return &catalog_of(lane)->unmapped.block;
		*mapping = *found;
	}
	return mapping->binary ? blocks_find(mapping->binary, address - mapping->start + mapping->offset)
			       : &catalog_of(lane)->jit.block;
}

/* The mapping may be younger than the last timestamp, so the records that still wait are asked too. */
static struct position locate(struct lane *lane, uint64_t address)
{
	struct block *block = find_block(lane, address);

	while (block == &catalog_of(lane)->unmapped.block &&
	       tasks_map_early(&lane->context->tasks, lane->thread, address, lane->chunk->end_nsec)) {
		lane->mapping.size = 0;
		block = find_block(lane, address);
	}
	return (struct position){address, block};
}

/* For the target of a direct branch, which the block can remember if it is in the same mapping. */
static inline struct position locate_successor(struct lane *lane, struct block **link, uint64_t address)
{
	bool is_near =
		mapping_holds(&lane->mapping, address) && mapping_holds(&lane->mapping, lane->at.address);

	if (is_near && *link)
		return (struct position){address, *link};

	struct position to = locate(lane, address);
	if (is_near && to.block->ending != ENDS_UNKNOWN &&
	    to.block->function->public.binary == lane->at.block->function->public.binary)
		*link = to.block;
	return to;
}

static inline void move_to(struct lane *lane, struct position to)
{
	if (to.block->ending == ENDS_UNKNOWN && to.block != lane->at.block) {
		(void)problems_count(&catalog_of(lane)->problems, block_problem(to.block));
		lane->n_returns = 0;
	}
	lane->at = to;
	lane->mode = LANE_FOLLOWING;
}

static void stop(struct lane *lane, enum stop_cause cause, struct sinkd_problem *gap)
{
	struct thread *thread = lane->thread;

	if (thread) {
		update_time(lane);
		thread->stop = lane->at;
		thread->stop_cause = cause;
		thread->losses_at_stop = lane->context->losses;
		thread->gap = gap;
		thread->lane = NULL;
		if (lane->mode == LANE_BRANCHING) {
			thread->stop.address = 0;
			if (thread->stack.in_stub.kind == TRANSFER_NONE)
				thread->stack.in_stub = lane->branch;
		}
	}
	lane->thread = NULL;
	lane->mode = LANE_LOST;
}

static void stop_at_problem(struct lane *lane, enum sinkd_problem_kind kind)
{
	stop(lane, STOP_TRACE_OFF, problems_count_kind(&catalog_of(lane)->problems, kind));
	lane->n_returns = 0;
}

/* The kernel drops context IDs for a task in a PID namespace, and a per-thread recording may have none. */
static struct thread *find_running_thread(const struct lane *lane)
{
	uint32_t tid = lane->traced_tid ?: lane->switched_tid ?: lane->chunk->tid;
	uint32_t pid = tid == lane->switched_tid ? lane->switched_pid
		       : tid == lane->chunk->tid ? lane->chunk->pid
						 : tid;

	return tasks_get_thread(&lane->context->tasks, pid, tid, lane->chunk->end_nsec);
}

static void start(struct lane *lane)
{
	struct lane_context *context = lane->context;
	struct thread *thread = find_running_thread(lane);
	uint64_t address = lane->at.address;

	lane->mode = LANE_LOST;
	if (!thread)
		return;
	if (thread->lane) /* only times that are estimated can put a thread on two CPUs */
		stop(thread->lane, STOP_TRACE_OFF, NULL);

	if (thread->stop_cause == STOP_NEVER_RAN) {
		thread->public.index = ARRAY_COUNT(struct sinkd_thread *, &context->threads_that_ran);
		array_append_pointer(&context->threads_that_ran, &thread->public);
	} else if (!thread->gap && thread->losses_at_stop != context->losses) {
		thread->gap = problems_count_kind(&catalog_of(lane)->problems, SINKD_PROBLEM_LOST_TRACE);
	}
	if (thread->in_execve && address != thread->stop.address && lane->chunk->timing != SINKD_TIMING_EXACT)
		tasks_note_exec(&context->tasks, thread, lane->chunk->end_nsec);

	thread->lane = lane;
	thread->stack.cpu = lane->cpu;
	lane->thread = thread;
	lane->mapping.size = 0;
	lane->at.block = thread->stop.block;
	move_to(lane, locate(lane, address));
	thread_resume(thread, lane->at, time_for(lane, thread));
	thread->in_execve = false;
}

static void lose_stack(struct lane *lane, const struct sinkd_problem *problem, struct position to)
{
	update_time(lane);
	lane->thread->stop = lane->at;
	thread_start_after_gap(lane->thread, problem, to, lane->thread->public.last_nsec);
}

static void report_branch(struct lane *lane, const struct transfer *transfer, struct position to)
{
	enum sinkd_trace_reason reason = transfer->kind == TRANSFER_CALL     ? SINKD_TRACE_CALL
					 : transfer->kind == TRANSFER_RETURN ? SINKD_TRACE_RETURN
									     : SINKD_TRACE_JUMP;

	stack_report(&lane->thread->stack,
		     &(struct sinkd_trace_event){SINKD_TRACE_BRANCH, reason, .from = transfer->from,
						 .to = position_location(to)});
}

static void finish_transfer(struct lane *lane, const struct transfer *transfer, struct position to)
{
	if (transfer->kind == TRANSFER_CALL && lane->has_return_stack) {
		lane->returns[++lane->returns_top % RETURN_STACK_SIZE] =
			transfer->from.address + INSTRUCTION_SIZE;
		lane->n_returns = MIN(lane->n_returns + 1, RETURN_STACK_SIZE);
	}
	if (!stack_follow(&lane->thread->stack, transfer, to))
		lose_stack(lane, problems_count_kind(&catalog_of(lane)->problems, SINKD_PROBLEM_STACK_SWITCH),
			   to);
	move_to(lane, to);
}

static struct transfer transfer_from_block(const struct lane *lane, enum transfer_kind kind)
{
	return (struct transfer){kind, .from = location_at(lane, lane->at.block->n_instructions - 1U)};
}

static inline void run_instructions(struct lane *lane, unsigned count)
{
	struct thread *thread = lane->thread;

	thread->stack.top_node->self_instructions += count;
	thread->public.instructions += count;
	lane->context->instructions += count;
	if (!wants(lane, ~0U))
		return;
	update_time(lane);
	if (wants(lane, SINKD_TRACE_RANGE))
		stack_report(&thread->stack,
			     &(struct sinkd_trace_event){SINKD_TRACE_RANGE, .from = location_at(lane, 0),
							 .to = location_at(lane, count - 1)});
}

static inline void go_straight_on(struct lane *lane)
{
	struct block *block = lane->at.block;
	struct position to = locate_successor(lane, &block->next,
					      lane->at.address + block->n_instructions * INSTRUCTION_SIZE);

	if (to.block->function == block->function) {
		lane->at = to;
	} else {
		struct transfer transfer = transfer_from_block(lane, TRANSFER_JUMP);

		finish_transfer(lane, &transfer, to);
	}
}

static inline void take_direct_branch(struct lane *lane)
{
	struct block *block = lane->at.block;
	uint64_t last = lane->at.address + (block->n_instructions - 1U) * INSTRUCTION_SIZE;
	struct position to = locate_successor(lane, &block->taken, last + (uint64_t)(int64_t)block->jump);
	bool stays = block->ending != ENDS_IN_CALL && to.block->function == block->function;

	if (stays && !wants(lane, SINKD_TRACE_BRANCH)) {
		lane->at = to;
		return;
	}

	struct transfer transfer =
		transfer_from_block(lane, block->ending == ENDS_IN_CALL ? TRANSFER_CALL : TRANSFER_JUMP);
	if (wants(lane, SINKD_TRACE_BRANCH))
		report_branch(lane, &transfer, to);
	if (stays)
		lane->at = to;
	else
		finish_transfer(lane, &transfer, to);
}

static void take_address(struct lane *lane, uint64_t address)
{
	if (lane->mode == LANE_BRANCHING) {
		struct position to = locate(lane, address);

		if (wants(lane, SINKD_TRACE_BRANCH))
			report_branch(lane, &lane->branch, to);
		finish_transfer(lane, &lane->branch, to);
	} else if (lane->mode == LANE_FOLLOWING && lane->at.block->ending == ENDS_UNKNOWN) {
		struct position to = locate(lane, address);

		/* With a return stack, the code may have returned long ago without an address to say so. */
		update_time(lane);
		if (to.block->ending != ENDS_UNKNOWN &&
		    (lane->has_return_stack || !stack_leave_undecodable_code(&lane->thread->stack, to)))
			lose_stack(lane, block_problem(lane->at.block), to);
		move_to(lane, to);
	} else if (lane->mode != LANE_FOLLOWING || address != lane->at.address) {
		if (lane->mode == LANE_FOLLOWING)
			stop_at_problem(lane, SINKD_PROBLEM_CODE_MISMATCH);
		lane->at.address = address;
		lane->mode = LANE_ADDRESSED;
	}
}

static void skip_foreign_code(struct lane *lane)
{
	struct problems *problems = &catalog_of(lane)->problems;
	struct sinkd_problem *problem =
		&problems->general[lane->context_mode == CONTEXT_KERNEL ? SINKD_PROBLEM_KERNEL_CODE
									: SINKD_PROBLEM_UNSUPPORTED];

	if (!lane->skipping)
		(void)problems_count(problems, problem);
	problem->branches++;
	lane->skipping = true;
	lane->n_returns = 0;
	lane->mode = LANE_LOST;
}

/* Something has run. False if the lane cannot tell what. */
static bool find_position(struct lane *lane)
{
	if (lane->context_mode != CONTEXT_USER)
		skip_foreign_code(lane);
	else if (lane->mode == LANE_ADDRESSED)
		start(lane);
	else if (lane->mode == LANE_BRANCHING && lane->n_returns == 0)
		stop_at_problem(lane, lane->has_return_stack ? SINKD_PROBLEM_UNTRACED
							     : SINKD_PROBLEM_CODE_MISMATCH);
	else if (lane->mode == LANE_BRANCHING) {
		lane->n_returns--;
		take_address(lane, lane->returns[lane->returns_top-- % RETURN_STACK_SIZE]);
	}
	return lane->mode == LANE_FOLLOWING;
}

static inline bool has_atom(const struct lane *lane, const struct block *block)
{
	return block->ending < ENDS_IN_WAIT || (block->ending == ENDS_IN_WAIT && lane->waits_have_atoms);
}

static void await_target(struct lane *lane, enum transfer_kind kind)
{
	lane->branch = transfer_from_block(lane, kind);
	lane->mode = LANE_BRANCHING;
}

/* Runs to the next branch, and past it. */
static inline void take_atom(struct lane *lane, bool taken)
{
	while (!has_atom(lane, lane->at.block)) {
		if (lane->at.block->ending == ENDS_UNKNOWN) {
			block_problem(lane->at.block)->branches++;
			return;
		}
		run_instructions(lane, lane->at.block->n_instructions);
		go_straight_on(lane);
	}

	enum block_ending ending = lane->at.block->ending;
	if (!taken && ending != ENDS_IN_CONDITIONAL_JUMP && ending < ENDS_IN_BARRIER) {
		stop_at_problem(lane, SINKD_PROBLEM_CODE_MISMATCH);
		return;
	}

	run_instructions(lane, lane->at.block->n_instructions);
	if (!taken || ending >= ENDS_IN_BARRIER)
		go_straight_on(lane);
	else if (ending <= ENDS_IN_CALL)
		take_direct_branch(lane);
	else
		await_target(lane, ending == ENDS_IN_RETURN          ? TRANSFER_RETURN
				   : ending == ENDS_IN_INDIRECT_CALL ? TRANSFER_CALL
								     : TRANSFER_INDIRECT_JUMP);
}

static void take_source_address(struct lane *lane, uint64_t address)
{
	if (lane->mode != LANE_FOLLOWING && !find_position(lane))
		return;

	while (lane->mode == LANE_FOLLOWING && lane->at.block->ending != ENDS_UNKNOWN) {
		const struct block *block = lane->at.block;
		uint64_t last = lane->at.address + (block->n_instructions - 1U) * INSTRUCTION_SIZE;

		if (last > address) {
			stop_at_problem(lane, SINKD_PROBLEM_CODE_MISMATCH);
		} else if (has_atom(lane, block)) {
			take_atom(lane, last == address);
			if (last == address)
				return;
		} else {
			run_instructions(lane, block->n_instructions);
			go_straight_on(lane);
		}
	}
}

/* Runs up to the address, with no branch on the way. False if the code has one. */
static bool run_up_to(struct lane *lane, uint64_t address)
{
	while (lane->at.address != address && lane->at.block->ending != ENDS_UNKNOWN) {
		const struct block *block = lane->at.block;
		uint64_t count = (address - lane->at.address) / INSTRUCTION_SIZE;

		if (address < lane->at.address || count == 0 ||
		    (count >= block->n_instructions && has_atom(lane, block)))
			return false;
		run_instructions(lane, (unsigned)MIN(count, block->n_instructions));
		if (count < block->n_instructions) {
			move_to(lane, locate(lane, address));
			break;
		}

		lane->thread->in_execve = block_ends_in_execve(block);
		if (block_ends_in_clone(block) && !lane->thread->repeats_system_call)
			tasks_note_clone(&lane->context->tasks, lane->thread, lane->chunk->end_nsec);
		/* What follows a function's last system call, such as exit, is not entered until it runs. */
		if (count == block->n_instructions && block->ending == ENDS_IN_SYSTEM_CALL) {
			lane->at = locate(lane, address);
			return true;
		}
		go_straight_on(lane);
	}
	if (lane->at.address != address)
		take_address(lane, address);
	return true;
}

static enum sinkd_trace_reason reason_of_exception(unsigned number)
{
	switch (number) {
	case EXCEPTION_CALL:
		return SINKD_TRACE_SYSTEM_CALL;
	case EXCEPTION_INSTRUCTION_FAULT:
		return SINKD_TRACE_INSTRUCTION_FAULT;
	case EXCEPTION_DATA_FAULT:
		return SINKD_TRACE_DATA_FAULT;
	case EXCEPTION_IRQ:
	case EXCEPTION_FIQ:
		return SINKD_TRACE_INTERRUPT;
	default:
		return SINKD_TRACE_TRAP;
	}
}

static void take_exception(struct lane *lane, uint64_t address, unsigned number)
{
	enum sinkd_trace_reason reason = reason_of_exception(number);

	if (lane->mode == LANE_BRANCHING && lane->n_returns == 0)
		take_address(lane, address);
	if (lane->mode != LANE_FOLLOWING && !find_position(lane))
		return;
	if (!run_up_to(lane, address)) {
		stop_at_problem(lane, SINKD_PROBLEM_CODE_MISMATCH);
		return;
	}

	update_time(lane);
	stack_report(&lane->thread->stack, &(struct sinkd_trace_event){SINKD_TRACE_EXCEPTION, reason,
								       .from = location_at(lane, 0)});
	stop(lane,
	     reason == SINKD_TRACE_SYSTEM_CALL ? STOP_SYSTEM_CALL
	     : reason == SINKD_TRACE_INTERRUPT ? STOP_INTERRUPT
					       : STOP_FAULT,
	     NULL);
}

static void take_context(struct lane *lane, uint32_t tid, enum context_mode mode)
{
	if (lane->thread && (mode != CONTEXT_USER || (tid != 0 && tid != lane->thread->public.tid)))
		stop(lane, STOP_TRACE_OFF, NULL);
	lane->skipping &= mode == lane->context_mode;
	lane->traced_tid = tid;
	lane->context_mode = mode;
}

static void take_element(struct lane *lane, const struct element *element)
{
	switch (element->kind) {
	case ELEMENT_ADDRESS:
		take_address(lane, element->value);
		break;
	case ELEMENT_SOURCE_ADDRESS:
		take_source_address(lane, element->value);
		break;
	case ELEMENT_CONTEXT:
		take_context(lane, (uint32_t)element->value, element->detail);
		break;
	case ELEMENT_EXCEPTION:
		take_exception(lane, element->value, element->detail);
		break;
	case ELEMENT_TRACE_ON:
		stop(lane, STOP_TRACE_OFF, NULL);
		lane->n_returns = 0;
		break;
	case ELEMENT_SYNC:
		lane->n_returns = 0;
		break;
	case ELEMENT_DAMAGE:
		lane->context->losses += !lane->thread; /* any thread may have run in what is missing */
		stop_at_problem(lane, element->detail);
		break;
	default:
		break;
	}
}

const struct element *lane_follow(struct lane *lane, const struct element *element, const struct element *end)
{
	for (; element < end; element++) {
		uint32_t atoms = element->atoms;

		for (unsigned n = element->n_atoms; n > 0; n--, atoms >>= 1) {
			bool is_placed = lane->mode == LANE_FOLLOWING || find_position(lane);

			lane->atoms++;
			if (is_placed)
				take_atom(lane, atoms & 1);
		}
		if (element_has_time(element))
			break;
		take_element(lane, element);
	}
	return element;
}

void lane_set_time(struct lane *lane, const struct element *element, const struct element *end)
{
	const struct element *next = element + 1;
	uint64_t atoms = 0;

	if (lane->mapping_age != lane->context->tasks.n_applied) {
		lane->mapping_age = lane->context->tasks.n_applied;
		lane->mapping.size = 0;
	}
	lane->time = element->value;
	lane->atoms = 0;
	lane->nsec_per_atom = 0;
	for (; next < end; next++) {
		atoms += next->n_atoms;
		if (element_has_time(next))
			break;
	}
	if (next < end && atoms > 0)
		lane->nsec_per_atom = (double)MIN(next->value - element->value, INT64_MAX) / (double)atoms;
}

void lane_begin_chunk(struct lane *lane, const struct chunk *chunk, const struct chunk_source *source)
{
	lane->chunk = chunk;
	lane->waits_have_atoms = source->tracer.trcidr2 & TRCIDR2_WAITS_HAVE_ATOMS;
	lane->has_return_stack = source->tracer.trcconfigr & TRCCONFIGR_RETURN_STACK;
	lane->traced_tid = 0;
	lane->context_mode = CONTEXT_USER;
}
