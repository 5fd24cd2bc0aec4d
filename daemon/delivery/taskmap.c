/* SPDX-License-Identifier: MIT */
#include "taskmap.h"

#include <linux/perf_event.h>
#include <search.h>

#include "list.h"

#define AGES_KEPT 2
#define TREE_NODE_SIZE 48

/* How COMM, MMAP and MMAP2 records begin. */
struct record_head {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t address; /* in a COMM, the name is here instead */
	uint64_t size;
};

/* How FORK and EXIT records begin. */
struct record_task {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
};

enum node_kind {
	NODE_PROCESS,
	NODE_THREAD,
	NODE_MAPPING,
};

/* No padding, so that memcmp orders it. */
struct key {
	uint32_t kind;
	uint32_t pid;
	uint64_t id; /* a tid or an address */
	/* An mprotect reports a part of a mapping anew, and that record must not replace the whole. */
	uint64_t size;
};

TAILQ_HEAD(nodes, node);

/* A process, or one record about it. */
struct node {
	struct key key;
	TAILQ_ENTRY(node) link;
	struct node *process;

	struct nodes records; /* of a process, oldest first: a later mapping may cover an earlier one */
	size_t n_threads;

	TAILQ_ENTRY(node) exit_link;
	uint64_t exit_age; /* 0 while a thread lives */

	size_t size;
	uint8_t record[];
};

struct taskmap {
	void *tree;
	struct nodes processes;
	struct nodes exited;
	uint64_t age;
	size_t size;
	size_t size_max;
	bool overflowed;
};

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct key));
}

static size_t node_cost(size_t record_size)
{
	return sizeof(struct node) + TREE_NODE_SIZE + record_size;
}

static struct node *find_key(const struct taskmap *map, struct key key)
{
	struct node *const *found = tfind(&key, &map->tree, compare_keys);

	return found ? *found : NULL;
}

static struct node *find(const struct taskmap *map, enum node_kind kind, uint32_t pid, uint32_t tid)
{
	return find_key(map, (struct key){kind, pid, tid, 0});
}

static struct node *node_new(struct taskmap *map, struct key key, size_t size)
{
	struct node *node = map->size + node_cost(size) > map->size_max ? NULL : malloc(sizeof(*node) + size);

	if (node)
		*node = (struct node){.key = key, .size = size};
	if (!node || !tsearch(node, &map->tree, compare_keys)) {
		free(node);
		map->overflowed = true;
		return NULL;
	}
	TAILQ_INIT(&node->records);
	map->size += node_cost(size);
	return node;
}

static void node_free(struct taskmap *map, struct node *node)
{
	map->size -= node_cost(node->size);
	(void)tdelete(node, &map->tree, compare_keys);
	free(node);
}

static void remove_record(struct taskmap *map, struct node *node)
{
	if (!node)
		return;
	if (node->exit_age > 0)
		TAILQ_REMOVE(&map->exited, node, exit_link);
	node->process->n_threads -= node->key.kind == NODE_THREAD;
	TAILQ_REMOVE(&node->process->records, node, link);
	node_free(map, node);
}

static void remove_process(struct taskmap *map, struct node *process)
{
	if (!process)
		return;
	TAILQ_FOREACH_SAFE(node, &process->records, link)
		remove_record(map, node);
	TAILQ_REMOVE(&map->processes, process, link);
	node_free(map, process);
}

static struct node *need_process(struct taskmap *map, uint32_t pid)
{
	struct node *process = find(map, NODE_PROCESS, pid, 0);

	if (!process && (process = node_new(map, (struct key){NODE_PROCESS, pid, 0, 0}, 0)))
		TAILQ_INSERT_TAIL(&map->processes, process, link);
	return process;
}

/* Keeps a copy of the record, made out to this task and marked as synthesized. */
static bool store(struct taskmap *map, const uint8_t *record, uint32_t pid, uint32_t tid)
{
	struct sinkd_wire_sample_id trailer;
	struct record_head head;

	memcpy(&head, record, sizeof(head));
	bool is_thread = head.header.type == PERF_RECORD_COMM;
	struct key key = is_thread ? (struct key){NODE_THREAD, pid, tid, 0}
				   : (struct key){NODE_MAPPING, pid, head.address, head.size};

	remove_record(map, find_key(map, key));
	struct node *process = need_process(map, pid);
	struct node *node = process ? node_new(map, key, head.header.size) : NULL;
	if (!node)
		return false;

	size_t trailer_at = node->size - sizeof(trailer);
	memcpy(&trailer, record + trailer_at, sizeof(trailer));
	trailer.pid = head.pid = pid;
	trailer.tid = head.tid = tid;
	trailer.time = 0;
	if (is_thread)
		head.header.misc &= (uint16_t)~PERF_RECORD_MISC_COMM_EXEC;
	memcpy(node->record, record, node->size);
	memcpy(node->record, &head, sizeof(head));
	memcpy(node->record + trailer_at, &trailer, sizeof(trailer));

	node->process = process;
	process->n_threads += is_thread;
	TAILQ_INSERT_TAIL(&process->records, node, link);
	return true;
}

