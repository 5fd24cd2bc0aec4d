/* SPDX-License-Identifier: MIT */
/* Mappings outlive an exit or an exec here, because the trace from before either arrives after its record. */
#include <search.h>

#include "parse.h"

/* A forked child shares the tail of its parent's list. */
struct map_entry {
	struct sinkd_mapping mapping;
	const struct map_entry *older;
};

struct task {
	uint32_t tid;
	struct task *process;           /* itself, for a process's first thread */
	const struct map_entry *newest; /* of a process */
};

struct sinkd_maps {
	void *tasks; /* of struct task, for tsearch */
	struct arena arena;
};

struct sinkd_maps *sinkd_maps_new(void)
{
	return calloc(1, sizeof(struct sinkd_maps));
}

static void clear(struct sinkd_maps *maps)
{
	tdestroy(TAKE_PTR(maps->tasks), free);
	arena_done(&maps->arena);
}

void sinkd_maps_free(struct sinkd_maps *maps)
{
	if (maps)
		clear(maps);
	free(maps);
}

static int compare_tasks(const void *first, const void *second)
{
	const struct task *a = first;
	const struct task *b = second;

	return (a->tid > b->tid) - (a->tid < b->tid);
}

static struct task *find_task(const struct sinkd_maps *maps, uint32_t tid)
{
	struct task **found = tfind(&(struct task){.tid = tid}, &maps->tasks, compare_tasks);

	return found ? *found : NULL;
}

static struct task *ensure_task(struct sinkd_maps *maps, uint32_t tid)
{
	struct task *task = find_task(maps, tid);
	if (task)
		return task;

	task = malloc(sizeof(*task));
	if (!task)
		return NULL;

	*task = (struct task){.tid = tid, .process = task};
	if (!tsearch(task, &maps->tasks, compare_tasks)) {
		free(task);
		return NULL;
	}
	return task;
}

/* Returns the thread's process. */
static struct task *ensure_thread(struct sinkd_maps *maps, uint32_t pid, uint32_t tid)
{
	struct task *process = ensure_task(maps, pid);
	struct task *thread = ensure_task(maps, tid);
	if (!process || !thread)
		return NULL;

	process->process = process;
	thread->process = process;
	return process;
}

static int add_mapping(struct sinkd_maps *maps, const struct sinkd_mapping *mapping)
{
	struct task *process = ensure_thread(maps, mapping->pid, mapping->tid);
	struct map_entry *entry = arena_alloc(&maps->arena, 1, sizeof(*entry));
	const char *path = arena_strdup(&maps->arena, mapping->path);
	if (!process || !entry || !path)
		return -ENOMEM;

	*entry = (struct map_entry){*mapping, process->newest};
	entry->mapping.path = path;
	process->newest = entry;
	return 0;
}

static int add_fork(struct sinkd_maps *maps, const struct record_fork *fork)
{
	const struct task *parent = find_task(maps, fork->parent_pid);
	struct task *process = ensure_thread(maps, fork->pid, fork->tid);
	if (!process)
		return -ENOMEM;

	if (fork->pid == fork->tid)
		process->newest = parent ? parent->newest : NULL;
	return 0;
}

static int add_record(struct sinkd_maps *maps, const struct perf_event_header *record)
{
	const struct record_task *task = (const struct record_task *)record;
	struct sinkd_mapping mapping;

	if (record->type == PERF_RECORD_FORK)
		return add_fork(maps, (const struct record_fork *)record);
	if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_ITRACE_START)
		return ensure_thread(maps, task->pid, task->tid) ? 0 : -ENOMEM;
	return record_get_mapping(record, &mapping) > 0 ? add_mapping(maps, &mapping) : 0;
}

int sinkd_maps_update(struct sinkd_maps *maps, const struct sinkd_frame *frame, struct sinkd_error *error)
{
	struct frame_cursor records = {frame->records, frame->records_size};
	const struct perf_event_header *record;

	if (!maps)
		return report_oom(error);
	if (frame->type == SINKD_FRAME_SEGMENT)
		clear(maps);
	while (record_next(&records, &record) > 0)
		if (add_record(maps, record) < 0)
			return report_oom(error);
	return 0;
}

const struct sinkd_mapping *sinkd_maps_find(const struct sinkd_maps *maps, uint32_t tid, uint64_t address)
{
	const struct task *task = find_task(maps, tid);

	for (const struct map_entry *entry = task ? task->process->newest : NULL; entry; entry = entry->older)
		if (address - entry->mapping.address < entry->mapping.size)
			return &entry->mapping;
	return NULL;
}
