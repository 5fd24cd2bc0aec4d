/* SPDX-License-Identifier: MIT */
#include "files.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "fileio.h"
#include "labels.h"
#include "vdso.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct candidate {
	char path[2 * PATH_MAX];
	int fd; /* -ESTALE if the file has another build-id */
};

/* Opens the file if it has the binary's build-id, or if that is not known. */
_printf_(3, 4) static bool try_file(struct candidate *candidate, const struct binary *binary,
				    const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(candidate->path, sizeof(candidate->path), format, arguments);
	va_end(arguments);

	candidate->fd = open_regular_file(AT_FDCWD, candidate->path);
	if (candidate->fd >= 0 && binary->file_id.size > 0 &&
	    !build_id_equal(build_id_of_file(candidate->fd), binary->file_id)) {
		closep(&candidate->fd);
		candidate->fd = -ESTALE;
	}
	return candidate->fd >= 0;
}

static bool try_cache(struct candidate *candidate, const struct binary *binary, const char *name)
{
	const char *id = binary->public.build_id;

	return binary->file_id.size > 0 && try_file(candidate, binary, "%s/.build-id/%.2s/%s/%s",
						    binary->catalog->cache_root, id, id + 2, name);
}

static void accept_file(struct binary *binary, const struct candidate *candidate)
{
	binary->fd = candidate->fd;
	binary->public.file = labels_keep(binary->catalog, "%s", candidate->path);
}

bool files_find_binary(struct binary *binary)
{
	struct catalog *catalog = binary->catalog;
	struct candidate own = {.fd = -ENOENT}, cached;

	if (binary->fd >= 0)
		return true;
	if (binary->path[0] == '/' && try_file(&own, binary, "%s%s", catalog->symfs, binary->path)) {
		accept_file(binary, &own);
		return true;
	}
	if (try_cache(&cached, binary, streq(binary->path, VDSO_NAME) ? "vdso" : "elf")) {
		accept_file(binary, &cached);
		return true;
	}

	if (own.fd == -ESTALE) {
		binary->problem.kind = SINKD_PROBLEM_CHANGED_BINARY;
		binary->problem.message = labels_keep(
			catalog, "%s is not the file that ran, whose build-id %s is not in the cache",
			own.path, binary->public.build_id);
	} else {
		errno = -own.fd;
		binary->problem.message =
			labels_keep(catalog, "cannot read %s%s (%m), and it is not in the build-id cache",
				    binary->path[0] == '/' ? catalog->symfs : "", binary->path);
	}
	return false;
}

/* Only a build-id shows that a debug file belongs to a binary, so one without gets none. */
int files_find_debug(const struct binary *binary)
{
	const char *symfs = binary->catalog->symfs, *id = binary->public.build_id, *path = binary->path;
	int folder = (int)(path_base_name(path) - path);
	struct candidate file;
	GElf_Word checksum;

	if (binary->file_id.size == 0)
		return -ENOENT;
	if (try_file(&file, binary, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", symfs, id, id + 2) ||
	    try_cache(&file, binary, "debug"))
		return file.fd;

	const char *link = dwelf_elf_gnu_debuglink(binary->elf, &checksum);
	if (link && (try_file(&file, binary, "%s%.*s%s", symfs, folder, path, link) ||
		     try_file(&file, binary, "%s%.*s.debug/%s", symfs, folder, path, link) ||
		     try_file(&file, binary, "%s" DEBUG_FOLDER "%.*s%s", symfs, folder, path, link)))
		return file.fd;
	return -ENOENT;
}

/*
 * The process may be gone when its trace is decoded. A file that will still be found then is not held open.
 */
void files_take_from_process(struct binary *binary, uint32_t pid)
{
	struct candidate file;
	struct stat inside, outside;

	if (binary->state != BINARY_UNOPENED || binary->fd >= 0 || binary->path[0] != '/' ||
	    !try_file(&file, binary, "/proc/%" PRIu32 "/root%s", pid, binary->path))
		return;
	if (fstat(file.fd, &inside) == 0 && stat(binary->path, &outside) == 0 &&
	    inside.st_dev == outside.st_dev && inside.st_ino == outside.st_ino)
		closep(&file.fd);
	else
		accept_file(binary, &file);
}

void files_take_image(struct binary *binary, const uint8_t *image, size_t size)
{
	if (binary->state != BINARY_UNOPENED || binary->fd >= 0)
		return;

	_cleanup_close_ int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd >= 0 && write_full(fd, image, size) >= 0)
		binary->fd = take_fd(&fd);
}