static void fold_fork(struct taskmap *map, const struct record_task *fork)
{
	const struct node *node;

	if (fork->tid == fork->parent_tid)
		return;
	if (fork->pid != fork->parent_pid)
		remove_process(map, find(map, NODE_PROCESS, fork->pid, 0));

	node = find(map, NODE_THREAD, fork->parent_pid, fork->parent_tid);
	if (!node || !store(map, node->record, fork->pid, fork->tid) || fork->pid == fork->parent_pid)
		return;

	const struct node *parent = node->process;
	TAILQ_FOREACH(node, &parent->records, link)
		if (node->key.kind == NODE_MAPPING && !store(map, node->record, fork->pid, fork->tid))
			return;
}

static void fold_exit(struct taskmap *map, const struct record_task *exit)
{
	struct node *thread = find(map, NODE_THREAD, exit->pid, exit->tid);

	if (thread && thread->exit_age == 0) {
		thread->exit_age = map->age;
		TAILQ_INSERT_TAIL(&map->exited, thread, exit_link);
	}
}

static void fold_record(struct taskmap *map, const uint8_t *record)
{
	union {
		struct record_head head;
		struct record_task task;
	} start;

	memcpy(&start, record, sizeof(start));
	switch (start.head.header.type) {
	case PERF_RECORD_COMM:
		if (start.head.header.misc & PERF_RECORD_MISC_COMM_EXEC)
			remove_process(map, find(map, NODE_PROCESS, start.head.pid, 0));
		/* fall through */
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		(void)store(map, record, start.head.pid, start.head.tid);
		break;
	case PERF_RECORD_FORK:
		fold_fork(map, &start.task);
		break;
	case PERF_RECORD_EXIT:
		fold_exit(map, &start.task);
		break;
	default:
		break;
	}
}

void taskmap_fold(struct taskmap *map, struct frame_cursor records)
{
	struct perf_event_header header;

	for (size_t at = 0; at + sizeof(header) <= records.size; at += header.size) {
		memcpy(&header, records.data + at, sizeof(header));
		if (header.size < sizeof(header) || header.size > records.size - at)
			return;
		/* When memory runs short, tasks that have exited are forgotten early. */
		for (int i = 0; i < AGES_KEPT && map->size > map->size_max / 4 * 3; i++)
			taskmap_age(map);
		if (header.size >= sizeof(struct record_task) + sizeof(struct sinkd_wire_sample_id))
			fold_record(map, records.data + at);
	}
}

void taskmap_age(struct taskmap *map)
{
	map->age++;
	/* A process is removed only with its last thread, so the loop's next item is never freed with it. */
	TAILQ_FOREACH_SAFE(thread, &map->exited, exit_link) {
		if (thread->exit_age + AGES_KEPT > map->age)
			break;
		if (thread->process->n_threads == 1)
			remove_process(map, thread->process);
		else
			remove_record(map, thread);
	}
}

void taskmap_write(const struct taskmap *map, struct buffer *buffer)
{
	const struct node *process, *node;

	TAILQ_FOREACH(process, &map->processes, link)
		TAILQ_FOREACH(node, &process->records, link)
			buffer_append(buffer, node->record, node->size);
}

void taskmap_find_name(const struct taskmap *map, uint32_t pid, uint32_t tid, char *buffer, size_t size)
{
	const struct node *thread = find(map, NODE_THREAD, pid, tid);
	size_t start = offsetof(struct record_head, address);

	if (thread)
		(void)snprintf(buffer, size, "%.*s",
			       (int)(thread->size - start - sizeof(struct sinkd_wire_sample_id)),
			       (const char *)thread->record + start);
}

static bool has_living_thread(const struct node *process)
{
	const struct node *node;

	TAILQ_FOREACH(node, &process->records, link)
		if (node->key.kind == NODE_THREAD && node->exit_age == 0)
			return true;
	return false;
}

size_t taskmap_list_living(const struct taskmap *map, pid_t *pids, size_t max)
{
	const struct node *process;
	size_t count = 0;

	TAILQ_FOREACH(process, &map->processes, link) {
		if (!has_living_thread(process))
			continue;
		if (count < max)
			pids[count] = (pid_t)process->key.pid;
		count++;
	}
	return count;
}

size_t taskmap_size(const struct taskmap *map)
{
	return map->size;
}

bool taskmap_overflowed(const struct taskmap *map)
{
	return map->overflowed;
}

int taskmap_new(size_t size_max, struct taskmap **ret)
{
	struct taskmap *map = malloc(sizeof(*map));
	if (!map)
		return -ENOMEM;

	*map = (struct taskmap){.age = 1, .size_max = size_max};
	TAILQ_INIT(&map->processes);
	TAILQ_INIT(&map->exited);
	*ret = map;
	return 0;
}

struct taskmap *taskmap_free(struct taskmap *map)
{
	if (map)
		tdestroy(map->tree, free);
	free(map);
	return NULL;
}
