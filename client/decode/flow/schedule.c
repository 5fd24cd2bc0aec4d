/* SPDX-License-Identifier: MIT */
#include "schedule.h"

#define HELD_BYTES_MIN (4 * MIB)
#define HELD_BYTES_MAX (512 * MIB)
#define HELD_NSEC UINT64_C(1000000000)
#define SWITCHES_MAX (1U << 20)

/* Until it has followed this many elements, a CPU gives way only where its thread may change. */
#define TURN_ELEMENTS 512

struct queued_source {
	struct chunk *chunk;
	const struct chunk_source *source;
	uint64_t number;
};

struct scheduled_cpu {
	struct lane lane;
	struct queue sources;
	const struct element *next; /* in the first of those; it has a time */

	/* When the tracer was turned on since its last chunk, or 0. */
	uint64_t first_start;
	uint64_t last_start;
	uint64_t chunk_end;
};

static struct scheduled_cpu *get_cpu(struct schedule *schedule, uint32_t number)
{
	if (number >= CPUS_MAX)
		return NULL;
	if (!schedule->cpus[number]) {
		schedule->cpus[number] = calloc(1, sizeof(struct scheduled_cpu));
		if (schedule->cpus[number])
			schedule->cpus[number]->lane =
				(struct lane){.context = &schedule->context, .cpu = number};
		else
			schedule->error = -ENOMEM;
	}
	return schedule->cpus[number];
}

static void enqueue(struct schedule *schedule, struct queue *queue, const void *item, size_t size)
{
	buffer_append(&queue->items, item, size);
	schedule->error = schedule->error ?: queue->items.error;
}

static void apply_switches(struct schedule *schedule, uint64_t time)
{
	const struct item *item;

	while ((item = QUEUE_ITEMS(struct item, &schedule->switches)) &&
	       (item->time <= time || QUEUE_COUNT(struct item, &schedule->switches) > SWITCHES_MAX)) {
		schedule->cpus[item->cpu]->lane.switched_pid = item->pid;
		schedule->cpus[item->cpu]->lane.switched_tid = item->tid;
		queue_drop(&schedule->switches, sizeof(*item));
	}
}

static void apply_losses(struct schedule *schedule, uint64_t time)
{
	for (const uint64_t *loss; (loss = QUEUE_ITEMS(uint64_t, &schedule->losses)) && *loss < time;) {
		schedule->context.losses++;
		queue_drop(&schedule->losses, sizeof(*loss));
	}
}

static void note_loss(struct schedule *schedule)
{
	enqueue(schedule, &schedule->losses, &schedule->newest_chunk, sizeof(uint64_t));
}

/* A tracer that has its sink to itself gets a chunk at each stop, so its earlier starts made no trace. */
static uint64_t find_start(struct schedule *schedule, const struct chunk *chunk)
{
	uint64_t first = UINT64_MAX, last = 0, previous = 0;
	size_t n_started = 0;

	for (size_t i = 0; i < chunk->n_sources; i++) {
		struct scheduled_cpu *cpu = get_cpu(schedule, chunk->sources[i].tracer.cpu);

		if (!cpu)
			continue;
		if (cpu->first_start > 0 && cpu->first_start <= chunk->end_nsec) {
			first = MIN(first, cpu->first_start);
			last = cpu->last_start <= chunk->end_nsec ? cpu->last_start : cpu->first_start;
			cpu->first_start = cpu->last_start > chunk->end_nsec ? cpu->last_start : 0;
			n_started++;
		}
		previous = MAX(previous, cpu->chunk_end);
		cpu->chunk_end = chunk->end_nsec;
	}
	if (n_started > 0)
		return n_started == 1 ? last : first;
	return previous > 0 ? previous + 1 : 0;
}

static void note_chunk(struct schedule *schedule, struct chunk *chunk, uint32_t ring)
{
	chunk->start_nsec = find_start(schedule, chunk);
	if (ring < CPUS_MAX)
		cpuset_add(&schedule->rings, ring);
	if (chunk->truncated && !chunk->raw)
		note_loss(schedule);
	schedule->newest_chunk = MAX(schedule->newest_chunk, chunk->end_nsec);
	if (chunk->truncated && chunk->raw)
		note_loss(schedule);
}

