/* SPDX-License-Identifier: MIT */
#include "kcore.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "message.h"
#include "names.h"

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

/* In an order in which they can be removed. Repairing the recording with convert leaves the .old file. */
static const char *const contents[] = {
	KERNEL_FOLDER "/kcore",
	KERNEL_FOLDER "/kallsyms",
	KERNEL_FOLDER "/modules",
	KERNEL_FOLDER,
	KCORE_DATA,
	KCORE_DATA ".old",
};

/* Also false for a symbolic link, so that removing the contents never follows one. */
static bool holds_only_contents(int parent_fd, const char *path, const char *prefix)
{
	_cleanup_closedir_ DIR *folder = fdopendir(open_folder(parent_fd, path));
	if (!folder)
		return false;

	for (const struct dirent *entry; (entry = readdir(folder));) {
		char name[sizeof(KERNEL_FOLDER "/") + NAME_MAX];

		(void)snprintf(name, sizeof(name), "%s%s", prefix, entry->d_name);
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
		    name_lookup(contents, ELEMENTSOF(contents), name) < 0)
			return false;
	}
	return true;
}

bool kcore_is_removable(const char *path)
{
	_cleanup_close_ int directory = open_folder(AT_FDCWD, path);

	return holds_only_contents(directory, ".", "") &&
	       (faccessat(directory, KERNEL_FOLDER, F_OK, AT_SYMLINK_NOFOLLOW) < 0 ||
		holds_only_contents(directory, KERNEL_FOLDER, KERNEL_FOLDER "/"));
}

void kcore_remove_directory(const char *path)
{
	_cleanup_close_ int directory = open_folder(AT_FDCWD, path);

	if (!kcore_is_removable(path))
		return;
	FOREACH_ELEMENT(name, contents)
		(void)unlinkat(directory, *name, streq(*name, KERNEL_FOLDER) ? AT_REMOVEDIR : 0);
	(void)rmdir(path);
}
