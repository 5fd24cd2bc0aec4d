/* SPDX-License-Identifier: MIT */
/* Lists the processes and threads that a directory or a file of the kernel names. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "buffer.h"

/* NULL, with errno, on failure. */
DIR *open_directory_at(int dir_fd, const char *path);
FILE *open_file_at(int dir_fd, const char *path);

/* The next entry that is a number, or 0. */
pid_t next_numbered_entry(DIR *directory);

/* Appends a pid_t for each number in the file. */
int read_pids_at(int dir_fd, const char *path, struct buffer *pids);
