/* SPDX-License-Identifier: MIT */
/*
 * perf's build-id cache: ROOT/PATH/ID/elf holds a binary, and ROOT/.build-id/xx/yyyy links to its folder.
 * Entries are copies, since a hard link would change with a binary that is rebuilt in place.
 */
#pragma once

#include <limits.h>

#include "build-id.h"
#include "vdso.h"

/* ~/.debug, unless perf's configuration names another folder. */
void cache_find_root(char root[static PATH_MAX]);

/* Makes the root if need be. -EOPNOTSUPP if perf's configuration turns the cache off. */
int cache_open(void);

/* The size of the binary that perf would find for this build-id, or 0. */
uint64_t cache_lookup(int root_fd, struct build_id id, const char *path);

/* Copies the fd's file, and keeps the copy only if it has this build-id. -ESTALE if it has not. */
int cache_add_file(int root_fd, struct build_id id, const char *path, int fd);
int cache_add_vdso(int root_fd, struct build_id id, const struct buffer *image);
