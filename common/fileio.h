/* SPDX-License-Identifier: MIT */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "macro.h"

/* A small file as a string, without its last newline. -EFBIG if it does not fit. */
int read_text_at(int dir_fd, const char *path, char *buffer, size_t size);

/* All of the bytes or an error; -ENODATA if the file ends first. */
int pread_full(int fd, void *bytes, size_t size, uint64_t offset);
int pwrite_full(int fd, const void *bytes, size_t size, uint64_t offset);
int write_full(int fd, const void *bytes, size_t size);

/* A close-on-exec copy above the standard streams, or a negative errno. */
int duplicate_fd(int fd);
