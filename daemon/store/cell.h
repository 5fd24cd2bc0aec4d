/* SPDX-License-Identifier: MIT */
/* A memfd that holds one value. If the process dies while it writes a new one, the old one is still whole. */
#pragma once

#include "buffer.h"

struct cell {
	int fd;
	uint32_t offset; /* of the present value */
	uint32_t size;
};

#define CELL_NONE ((struct cell){.fd = -1})
#define CELL_VALUE_MAX GIB

int cell_create(struct cell *cell, const char *name);

/* Appends the value to the buffer. The fd is duplicated. -EBADMSG if it is no cell. */
int cell_open(struct cell *cell, int fd, struct buffer *value);

int cell_write(struct cell *cell, const struct buffer *value);
void cell_done(struct cell *cell);

/* As cell_done, but the memfd is no cell any more for whoever else holds it. */
void cell_spoil(struct cell *cell);
