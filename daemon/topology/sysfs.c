/* SPDX-License-Identifier: MIT */
#include "sysfs.h"

#include <limits.h>
#include <stdarg.h>

#include "fileio.h"
#include "units.h"

/* A path that does not fit comes out empty, which names no file. */
_printf_(3, 0) static void make_path(char path[static PATH_MAX], const char *root, const char *format,
				     va_list arguments)
{
	int used = snprintf(path, PATH_MAX, "%s/", root);

	if (used >= PATH_MAX ||
	    vsnprintf(path + used, (size_t)(PATH_MAX - used), format, arguments) >= PATH_MAX - used)
		path[0] = '\0';
}

#define MAKE_PATH(path, root, format)                     \
	do {                                              \
		va_list arguments;                        \
		va_start(arguments, format);              \
		make_path(path, root, format, arguments); \
		va_end(arguments);                        \
	} while (0)

int sysfs_read_text(const char *root, char *buffer, size_t size, const char *format, ...)
{
	char path[PATH_MAX];

	MAKE_PATH(path, root, format);
	return read_text_at(AT_FDCWD, path, buffer, size);
}

int sysfs_read_u32(const char *root, uint32_t *ret, const char *format, ...)
{
	char path[PATH_MAX], text[32];
	uint64_t value;

	MAKE_PATH(path, root, format);
	int r = read_text_at(AT_FDCWD, path, text, sizeof(text));
	if (r < 0)
		return r;
	r = parse_u64(text, &value);
	if (r < 0)
		return r;
	if (value > UINT32_MAX)
		return -ERANGE;
	*ret = (uint32_t)value;
	return 0;
}

int sysfs_read_link(const char *root, char *buffer, size_t size, const char *format, ...)
{
	char path[PATH_MAX], target[PATH_MAX];

	MAKE_PATH(path, root, format);
	ssize_t length = readlink(path, target, sizeof(target) - 1);
	if (length < 0)
		return negative_errno();
	target[length] = '\0';

	const char *slash = strrchr(target, '/');
	return (size_t)snprintf(buffer, size, "%s", slash ? slash + 1 : target) < size ? 0 : -ENAMETOOLONG;
}

DIR *sysfs_open_dir(const char *root, const char *format, ...)
{
	char path[PATH_MAX];

	MAKE_PATH(path, root, format);
	return opendir(path);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int sysfs_list(const char *root, struct sysfs_folder *ret, const char *format, ...)
{
	struct dirent **entries = NULL;
	char path[PATH_MAX];

	MAKE_PATH(path, root, format);
	int n = scandir(path, &entries, is_visible, versionsort);
	if (n < 0 && errno != ENOENT && errno != ENOTDIR)
		return negative_errno();
	*ret = (struct sysfs_folder){entries, (size_t)MAX(n, 0)};
	return 0;
}

void sysfs_folder_done(struct sysfs_folder *folder)
{
	for (size_t i = 0; i < folder->n; i++)
		free(folder->entries[i]);
	free((void *)folder->entries);
	*folder = (struct sysfs_folder){0};
}
