/* SPDX-License-Identifier: MIT */
/*
 * Threads that copy chunks into the log side by side, for when many busy CPUs each fill a ring of their
 * own.
 */
#pragma once

#include "macro.h"

struct copy {
	const uint8_t *bytes;
	size_t size;
	uint64_t offset; /* in the file */
};

struct copiers;

/* Threads are made when they are first needed. They may run wherever the caller may now. NULL on ENOMEM. */
struct copiers *copiers_new(void);
void copiers_free(struct copiers *copiers);

/* Writes all the copies to a memfd before it returns. They must be in the order of their offsets. */
int copiers_write(struct copiers *copiers, int fd, const struct copy *copies, size_t n);
