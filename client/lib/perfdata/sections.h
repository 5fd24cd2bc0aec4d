/* SPDX-License-Identifier: MIT */
/* The feature sections after a perf.data's records, which `perf report --header-only` shows. */
#pragma once

#include "binaries.h"
#include "format.h"

/* Writes them at an offset, and marks them in the head. The index is an array of struct file_section. */
int sections_write(int fd, uint64_t offset, struct file_head *head, const struct binaries *binaries,
		   const struct buffer *index);

/* Where a finalised file should end. -ENODATA if it was never finalised, or has been truncated since. */
int sections_find_end(int fd, const struct file_head *head, uint64_t *ret);
