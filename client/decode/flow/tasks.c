/* SPDX-License-Identifier: MIT */
#include "tasks.h"

#include <search.h>

#include "code/labels.h"

/* Beyond this many, the oldest record is applied whether or not the trace has reached it. */
#define WAITING_MAX (1U << 18)
/* How many records a search for one that is needed early looks at. */
#define LOOK_AHEAD_MAX 4096U

struct waiting_record {
	struct item item;
	bool applied;
	bool has_parents_frames;
	struct buffer parents_frames;
};

static int compare_threads(const void *a, const void *b)
{
	return order_of(((const struct thread *)a)->public.tid, ((const struct thread *)b)->public.tid);
}

static int compare_processes(const void *a, const void *b)
{
	return order_of(((const struct process *)a)->pid, ((const struct process *)b)->pid);
}

static struct process *find_process(const struct tasks *tasks, uint32_t pid)
{
	struct process *const *found =
		tfind(&(struct process){.pid = pid}, &tasks->process_tree, compare_processes);

	return found ? *found : NULL;
}

static struct thread *find_thread(const struct tasks *tasks, uint32_t tid)
{
	struct thread *const *found =
		tfind(&(struct thread){.public.tid = tid}, &tasks->thread_tree, compare_threads);

	return found ? *found : NULL;
}

/* Lists a new object, and lets it take the place of an older one with its id. It is freed if that fails. */
static bool enlist(struct tasks *tasks, void *object, struct buffer *all, void **tree,
		   int (*compare)(const void *, const void *))
{
	bool has_room = ARRAY_COUNT(void *, all) < TASKS_MAX;

	if (object && has_room)
		array_append_pointer(all, object);
	if (!object || !has_room || all->error < 0) {
		tasks->error = has_room ? -ENOMEM : -E2BIG;
		free(object);
		return false;
	}

	void **slot = tsearch(object, tree, compare);
	if (slot)
		*slot = object;
	else
		tasks->error = -ENOMEM;
	return slot;
}

static struct process *new_process(struct tasks *tasks, uint32_t pid)
{
	struct process *process = calloc(1, sizeof(*process));

	if (process)
		process->pid = pid;
	return enlist(tasks, process, &tasks->processes, &tasks->process_tree, compare_processes) ? process
												  : NULL;
}

static struct process *get_process(struct tasks *tasks, uint32_t pid)
{
	return find_process(tasks, pid) ?: new_process(tasks, pid);
}

static struct thread *new_thread(struct tasks *tasks, struct process *process, uint32_t tid)
{
	struct thread *thread = process ? calloc(1, sizeof(*thread)) : NULL;

	if (thread) {
		thread->public = (struct sinkd_thread){.pid = process->pid, .tid = tid, .name = ""};
		thread->process = process;
	}
	if (!process || !enlist(tasks, thread, &tasks->threads, &tasks->thread_tree, compare_threads))
		return NULL;
	if (stack_init(&thread->stack, tasks->context, &thread->public) < 0)
		tasks->error = -ENOMEM;
	return tasks->error < 0 ? NULL : thread;
}

static void count_mappings(struct tasks *tasks, const struct process *process, size_t added)
{
	tasks->n_mappings += added;
	if (process->map.error < 0 || tasks->n_mappings > MAPPINGS_MAX)
		tasks->error = process->map.error ?: -E2BIG;
}

static void apply_fork(struct tasks *tasks, struct waiting_record *record)
{
	const struct item *item = &record->item;
	struct thread *parent =
		find_thread(tasks, item->parent.tid)
			?: new_thread(tasks, get_process(tasks, item->parent.pid), item->parent.tid);
	const struct process *original = find_process(tasks, item->parent.pid);
	bool same_process = item->pid == item->parent.pid;
	struct process *process =
		same_process ? get_process(tasks, item->pid) : new_process(tasks, item->pid);
	struct thread *thread = new_thread(tasks, process, item->tid);

	if (!parent || !thread)
		return;
	thread->public.name = parent->public.name;
	thread->is_new_thread = same_process;

	struct buffer *frames =
		record->has_parents_frames ? &record->parents_frames : &parent->frames_for_child;
	if (!record->has_parents_frames && frames->size == 0)
		parent->early_child = thread;
	thread->parents_frames = *frames;
	*frames = (struct buffer){0};
	if (same_process) {
		buffer_done(&thread->parents_frames);
	} else if (original) {
		buffer_append(&process->map, original->map.data, original->map.size);
		count_mappings(tasks, process, ARRAY_COUNT(struct mapping, &process->map));
	}
}

