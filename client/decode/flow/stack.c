/* SPDX-License-Identifier: MIT */
#include "stack.h"

#define FRAMES_MAX (1U << 20)
#define NODES_MAX (1U << 22)

static size_t depth_of(const struct stack *stack)
{
	return ARRAY_COUNT(struct frame, &stack->frames);
}

static struct frame *frame_at(const struct stack *stack, size_t index)
{
	return ARRAY_ITEMS(struct frame, &stack->frames) + index;
}

static struct frame *top_of(const struct stack *stack)
{
	return frame_at(stack, depth_of(stack) - 1);
}

static bool is_of_kind(const struct function *function, enum sinkd_function_kind kind)
{
	return function->public.kind == kind;
}

/* The lowest of the frames that the next return leaves: those above it are tail calls. */
static size_t returning_index(const struct stack *stack)
{
	size_t index = depth_of(stack) - 1;

	while (index > 0 && frame_at(stack, index)->kind == FRAME_TAIL_CALLED)
		index--;
	return index;
}

void stack_report(const struct stack *stack, struct sinkd_trace_event *event)
{
	if (!(stack->context->mask & event->type))
		return;
	event->thread = stack->thread;
	event->time_nsec = stack->thread->last_nsec;
	event->cpu = stack->cpu;
	event->depth = (uint32_t)depth_of(stack);
	event->callers_unknown = stack->fragment;
	stack->context->callback(event, stack->context->userdata);
}

static struct sinkd_location start_of(const struct function *function)
{
	return (struct sinkd_location){0, function->public.address, &function->public};
}

static struct node *find_node(struct stack *stack, const struct function *function)
{
	struct forest *forest = &stack->context->forest;
	const struct function *truncated = &stack->context->catalog->truncated;
	struct node *parent =
		depth_of(stack) < TREE_DEPTH_MAX
			? stack->top_node
			: node_get(forest, frame_at(stack, TREE_DEPTH_MAX - 1)->node, truncated);
	struct node *node = node_find(parent, function);

	if (!node && forest->n_nodes >= NODES_MAX)
		parent = node_get(forest, &stack->root, truncated);
	return node ?: node_get(forest, parent, function);
}

/* There is always room for the first frame, so the stack is never left empty. */
static void push(struct stack *stack, struct frame frame, enum sinkd_trace_reason reason,
		 const struct sinkd_location *from, struct sinkd_location to)
{
	frame.node = find_node(stack, frame.function);

	struct frame *room = (struct frame *)buffer_extend(&stack->frames, sizeof(frame));
	if (!room) {
		stack->frames.error = 0;
		stack->context->forest.error = -ENOMEM;
		return;
	}
	*room = frame;
	stack->top_node = frame.node;
	frame.node->calls += reason != SINKD_TRACE_FOUND && reason != SINKD_TRACE_REVEALED;

	if (stack->context->mask & SINKD_TRACE_ENTER)
		stack_report(stack, &(struct sinkd_trace_event){
					    SINKD_TRACE_ENTER, reason,
					    .from = from ? *from : (struct sinkd_location){0}, .to = to});
	if (frame.function->is_setjmp && returning_index(stack) > 0)
		frame_at(stack, returning_index(stack) - 1)->setjmp_address = frame.return_address;
}

static void pop_to(struct stack *stack, size_t depth, enum sinkd_trace_reason reason)
{
	for (; depth_of(stack) > depth; stack->frames.size -= sizeof(struct frame))
		if (stack->context->mask & SINKD_TRACE_LEAVE)
			stack_report(stack,
				     &(struct sinkd_trace_event){SINKD_TRACE_LEAVE, reason,
								 .from = start_of(top_of(stack)->function)});
	stack->top_node = depth > 0 ? top_of(stack)->node : stack->fragment ?: &stack->root;
}

/* Puts another function in the place of this frame and those above it. It returns to the same place. */
static void replace(struct stack *stack, size_t index, enum frame_kind kind, enum sinkd_trace_reason reason,
		    const struct sinkd_location *from, struct position to)
{
	struct frame frame = *frame_at(stack, index);

	pop_to(stack, index, SINKD_TRACE_RETURN);
	frame.function = to.block->function;
	frame.kind = kind;
	frame.binds_lazily = false;
	push(stack, frame, reason, from, position_location(to));
}

int stack_init(struct stack *stack, struct stack_context *context, struct sinkd_thread *thread)
{
	*stack =
		(struct stack){.context = context, .thread = thread, .root.function = &context->catalog->all};
	stack->top_node = &stack->root;
	(void)buffer_extend(&stack->frames, sizeof(struct frame));
	stack->frames.size = 0;
	return stack->frames.error;
}

