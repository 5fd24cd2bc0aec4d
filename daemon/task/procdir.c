/* SPDX-License-Identifier: MIT */
#include "procdir.h"

#include <fcntl.h>

#include "cleanup.h"

pid_t next_numbered_entry(DIR *directory)
{
	for (const struct dirent *entry; (entry = readdir(directory));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);

		if (number > 0)
			return number;
	}
	return 0;
}

DIR *open_directory_at(int dir_fd, const char *path)
{
	_cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (directory)
		(void)take_fd(&fd);
	return directory;
}

FILE *open_file_at(int dir_fd, const char *path)
{
	_cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (file)
		(void)take_fd(&fd);
	return file;
}

int read_pids_at(int dir_fd, const char *path, struct buffer *pids)
{
	_cleanup_fclose_ FILE *file = open_file_at(dir_fd, path);

	for (char word[16]; file && fscanf(file, "%15s", word) == 1;)
		buffer_append(pids, &(pid_t){(pid_t)strtol(word, NULL, 10)}, sizeof(pid_t));
	return !file || ferror(file) ? negative_errno() : pids->error;
}