void schedule_note(struct schedule *schedule, struct item item)
{
	struct scheduled_cpu *cpu;

	/* A record that describes a task afresh, in the middle of a stream, has no time of its own. */
	item.time = item.time ?: MAX(schedule->newest_record, schedule->newest_chunk);
	schedule->newest_record = MAX(schedule->newest_record, item.time);

	switch (item.kind) {
	case ITEM_CHUNK:
		note_chunk(schedule, item.chunk, item.cpu);
		break;
	case ITEM_LOSS:
		note_loss(schedule);
		break;
	case ITEM_SWITCH:
	case ITEM_TRACE_START:
		cpu = get_cpu(schedule, item.cpu);
		if (!cpu)
			break;
		if (item.kind == ITEM_TRACE_START) {
			cpu->first_start = cpu->first_start ?: item.time;
			cpu->last_start = item.time;
		}
		enqueue(schedule, &schedule->switches, &item, sizeof(item));
		apply_switches(schedule, 0);
		break;
	default:
		tasks_add_record(&schedule->context.tasks, &item);
	}
}

/* The memory that a chunk holds is about in step with this. */
static uint64_t weight_of(const struct chunk *chunk)
{
	return chunk->size + sizeof(*chunk) + chunk->n_sources * sizeof(chunk->sources[0]);
}

/* True if that was the chunk's last user. */
static bool release_chunk(struct schedule *schedule, struct chunk *chunk)
{
	if (--chunk->n_users > 0)
		return false;
	schedule->held_bytes -= weight_of(chunk);
	schedule->followed_bytes += chunk->size;
	chunk_free(chunk);
	return true;
}

static const struct queued_source *first_source(const struct scheduled_cpu *cpu)
{
	return QUEUE_ITEMS(struct queued_source, &cpu->sources);
}

static void begin_first_source(struct scheduled_cpu *cpu)
{
	const struct queued_source *first = first_source(cpu);

	cpu->next = first ? ARRAY_ITEMS(struct element, &first->source->elements) : NULL;
	if (first)
		lane_begin_chunk(&cpu->lane, first->chunk, first->source);
}

void schedule_add_chunk(struct schedule *schedule, struct chunk *chunk)
{
	schedule->held_bytes += weight_of(chunk);
	schedule->largest_chunk = MAX(schedule->largest_chunk, chunk->size);
	schedule->in_order = chunk->overtakes_nothing;
	schedule->holds_back = chunk->raw || !chunk->overtakes_nothing;
	chunk->n_users = 1;

	for (size_t i = 0; i < chunk->n_sources; i++) {
		const struct chunk_source *source = &chunk->sources[i];
		struct scheduled_cpu *cpu = get_cpu(schedule, source->tracer.cpu);

		schedule->error = schedule->error ?: source->elements.error;
		if (schedule->error < 0 || !cpu || !source->has_instructions)
			continue;
		enqueue(schedule, &cpu->sources,
			&(struct queued_source){chunk, source, schedule->n_sources++},
			sizeof(struct queued_source));
		if (schedule->error < 0)
			break;
		chunk->n_users++;
		schedule->timing = MAX(schedule->timing, chunk->timing);
		if (!cpu->next) {
			begin_first_source(cpu);
			array_append_pointer(&schedule->busy, cpu);
			schedule->error = schedule->busy.error;
		}
	}
	(void)release_chunk(schedule, chunk);
}

static void advance(struct schedule *schedule, const struct chunk *chunk, uint64_t time)
{
	struct tasks *tasks = &schedule->context.tasks;

	apply_switches(schedule, time);
	apply_losses(schedule, time);
	tasks_advance(tasks, chunk->timing == SINKD_TIMING_EXACT ? time : chunk->start_nsec);
	if (chunk->timing != SINKD_TIMING_EXACT)
		tasks->undated_until = MAX(tasks->undated_until, chunk->end_nsec);
}

