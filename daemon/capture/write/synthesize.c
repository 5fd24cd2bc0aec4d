/* SPDX-License-Identifier: MIT */
#include "synthesize.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <sinkd/stream.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "cleanup.h"
#include "fileio.h"
#include "mmap2.h"
#include "procdir.h"

struct record_comm {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
};

/* The argument of PROCMAP_QUERY, which the headers before Linux 6.11 lack. */
struct mapping_query {
	uint64_t size;
	uint64_t flags;
	uint64_t address;
	uint64_t start;
	uint64_t unused[5];
	uint32_t device[2];
	uint32_t name_size;
	uint32_t build_id_size;
	uint64_t name_address;
	uint64_t build_id_address;
};

#define MAPPING_QUERY _IOWR('f', 17, struct mapping_query)

/* Appends the `size` bytes that begin at the header, then the name and the trailer. */
static void put_record(struct buffer *records, struct perf_event_header *header, size_t size,
		       const char *name, struct sinkd_wire_sample_id trailer)
{
	size_t length = strnlen(name, PATH_MAX - 1);
	size_t padded = align_up(length + 1, sizeof(uint64_t));

	header->size = (uint16_t)(size + padded + sizeof(trailer));
	buffer_append(records, header, size);
	buffer_append(records, name, length);
	buffer_append(records, &(uint64_t){0}, padded - length);
	buffer_append(records, &trailer, sizeof(trailer));
}

void synthesize_names(struct buffer *records, int proc_fd, pid_t pid, uint64_t id)
{
	_cleanup_closedir_ DIR *threads = open_directory_at(proc_fd, "task");

	for (pid_t tid; threads && (tid = next_numbered_entry(threads));) {
		struct record_comm record = {{.type = PERF_RECORD_COMM}, (uint32_t)pid, (uint32_t)tid};
		char path[32], name[128];

		(void)snprintf(path, sizeof(path), "%d/comm", tid);
		if (read_text_at(dirfd(threads), path, name, sizeof(name)) < 0)
			continue;
		name[15] = '\0'; /* a kernel thread's name can be longer here than in a record */
		put_record(records, &record.header, sizeof(record), name,
			   (struct sinkd_wire_sample_id){.pid = record.pid, .tid = record.tid, .id = id});
	}
}

/* Steps over the number and the separator after it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);

	if (**text != '\0')
		(*text)++;
	return number;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   NAME". Returns the name, or NULL unless it is executable. */
static const char *parse_mapping(char *line, struct record_mmap2 *record)
{
	record->address = take_number(&line, 16);
	record->size = take_number(&line, 16) - record->address;
	if (strnlen(line, 5) < 5 || line[2] != 'x')
		return NULL;
	record->protection = PROT_EXEC | (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0);
	record->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;

	line += 5;
	record->offset = take_number(&line, 16);
	record->inode.major = (uint32_t)take_number(&line, 16);
	record->inode.minor = (uint32_t)take_number(&line, 16);
	record->inode.number = take_number(&line, 10);
	line += strspn(line, " ");
	line[strcspn(line, "\n")] = '\0';
	return line[0] != '\0' ? line : "//anon";
}

/* The kernel reads the build-id from the mapped file, so we open no path that the target chose. */
static bool query_build_id(int maps_fd, struct record_mmap2 *record)
{
	uint8_t bytes[BUILD_ID_MAX] = {0};
	struct mapping_query query = {
		.size = sizeof(query),
		.address = record->address,
		.build_id_size = sizeof(bytes),
		.build_id_address = (uintptr_t)bytes,
	};

	if (record->inode.number == 0 || ioctl(maps_fd, MAPPING_QUERY, &query) < 0 ||
	    query.build_id_size == 0)
		return false;
	memset(&record->build_id, 0, sizeof(record->build_id));
	record->build_id.size = (uint8_t)query.build_id_size;
	memcpy(record->build_id.bytes, bytes, sizeof(bytes));
	return true;
}

/* Returns how many mappings of any kind the file lists. */
static int put_mappings(struct buffer *records, int dir_fd, const char *path, pid_t pid, uint64_t id)
{
	_cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	_cleanup_fclose_ FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	_cleanup_free_ char *line = NULL;
	size_t allocated = 0;
	int n = 0;

	if (!maps)
		return errno == ENOENT || errno == ESRCH ? 0 : negative_errno();
	(void)take_fd(&fd);

	for (; getline(&line, &allocated, maps) > 0; n++) {
		struct record_mmap2 record = {
			.header = {.type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER},
			.pid = (uint32_t)pid,
			.tid = (uint32_t)pid,
		};
		const char *name = parse_mapping(line, &record);

		if (!name || record.address >> 63 != 0)
			continue;
		if (query_build_id(fileno(maps), &record))
			record.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		put_record(records, &record.header, sizeof(record), name,
			   (struct sinkd_wire_sample_id){.pid = record.pid, .tid = record.tid, .id = id});
	}
	return n;
}

int synthesize_mappings(struct buffer *records, int proc_fd, pid_t pid, uint64_t id)
{
	int r = put_mappings(records, proc_fd, "maps", pid, id);
	if (r != 0)
		return MIN(r, 0);

	/* Once the first thread has exited, only the others show the mappings. */
	_cleanup_closedir_ DIR *threads = open_directory_at(proc_fd, "task");
	for (pid_t tid; r == 0 && threads && (tid = next_numbered_entry(threads));) {
		char path[32];

		(void)snprintf(path, sizeof(path), "%d/maps", tid);
		if (tid != pid)
			r = put_mappings(records, dirfd(threads), path, pid, id);
	}
	return MIN(r, 0);
}

int synthesize_machine(struct buffer *records, uint64_t id)
{
	_cleanup_closedir_ DIR *proc = opendir("/proc");

	if (!proc)
		return negative_errno();
	for (pid_t pid; (pid = next_numbered_entry(proc));) {
		char name[16];

		(void)snprintf(name, sizeof(name), "%d", pid);
		_cleanup_close_ int proc_fd = openat(dirfd(proc), name, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (proc_fd < 0)
			continue;
		synthesize_names(records, proc_fd, pid, id);
		(void)synthesize_mappings(records, proc_fd, pid, id);
	}
	return 0;
}