void stack_done(struct stack *stack)
{
	buffer_done(&stack->frames);
}

void stack_end(struct stack *stack, enum sinkd_trace_reason reason)
{
	struct forest *forest = &stack->context->forest;

	pop_to(stack, 0, reason);
	if (stack->fragment) {
		tree_add(forest, node_get(forest, &stack->root, stack->fragment->function), stack->fragment);
		tree_free(forest, TAKE_PTR(stack->fragment));
	}
	stack->top_node = &stack->root;
	stack->in_stub.kind = TRANSFER_NONE;
	stack->n_revealed = 0;
}

void stack_begin(struct stack *stack, struct position at, bool is_outermost)
{
	if (!is_outermost)
		stack->fragment = node_new(&stack->context->forest, &stack->context->catalog->unknown);
	stack->top_node = stack->fragment ?: &stack->root;
	push(stack, (struct frame){.function = at.block->function}, SINKD_TRACE_FOUND, NULL,
	     position_location(at));
}

struct buffer stack_copy(const struct stack *stack)
{
	struct buffer copy = {0};

	if (!stack->fragment && depth_of(stack) <= TREE_DEPTH_MAX)
		buffer_append(&copy, stack->frames.data, stack->frames.size);
	return copy;
}

void stack_inherit(struct stack *stack, const struct buffer *copy)
{
	ARRAY_FOREACH(const struct frame, frame, copy)
		push(stack, *frame, SINKD_TRACE_FOUND, NULL, start_of(frame->function));
}

/* For longjmp and C++ exceptions, which go on in a frame further down, but not where its call returns to. */
static bool unwind(struct stack *stack, struct position to)
{
	size_t depth = 0;

	for (size_t i = depth_of(stack); i > 0; i--) {
		const struct frame *frame = frame_at(stack, i - 1);

		if (frame->function != to.block->function)
			continue;
		if (frame->setjmp_address == to.address) {
			depth = i;
			break;
		}
		depth = depth ?: i;
	}
	if (depth > 0)
		pop_to(stack, depth, SINKD_TRACE_UNWOUND);
	return depth > 0;
}

static bool jump(struct stack *stack, const struct transfer *transfer, struct position to)
{
	struct function *function = to.block->function;
	const struct frame *top = top_of(stack);
	bool is_call = block_starts_function(to.block) || function->starts_unknown;

	if (function == top->function)
		return true;
	if (function->starts_program && is_call) { /* the dynamic linker's work is done */
		stack_end(stack, SINKD_TRACE_RETURN);
		push(stack, (struct frame){.function = function}, SINKD_TRACE_JUMP, &transfer->from,
		     position_location(to));
		return true;
	}
	if (top->binds_lazily) {
		replace(stack, depth_of(stack) - 1, top->kind,
			top->kind == FRAME_CALLED ? SINKD_TRACE_CALL : SINKD_TRACE_JUMP, &transfer->from, to);
		return true;
	}
	if (transfer->kind == TRANSFER_INDIRECT_JUMP && !is_call)
		return unwind(stack, to);

	/* Functions that jump to each other in a loop would otherwise pile up frames that do not exist. */
	for (size_t i = returning_index(stack); i < depth_of(stack); i++) {
		if (frame_at(stack, i)->function != function)
			continue;
		if (is_call)
			replace(stack, i, frame_at(stack, i)->kind, SINKD_TRACE_JUMP, &transfer->from, to);
		else
			pop_to(stack, i + 1, SINKD_TRACE_RETURN);
		return true;
	}
	push(stack,
	     (struct frame){function, .return_address = top->return_address, .kind = FRAME_TAIL_CALLED,
			    .binds_lazily = transfer->binds_lazily},
	     is_call ? SINKD_TRACE_JUMP : SINKD_TRACE_FOUND, &transfer->from, position_location(to));
	return true;
}

/* A return from the lowest known frame shows its caller, which becomes the parent of all since the gap. */
static void reveal_caller(struct stack *stack, struct position to)
{
	struct node *fragment = stack->fragment;

	if (++stack->n_revealed > TREE_DEPTH_MAX) {
		stack_end(stack, SINKD_TRACE_RETURN);
		stack_begin(stack, to, false);
		return;
	}
	pop_to(stack, 0, SINKD_TRACE_RETURN);

	struct node *caller = node_new(&stack->context->forest, to.block->function);
	if (caller) {
		caller->child = fragment->child;
		fragment->child = caller;
	}
	push(stack, (struct frame){.function = to.block->function}, SINKD_TRACE_REVEALED, NULL,
	     position_location(to));
}