static void apply_name(struct tasks *tasks, struct process *process, const struct item *item)
{
	struct thread *thread = find_thread(tasks, item->tid) ?: new_thread(tasks, process, item->tid);

	if (item->kind == ITEM_EXEC) {
		tasks->n_mappings -= ARRAY_COUNT(struct mapping, &process->map);
		buffer_done(&process->map);
	}
	if (!thread)
		return;
	thread->process = process;
	thread->public.pid = process->pid;
	thread->public.name = labels_keep(tasks->context->catalog, "%s", item->name);
}

static void apply_mapping(struct tasks *tasks, struct process *process, const struct item *item)
{
	size_t before = ARRAY_COUNT(struct mapping, &process->map);

	if (memory_map_add(&process->map, item->mapping) && item->time <= tasks->undated_until &&
	    item->time > 0)
		(void)problems_count_kind(&tasks->context->catalog->problems,
					  SINKD_PROBLEM_AMBIGUOUS_MAPPING);
	count_mappings(tasks, process, ARRAY_COUNT(struct mapping, &process->map) - before);
}

static void apply(struct tasks *tasks, struct waiting_record *record)
{
	const struct item *item = &record->item;

	if (record->applied || tasks->error < 0)
		return;
	record->applied = true;
	tasks->n_applied++;
	if (item->kind == ITEM_FORK) {
		apply_fork(tasks, record);
		return;
	}

	struct process *process = get_process(tasks, item->pid);
	if (process && item->kind == ITEM_MAPPING)
		apply_mapping(tasks, process, item);
	else if (process)
		apply_name(tasks, process, item);
}

static void apply_oldest(struct tasks *tasks, struct waiting_record *oldest)
{
	apply(tasks, oldest);
	buffer_done(&oldest->parents_frames);
	queue_drop(&tasks->waiting, sizeof(*oldest));
}

void tasks_add_record(struct tasks *tasks, const struct item *item)
{
	struct waiting_record *oldest = QUEUE_ITEMS(struct waiting_record, &tasks->waiting);

	if (oldest && QUEUE_COUNT(struct waiting_record, &tasks->waiting) >= WAITING_MAX)
		apply_oldest(tasks, oldest);
	buffer_append(&tasks->waiting.items, &(struct waiting_record){.item = *item},
		      sizeof(struct waiting_record));
	tasks->error = tasks->error ?: tasks->waiting.items.error;
}

void tasks_advance(struct tasks *tasks, uint64_t time)
{
	struct waiting_record *oldest;

	while ((oldest = QUEUE_ITEMS(struct waiting_record, &tasks->waiting)) && oldest->item.time <= time)
		apply_oldest(tasks, oldest);
}

/* Steps through the records that are not applied yet, up to the horizon. Begin with NULL. */
static struct waiting_record *next_waiting(const struct tasks *tasks, struct waiting_record *after,
					   uint64_t horizon)
{
	struct waiting_record *all = QUEUE_ITEMS(struct waiting_record, &tasks->waiting);
	size_t count = MIN(QUEUE_COUNT(struct waiting_record, &tasks->waiting), LOOK_AHEAD_MAX);

	for (size_t i = after ? (size_t)(after - all) + 1 : 0;
	     all && i < count && all[i].item.time <= horizon; i++)
		if (!all[i].applied)
			return &all[i];
	return NULL;
}

