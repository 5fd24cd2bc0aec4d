/* SPDX-License-Identifier: MIT */
#include "locate.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "clock.h"
#include "vdso.h"

#define DESCRIPTORS_MAX 4096U

enum place {
	PLACE_PATH,
	PLACE_PROCESS_ROOT,  /* reaches into a container */
	PLACE_PROCESS_EXE,   /* finds a program that was deleted or run from a memfd */
	PLACE_PROCESS_FILES, /* finds a library that was loaded from a memfd */
	PLACES,
};

static int open_memfd_of(const char *process, const char *path)
{
	char link[PATH_MAX];
	const struct dirent *entry;
	int fd = -ENOENT;

	(void)snprintf(link, sizeof(link), "%s/fd", process);
	DIR *folder = strncmp(path, MEMFD_PREFIX, strlen(MEMFD_PREFIX)) == 0 ? opendir(link) : NULL;
	if (!folder)
		return fd;

	for (unsigned i = 0; i < DESCRIPTORS_MAX && fd < 0 && (entry = readdir(folder)); i++) {
		ssize_t size = readlinkat(dirfd(folder), entry->d_name, link, sizeof(link));

		if (size == (ssize_t)strlen(path) && memcmp(link, path, (size_t)size) == 0)
			fd = open_regular_file(dirfd(folder), entry->d_name);
	}
	(void)closedir(folder);
	return fd;
}

static int open_place(enum place place, uint32_t pid, const char *path)
{
	char process[32];
	char inside[sizeof(process) + sizeof("/root") + PATH_MAX];

	if (place == PLACE_PATH)
		return open_regular_file(AT_FDCWD, path);
	if (pid == 0)
		return -ENOENT;

	(void)snprintf(process, sizeof(process), "/proc/%" PRIu32, pid);
	if (place == PLACE_PROCESS_FILES)
		return open_memfd_of(process, path);
	if (place == PLACE_PROCESS_ROOT)
		(void)snprintf(inside, sizeof(inside), "%s/root%s", process, path);
	else
		(void)snprintf(inside, sizeof(inside), "%s/exe", process);
	return open_regular_file(AT_FDCWD, inside);
}

int locate_binary(const char *path, struct build_id id, uint32_t pid)
{
	int r = -ENOENT;

	for (enum place place = 0; place < PLACES; place++) {
		_cleanup_close_ int fd = open_place(place, pid, path);

		if (fd >= 0 && build_id_equal(build_id_of_file(fd), id))
			return take_fd(&fd);
		if (place == PLACE_PATH)
			r = fd < 0 ? fd : -ESTALE;
	}
	return r;
}

/* Inode numbers are reused, so the generation must match too, and the file must be older than the session. */
static bool is_mapped_file(int fd, const struct record_mmap2 *record, const char *path,
			   uint64_t since_realtime_nsec)
{
	struct stat status;
	long generation = 0;

	if (fstat(fd, &status) < 0 || status.st_ino != record->inode.number)
		return false;
	if (path_is_anonymous(path)) /* a memfd may be younger, but its inode number is never reused */
		return status.st_dev == makedev(record->inode.major, record->inode.minor);
	if (record->inode.generation != 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != record->inode.generation)
		return false;
	return (uint64_t)status.st_mtim.tv_sec * NSEC_PER_SEC + (uint64_t)status.st_mtim.tv_nsec <=
	       since_realtime_nsec;
}

static struct build_id identify_file(const struct record_mmap2 *record, const char *path,
				     uint64_t since_realtime_nsec)
{
	for (enum place place = 0; place < PLACES; place++) {
		_cleanup_close_ int fd = open_place(place, record->pid, path);

		if (fd >= 0 && is_mapped_file(fd, record, path, since_realtime_nsec))
			return build_id_of_file(fd);
	}
	return (struct build_id){0};
}

bool identify_mappings(const struct sinkd_frame *frame, const struct host *host, bool local)
{
	struct frame_cursor records = {frame->records, frame->records_size};
	const struct perf_event_header *record;
	struct sinkd_mapping mapping;
	bool changed = false;

	while (record_next(&records, &record) > 0) {
		struct record_mmap2 *map = (struct record_mmap2 *)record;
		struct build_id id = {0};

		if (record->type != PERF_RECORD_MMAP2 || (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) ||
		    record_get_mapping(record, &mapping) <= 0)
			continue;
		if (streq(mapping.path, VDSO_NAME) &&
		    map->address > UINT32_MAX) /* a 32-bit task has another */
			id = build_id_of_image(&host->vdso);
		else if (local && mapping.path[0] == '/' && map->inode.number != 0)
			id = identify_file(map, mapping.path, frame->segment->realtime_nsec);
		if (id.size == 0)
			continue;

		map->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		memset(&map->build_id, 0, sizeof(map->build_id));
		map->build_id.size = id.size;
		memcpy(map->build_id.bytes, id.bytes, id.size);
		changed = true;
	}
	return changed;
}