/* Leaves the frames down to the newest that returns to this position, if there is one. */
static bool return_to(struct stack *stack, struct position to)
{
	size_t expected = returning_index(stack);

	for (size_t i = expected; i > 0; i--) {
		const struct frame *frame = frame_at(stack, i);

		if (frame->kind == FRAME_CALLED && frame->return_address == to.address && to.address != 0) {
			pop_to(stack, i, i == expected ? SINKD_TRACE_RETURN : SINKD_TRACE_UNWOUND);
			/* The call may have been its function's last instruction. */
			return jump(stack, &(struct transfer){.kind = TRANSFER_JUMP}, to);
		}
	}
	return false;
}

static bool follow_return(struct stack *stack, struct position to)
{
	size_t index = returning_index(stack);
	const struct frame *frame = frame_at(stack, index);

	if (frame->kind == FRAME_SIGNAL) {
		replace(stack, index, FRAME_SIGNAL_RETURN, SINKD_TRACE_FOUND, NULL, to);
		return true;
	}
	if (index == 0 && stack->fragment) {
		reveal_caller(stack, to);
		return true;
	}
	if (index > 0 && frame->return_address == 0 && to.block->ending == ENDS_UNKNOWN) {
		pop_to(stack, index, SINKD_TRACE_RETURN);
		return true;
	}
	return return_to(stack, to) || unwind(stack, to);
}

static uint64_t return_address_of(const struct transfer *call)
{
	return call->from.address > 0 ? call->from.address + INSTRUCTION_SIZE : 0;
}

/* A stub gets no frame. The branch to it waits in in_stub, and takes effect where the stub leads. */
bool stack_follow(struct stack *stack, const struct transfer *transfer, struct position to)
{
	bool to_stub = is_of_kind(to.block->function, SINKD_FUNCTION_STUBS);
	struct transfer original;

	if (stack->in_stub.kind != TRANSFER_NONE) {
		original = stack->in_stub;
		original.binds_lazily |= to_stub;
		transfer = &original;
		stack->in_stub.kind = TRANSFER_NONE;
	}
	if (transfer->kind == TRANSFER_RETURN)
		return follow_return(stack, to);
	if (to_stub) {
		stack->in_stub = *transfer;
		return true;
	}
	if (depth_of(stack) >= FRAMES_MAX)
		return false;
	if (transfer->kind != TRANSFER_CALL)
		return jump(stack, transfer, to);

	push(stack,
	     (struct frame){to.block->function, .return_address = return_address_of(transfer),
			    .binds_lazily = transfer->binds_lazily},
	     SINKD_TRACE_CALL, &transfer->from, position_location(to));
	return true;
}

bool stack_leave_undecodable_code(struct stack *stack, struct position to)
{
	struct transfer unseen = {TRANSFER_CALL, .from = start_of(top_of(stack)->function)};

	if (block_starts_function(to.block) || is_of_kind(to.block->function, SINKD_FUNCTION_STUBS)) {
		if (to.block->function->starts_program || top_of(stack)->binds_lazily)
			unseen.kind = TRANSFER_JUMP;
		return stack_follow(stack, &unseen, to);
	}
	return return_to(stack, to);
}

bool stack_skip_callee(struct stack *stack, struct position to)
{
	bool unfinished = stack->in_stub.kind == TRANSFER_CALL;

	stack->in_stub.kind = TRANSFER_NONE;
	if (unfinished)
		return return_address_of(&stack->in_stub) == to.address;
	return top_of(stack)->return_address == to.address && return_to(stack, to);
}

bool stack_enter_signal_handler(struct stack *stack, uint64_t interrupted_address, struct position handler)
{
	if (depth_of(stack) >= FRAMES_MAX)
		return false;
	push(stack,
	     (struct frame){handler.block->function, .return_address = interrupted_address,
			    .kind = FRAME_SIGNAL, .interrupted_kind = stack->in_stub.kind,
			    .interrupted_from = stack->in_stub.from.address},
	     SINKD_TRACE_SIGNAL, NULL, position_location(handler));
	stack->in_stub.kind = TRANSFER_NONE;
	return true;
}

bool stack_leave_signal_handler(struct stack *stack, uint64_t *ret_interrupted_address)
{
	size_t index = returning_index(stack);
	struct frame frame = *frame_at(stack, index);

	if (frame.kind != FRAME_SIGNAL_RETURN || index == 0)
		return false;
	pop_to(stack, index, SINKD_TRACE_RETURN);
	stack->in_stub = (struct transfer){frame.interrupted_kind, .from.address = frame.interrupted_from};
	*ret_interrupted_address = frame.return_address;
	return true;
}

void stack_add_counts(const struct stack *stack, struct forest *forest, struct node *into)
{
	tree_add(forest, into, &stack->root);
	if (stack->fragment)
		tree_add(forest, node_get(forest, into, stack->fragment->function), stack->fragment);
}
