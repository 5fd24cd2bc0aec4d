/* SPDX-License-Identifier: MIT */
#include "kernel-records.h"

#include <sys/mman.h>

/* libsinkd ends a perf.data with such mappings, to keep perf from decoding with the wrong binary. */
#define AMBIGUOUS_NAME "[ambiguous]"

struct task_ids {
	uint32_t pid;
	uint32_t tid;
};

struct fork_ids {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
};

static int parse_mapping(const struct perf_event_header *header, struct frame_cursor body,
			 struct kernel_record *ret)
{
	bool second = header->type == PERF_RECORD_MMAP2;
	size_t size = (second ? sizeof(struct record_mmap2) : offsetof(struct record_mmap2, inode)) -
		      sizeof(*header);
	struct record_mmap2 map = {.protection = header->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC};

	if (body.size <= size || !memchr(body.data + size, '\0', MIN(body.size - size, PATH_MAX)))
		return -EBADMSG;
	memcpy((uint8_t *)&map + sizeof(*header), body.data, size);

	const char *path = (const char *)body.data + size;
	if (!(map.protection & PROT_EXEC) || map.pid == KERNEL_PID || streq(path, AMBIGUOUS_NAME))
		return 0;
	if (map.size == 0 || map.address + map.size < map.size ||
	    (map.address | map.offset) % INSTRUCTION_SIZE != 0)
		return -EBADMSG;
	if (second && header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		ret->id.size = (uint8_t)MIN(map.build_id.size, BUILD_ID_MAX);
		memcpy(ret->id.bytes, map.build_id.bytes, ret->id.size);
	}

	ret->item.kind = ITEM_MAPPING;
	ret->item.pid = map.pid;
	ret->item.tid = map.tid;
	ret->item.mapping = (struct mapping){map.address, map.size, map.offset, NULL};
	ret->path = path_is_anonymous(path) && ret->id.size == 0 ? NULL : path;
	return 1;
}

static int parse_task(enum item_kind kind, struct frame_cursor body, struct item *ret)
{
	struct task_ids ids;

	if (body.size < sizeof(ids))
		return -EBADMSG;
	memcpy(&ids, body.data, sizeof(ids));
	ret->kind = kind;
	ret->pid = ids.pid;
	ret->tid = ids.tid;
	memcpy(ret->name, body.data + sizeof(ids), MIN(body.size - sizeof(ids), TASK_NAME_SIZE - 1));
	return 1;
}

static int parse_fork(struct frame_cursor body, struct item *ret)
{
	struct fork_ids ids;

	if (body.size < sizeof(ids))
		return -EBADMSG;
	memcpy(&ids, body.data, sizeof(ids));
	ret->kind = ITEM_FORK;
	ret->pid = ids.pid;
	ret->tid = ids.tid;
	ret->parent.pid = ids.parent_pid;
	ret->parent.tid = ids.parent_tid;
	return 1;
}

int kernel_record_parse(const struct perf_event_header *header, struct frame_cursor body,
			struct origin origin, struct kernel_record *ret)
{
	memset(ret, 0, sizeof(*ret));
	ret->item.cpu = origin.cpu;
	ret->item.pid = origin.pid;
	ret->item.tid = origin.tid;
	ret->item.time = origin.time;

	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return parse_mapping(header, body, ret);
	case PERF_RECORD_COMM:
		return parse_task(header->misc & PERF_RECORD_MISC_COMM_EXEC ? ITEM_EXEC : ITEM_NAME, body,
				  &ret->item);
	case PERF_RECORD_ITRACE_START:
		return parse_task(ITEM_TRACE_START, body, &ret->item);
	case PERF_RECORD_FORK:
		/* With this flag, perf made the record up for a task that was already there. */
		return header->misc & PERF_RECORD_MISC_FORK_EXEC ? 0 : parse_fork(body, &ret->item);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		ret->item.kind = ITEM_SWITCH;
		return !(header->misc & PERF_RECORD_MISC_SWITCH_OUT);
	default:
		return 0;
	}
}

/* The older form of the record ends after the first three members. */
struct time_conversion kernel_record_parse_time_conversion(struct frame_cursor body)
{
	struct time_conversion conversion = {0};

	if (body.size >= offsetof(struct time_conversion, cycles))
		memcpy(&conversion, body.data, MIN(body.size, sizeof(conversion)));
	return conversion;
}