/* Follows a CPU until it is ahead of the others. True if it came to the end of its source instead. */
static bool take_turn(struct schedule *schedule, struct scheduled_cpu *cpu, uint64_t others)
{
	const struct buffer *elements = &first_source(cpu)->source->elements;
	const struct element *end =
		ARRAY_ITEMS(struct element, elements) + ARRAY_COUNT(struct element, elements);
	const struct element *first = cpu->next;

	do {
		if (cpu->next->value <= others)
			advance(schedule, cpu->lane.chunk, cpu->next->value);
		lane_set_time(&cpu->lane, cpu->next, end);
		cpu->next = lane_follow(&cpu->lane, cpu->next + 1, end);
	} while (cpu->next < end && (cpu->next->value <= others || (cpu->next->kind != ELEMENT_HANDOVER &&
								    cpu->next - first < TURN_ELEMENTS)));
	return cpu->next == end;
}

static bool is_earlier(const struct scheduled_cpu *a, const struct scheduled_cpu *b)
{
	return (order_of(a->next->value, b->next->value)
			?: order_of(first_source(a)->number, first_source(b)->number)) < 0;
}

/* Also gives the earliest time among the others. */
static struct scheduled_cpu **find_earliest(const struct schedule *schedule, uint64_t *ret_others)
{
	struct scheduled_cpu **earliest = NULL;

	*ret_others = UINT64_MAX;
	ARRAY_FOREACH(struct scheduled_cpu *, cpu, &schedule->busy) {
		struct scheduled_cpu **later = cpu;

		if (!earliest || is_earlier(*cpu, *earliest)) {
			later = earliest;
			earliest = cpu;
		}
		if (later)
			*ret_others = MIN(*ret_others, (*later)->next->value);
	}
	return earliest;
}

/* Each ring is emptied in turn, so two rounds of chunks hold all the trace of the first. */
static bool is_due(const struct schedule *schedule, const struct scheduled_cpu *cpu, enum schedule_goal goal)
{
	if (goal == SCHEDULE_FINISH || !schedule->holds_back)
		return true;
	if (goal == SCHEDULE_CATCH_UP &&
	    (schedule->in_order ||
	     add_saturating(cpu->lane.chunk->end_nsec, HELD_NSEC) < schedule->newest_chunk))
		return true;
	return schedule->held_bytes > HELD_BYTES_MIN &&
	       schedule->held_bytes >
		       MIN(2 * schedule->largest_chunk * cpuset_count(&schedule->rings), HELD_BYTES_MAX);
}

bool schedule_run(struct schedule *schedule, enum schedule_goal goal)
{
	struct scheduled_cpu **earliest;
	uint64_t others;

	while ((earliest = find_earliest(schedule, &others)) && is_due(schedule, *earliest, goal)) {
		struct scheduled_cpu *cpu = *earliest;
		struct chunk *chunk = first_source(cpu)->chunk;

		if (!take_turn(schedule, cpu, others))
			continue;
		queue_drop(&cpu->sources, sizeof(struct queued_source));
		begin_first_source(cpu);
		if (!cpu->next) {
			schedule->busy.size -= sizeof(struct scheduled_cpu *);
			*earliest = ARRAY_ITEMS(
				struct scheduled_cpu *,
				&schedule->busy)[ARRAY_COUNT(struct scheduled_cpu *, &schedule->busy)];
		}
		if (release_chunk(schedule, chunk))
			return true;
	}
	return false;
}

void schedule_close(struct schedule *schedule)
{
	tasks_advance(&schedule->context.tasks, UINT64_MAX);
	ARRAY_FOREACH(struct sinkd_thread *, thread, &schedule->context.threads_that_ran)
		stack_end(&container_of(*thread, struct thread, public)->stack, SINKD_TRACE_LOST);
}

void schedule_init(struct schedule *schedule, struct catalog *catalog)
{
	schedule->context.stacks.catalog = catalog;
	schedule->context.tasks.context = &schedule->context.stacks;
}

void schedule_done(struct schedule *schedule)
{
	FOREACH_ELEMENT(cpu, schedule->cpus) {
		if (!*cpu)
			continue;
		for (const struct queued_source *first; (first = first_source(*cpu));) {
			(void)release_chunk(schedule, first->chunk);
			queue_drop(&(*cpu)->sources, sizeof(*first));
		}
		buffer_done(&(*cpu)->sources.items);
		free(*cpu);
	}
	tasks_done(&schedule->context.tasks);
	arena_done(&schedule->context.stacks.forest.arena);
	buffer_done(&schedule->context.threads_that_ran);
	buffer_done(&schedule->busy);
	buffer_done(&schedule->switches.items);
	buffer_done(&schedule->losses.items);
}
