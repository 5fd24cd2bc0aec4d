/* SPDX-License-Identifier: MIT */
/* Lists the processes in /proc, or the threads in a task directory. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

DIR *open_directory_at(int dir_fd, const char *path);

/* The next entry that is a number, or 0. */
pid_t next_numbered_entry(DIR *directory);
