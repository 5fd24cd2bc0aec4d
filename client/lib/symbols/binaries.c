/* SPDX-License-Identifier: MIT */
#include "binaries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <search.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "cache.h"
#include "clock.h"
#include "format.h"

#define BINARIES_MAX 65536U

struct binary {
	struct build_id id;
	bool kernel;
	const char *path; /* in the same allocation, once in the tree */
};

struct binaries binaries_make(unsigned flags)
{
	return (struct binaries){
		.listed = !(flags & SINKD_WRITE_NO_BUILD_IDS),
		.cached = !(flags & (SINKD_WRITE_NO_BUILD_IDS | SINKD_WRITE_NO_BUILD_ID_CACHE)),
		.cache_fd = -1,
	};
}

void binaries_done(struct binaries *binaries)
{
	tdestroy(TAKE_PTR(binaries->tree), free);
	closep(&binaries->cache_fd);
}

/* Where a mapped file may be found. The later ones reach into a container, and past an unlink. */
enum place {
	PLACE_PATH,
	PLACE_PROCESS_ROOT,
	PLACE_PROCESS_EXE,
	PLACES,
};

static int open_place(const struct binaries *binaries, enum place place, uint32_t pid, const char *path)
{
	char inside[PATH_MAX + 32];

	if (place == PLACE_PATH)
		return open_regular_file(AT_FDCWD, path);
	if (!binaries->local)
		return -ENOENT;

	if (place == PLACE_PROCESS_ROOT)
		(void)snprintf(inside, sizeof(inside), "/proc/%" PRIu32 "/root%s", pid, path);
	else
		(void)snprintf(inside, sizeof(inside), "/proc/%" PRIu32 "/exe", pid);
	return open_regular_file(AT_FDCWD, inside);
}

/* Inode numbers are reused, so the file must also have the same generation, or predate the session. */
static bool is_mapped_file(int fd, const struct record_mmap2 *record, uint64_t since_realtime_nsec)
{
	struct stat status;
	long generation = 0;

	if (fstat(fd, &status) < 0 || status.st_ino != record->inode.number)
		return false;
	if (record->inode.generation != 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != record->inode.generation)
		return false;
	return (uint64_t)status.st_mtim.tv_sec * NSEC_PER_SEC + (uint64_t)status.st_mtim.tv_nsec <=
	       since_realtime_nsec;
}

static struct build_id find_build_id(const struct binaries *binaries, const struct record_mmap2 *record,
				     const char *path, uint64_t since_realtime_nsec)
{
	if (streq(path, VDSO_NAME) && binaries->host && record->address > UINT32_MAX)
		return build_id_of_image(&binaries->host->vdso);

	for (enum place place = 0; binaries->local && path[0] == '/' && place < PLACES; place++) {
		_cleanup_close_ int fd = open_place(binaries, place, record->pid, path);

		if (fd >= 0 && is_mapped_file(fd, record, since_realtime_nsec))
			return build_id_of_file(fd);
	}
	return (struct build_id){0};
}