/* Applies a record early, after those that lead up to it. Other processes stay as they are. */
static void apply_early(struct tasks *tasks, struct waiting_record *last)
{
	struct waiting_record *first = QUEUE_ITEMS(struct waiting_record, &tasks->waiting);
	size_t count = (size_t)(last - first) + 1;
	bool needed[LOOK_AHEAD_MAX];
	uint32_t pid = last->item.pid;

	for (size_t i = count; first && i-- > 0;) {
		needed[i] = first[i].item.pid == pid;
		if (needed[i] && first[i].item.kind == ITEM_FORK)
			pid = first[i].item.parent.pid;
	}
	for (size_t i = 0; first && i < count; i++)
		if (needed[i])
			apply(tasks, &first[i]);
}

struct thread *tasks_get_thread(struct tasks *tasks, uint32_t likely_pid, uint32_t tid, uint64_t horizon)
{
	struct thread *thread = find_thread(tasks, tid);

	for (struct waiting_record *record = NULL;
	     !thread && (record = next_waiting(tasks, record, horizon));) {
		if (record->item.tid != tid)
			continue;
		likely_pid = record->item.pid;
		if (record->item.kind == ITEM_FORK)
			apply_early(tasks, record);
		thread = find_thread(tasks, tid);
		break;
	}
	thread = thread ?: new_thread(tasks, get_process(tasks, likely_pid), tid);
	return tasks->error < 0 ? NULL : thread;
}

bool tasks_map_early(struct tasks *tasks, const struct thread *thread, uint64_t address, uint64_t horizon)
{
	for (struct waiting_record *record = NULL; (record = next_waiting(tasks, record, horizon));) {
		const struct item *item = &record->item;

		if (item->kind == ITEM_MAPPING && item->pid == thread->public.pid &&
		    mapping_holds(&item->mapping, address)) {
			apply_early(tasks, record);
			return tasks->error == 0;
		}
	}
	return false;
}

void tasks_note_exec(struct tasks *tasks, const struct thread *thread, uint64_t horizon)
{
	for (struct waiting_record *record = NULL; (record = next_waiting(tasks, record, horizon));) {
		if (record->item.kind == ITEM_EXEC && record->item.pid == thread->public.pid) {
			apply_early(tasks, record);
			return;
		}
	}
}

void tasks_note_clone(struct tasks *tasks, struct thread *thread, uint64_t horizon)
{
	struct thread *child = TAKE_PTR(thread->early_child);

	if (child && child->stop_cause == STOP_NEVER_RAN) {
		if (!child->is_new_thread)
			child->parents_frames = stack_copy(&thread->stack);
		return;
	}
	for (struct waiting_record *record = NULL; (record = next_waiting(tasks, record, horizon));) {
		if (record->item.kind == ITEM_FORK && record->item.parent.tid == thread->public.tid &&
		    !record->has_parents_frames) {
			record->has_parents_frames = true;
			record->parents_frames = stack_copy(&thread->stack);
			return;
		}
	}
	buffer_done(&thread->frames_for_child);
	thread->frames_for_child = stack_copy(&thread->stack);
}

static void keep_object(void *object _unused_)
{
}

void tasks_done(struct tasks *tasks)
{
	struct waiting_record *waiting = QUEUE_ITEMS(struct waiting_record, &tasks->waiting);

	for (size_t i = 0; waiting && i < QUEUE_COUNT(struct waiting_record, &tasks->waiting); i++)
		buffer_done(&waiting[i].parents_frames);
	tdestroy(tasks->thread_tree, keep_object);
	tdestroy(tasks->process_tree, keep_object);
	ARRAY_FOREACH(struct thread *, thread, &tasks->threads) {
		stack_done(&(*thread)->stack);
		buffer_done(&(*thread)->parents_frames);
		buffer_done(&(*thread)->frames_for_child);
		free(*thread);
	}
	ARRAY_FOREACH(struct process *, process, &tasks->processes) {
		buffer_done(&(*process)->map);
		free(*process);
	}
	buffer_done(&tasks->threads);
	buffer_done(&tasks->processes);
	buffer_done(&tasks->waiting.items);
}
