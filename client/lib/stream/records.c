/* SPDX-License-Identifier: MIT */
#include "records.h"

#include <limits.h>
#include <sys/mman.h>

#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

struct record_namespaces {
	struct record_task task;
	uint64_t count;
	struct perf_ns_link_info links[PID_NS_INDEX + 1];
};

int record_next(struct frame_cursor *cursor, const struct perf_event_header **ret)
{
	const struct perf_event_header *record = (const struct perf_event_header *)cursor->data;

	if (cursor->size == 0)
		return 0;
	if (cursor->size < sizeof(*record) || record->size > cursor->size ||
	    record->size % sizeof(uint64_t) != 0 ||
	    record->size < sizeof(*record) + sizeof(struct sinkd_wire_sample_id))
		return -EBADMSG;

	cursor->data += record->size;
	cursor->size -= record->size;
	*ret = record;
	return 1;
}

bool path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "[anon", "[heap]", "[stack", "/dev/zero", "/anon_hugepage", MEMFD_PREFIX, "/SYSV",
	};

	FOREACH_ELEMENT(prefix, prefixes)
		if (strncmp(path, *prefix, strlen(*prefix)) == 0)
			return true;
	return path[0] == '\0';
}

int record_get_mapping(const struct perf_event_header *record, struct sinkd_mapping *ret)
{
	const struct record_mmap2 *map = (const struct record_mmap2 *)record;
	bool second = record->type == PERF_RECORD_MMAP2;
	size_t path_at = second ? sizeof(*map) : offsetof(struct record_mmap2, inode);

	if (!second && record->type != PERF_RECORD_MMAP)
		return 0;
	if (record->size <= path_at + sizeof(struct sinkd_wire_sample_id))
		return -EBADMSG;

	const char *path = (const char *)record + path_at;
	size_t room = record->size - path_at - sizeof(struct sinkd_wire_sample_id);
	if (!memchr(path, '\0', MIN(room, PATH_MAX)))
		return -EBADMSG;

	*ret = (struct sinkd_mapping){
		.pid = map->pid,
		.tid = map->tid,
		.address = map->address,
		.size = map->size,
		.offset = map->offset,
		.path = path,
		.anonymous = path_is_anonymous(path),
	};
	if (!second)
		return !(record->misc & PERF_RECORD_MISC_MMAP_DATA);

	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		if (map->build_id.size > BUILD_ID_MAX)
			return -EBADMSG;
		ret->build_id_size = map->build_id.size;
		memcpy(ret->build_id, map->build_id.bytes, ret->build_id_size);
	}
	/* A memfd with a build-id holds a whole binary, which the cache can keep like any other. */
	if (ret->build_id_size > 0 && strncmp(path, MEMFD_PREFIX, strlen(MEMFD_PREFIX)) == 0)
		ret->anonymous = false;
	return (map->protection & PROT_EXEC) != 0;
}

bool record_enters_pid_namespace(const struct perf_event_header *record)
{
	const struct record_namespaces *namespaces = (const struct record_namespaces *)record;

	return record->type == PERF_RECORD_NAMESPACES && record->size >= sizeof(*namespaces) &&
	       namespaces->count > PID_NS_INDEX && namespaces->links[PID_NS_INDEX].ino != 0 &&
	       namespaces->links[PID_NS_INDEX].ino != INITIAL_PID_NAMESPACE_INODE;
}