void binaries_identify(const struct binaries *binaries, struct record_mmap2 *record, const char *path,
		       uint64_t since_realtime_nsec)
{
	if (!binaries->listed || (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		return;

	struct build_id id = find_build_id(binaries, record, path, since_realtime_nsec);
	if (id.size == 0)
		return;

	record->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	memset(&record->build_id, 0, sizeof(record->build_id));
	record->build_id.size = id.size;
	memcpy(record->build_id.bytes, id.bytes, id.size);
}

static int cache_file(const struct binaries *binaries, const struct binary *binary, uint32_t pid)
{
	uint64_t cached_size = cache_lookup(binaries->cache_fd, binary->id, binary->path);
	int r = -ENOENT;

	for (enum place place = 0; place < PLACES; place++) {
		_cleanup_close_ int fd = open_place(binaries, place, pid, binary->path);
		struct stat status;

		if (place == PLACE_PATH)
			r = fd < 0 ? fd : -ESTALE;
		if (fd < 0 || !build_id_equal(build_id_of_file(fd), binary->id) || fstat(fd, &status) < 0)
			continue;
		if (cached_size >= (uint64_t)status.st_size) /* a smaller one has been stripped */
			return 0;
		return cache_add_file(binaries->cache_fd, binary->id, binary->path, fd);
	}
	return cached_size > 0 ? 0 : r;
}

static int cache(struct binaries *binaries, const struct binary *binary, uint32_t pid)
{
	if (binaries->cache_fd < 0) {
		int fd = cache_open();
		if (fd < 0)
			return fd == -EOPNOTSUPP ? 0 : fd;
		binaries->cache_fd = fd;
	}

	if (!streq(binary->path, VDSO_NAME))
		return binary->path[0] == '/' ? cache_file(binaries, binary, pid) : 0;
	if (cache_lookup(binaries->cache_fd, binary->id, binary->path) > 0)
		return 0;
	return binaries->host ? cache_add_vdso(binaries->cache_fd, binary->id, &binaries->host->vdso)
			      : -ENOENT;
}

static void note_miss(struct binaries *binaries, const char *path, int code)
{
	struct sinkd_error *first = error_first(&binaries->first_miss);

	binaries->n_missed++;
	if (code == -ESTALE)
		error_set(first, SINKD_ERROR_IO, code, "%.512s: it is no longer the file that ran", path);
	else
		error_set(first, SINKD_ERROR_IO, code, "%.512s: %m", path);
}

void binaries_describe_misses(const struct binaries *binaries, char *text, size_t size)
{
	if (binaries->n_missed == 1)
		(void)snprintf(text, size, "perf's build-id cache lacks %s", binaries->first_miss.message);
	else if (binaries->n_missed > 1)
		(void)snprintf(text, size, "perf's build-id cache lacks %zu binaries, among them %s",
			       binaries->n_missed, binaries->first_miss.message);
}

static int compare_binaries(const void *first, const void *second)
{
	const struct binary *a = first;
	const struct binary *b = second;
	int order = strcmp(a->path, b->path);

	return order != 0 ? order : memcmp(&a->id, &b->id, sizeof(a->id));
}

static int remember(struct binaries *binaries, const struct binary *binary)
{
	size_t size = strlen(binary->path) + 1;
	struct binary *copy = malloc(sizeof(*copy) + size);
	if (!copy)
		return -ENOMEM;

	*copy = *binary;
	copy->path = memcpy(copy + 1, binary->path, size);
	if (!tsearch(copy, &binaries->tree, compare_binaries)) {
		free(copy);
		return -ENOMEM;
	}
	binaries->count++;
	return 0;
}

int binaries_add(struct binaries *binaries, const struct perf_event_header *record)
{
	struct sinkd_mapping mapping;

	if (!binaries->listed || record_get_mapping(record, &mapping) <= 0 || mapping.build_id_size == 0)
		return 0;

	struct binary binary = {build_id_of_mapping(&mapping), mapping.pid == KERNEL_PID, mapping.path};
	if (binary.kernel && strncmp(binary.path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0)
		binary.path = KERNEL_NAME;
	if (tfind(&binary, &binaries->tree, compare_binaries))
		return 0;
	if (binaries->count == BINARIES_MAX) {
		note_miss(binaries, binary.path, -E2BIG);
		return 0;
	}

	int r = binaries->cached && !binary.kernel ? cache(binaries, &binary, mapping.pid) : 0;
	if (r < 0)
		note_miss(binaries, binary.path, r);
	return remember(binaries, &binary);
}

static void put_entry(const void *node, VISIT visit, void *userdata)
{
	const struct binary *binary = *(const struct binary *const *)node;
	struct buffer *buffer = userdata;
	size_t length = strlen(binary->path) + 1;

	if (visit != postorder && visit != leaf)
		return;

	struct build_id_entry entry = {
		.header.misc = MISC_BUILD_ID_SIZE |
			       (binary->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
		.header.size = (uint16_t)align_up(sizeof(entry) + length, sizeof(uint64_t)),
		.pid = -1,
		.size = binary->id.size,
	};
	memcpy(entry.bytes, binary->id.bytes, sizeof(entry.bytes));
	buffer_append(buffer, &entry, sizeof(entry));
	buffer_append(buffer, binary->path, length);
	buffer_align(buffer, sizeof(uint64_t));
}

void binaries_put_table(const struct binaries *binaries, struct buffer *buffer)
{
	twalk_r(binaries->tree, put_entry, buffer);
}
