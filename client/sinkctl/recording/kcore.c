/* SPDX-License-Identifier: MIT */
#include "kcore.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "message.h"

#define KERNEL_FOLDER "kcore_dir"

static int open_folder(int parent_fd, const char *path)
{
	return openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int kcore_fill_directory(const char *path, struct sinkd_error *error)
{
	_cleanup_close_ int directory = open_folder(AT_FDCWD, path);
	_cleanup_close_ int fd = directory < 0
					 ? -1
					 : openat(directory, KCORE_DATA,
						  O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0)
		return error_set(error, SINKD_ERROR_IO, negative_errno(), "cannot write in %s: %m", path);

	int r = sinkd_kcore_save(directory, error);
	return r < 0 ? r : take_fd(&fd);
}

bool kcore_is_directory(const char *path)
{
	_cleanup_close_ int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return directory >= 0 && faccessat(directory, KCORE_DATA, F_OK, 0) == 0 &&
	       faccessat(directory, KERNEL_FOLDER, F_OK, 0) == 0;
}

void kcore_remove_directory(const char *path)
{
	static const char *const kernel_files[] = {"kcore", "kallsyms", "modules"};

	_cleanup_close_ int directory = open_folder(AT_FDCWD, path);
	if (directory < 0)
		return;

	_cleanup_close_ int kernel = open_folder(directory, KERNEL_FOLDER);
	for (size_t i = 0; kernel >= 0 && i < ELEMENTSOF(kernel_files); i++)
		(void)unlinkat(kernel, kernel_files[i], 0);
	(void)unlinkat(directory, KERNEL_FOLDER, AT_REMOVEDIR);
	(void)unlinkat(directory, KCORE_DATA, 0);
	(void)rmdir(path);
}
