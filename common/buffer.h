/* SPDX-License-Identifier: MIT */
/* Growable bytes. A failed append is remembered, so a writer checks once, at the end. */
#pragma once

#include "cleanup.h"

struct buffer {
	uint8_t *data;
	size_t size;
	size_t allocated;
	int error; /* 0 or -ENOMEM */
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);

/* Appends room for the caller to fill. NULL on failure. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);

/* Appends zeros up to a multiple of the alignment. */
void buffer_align(struct buffer *buffer, size_t alignment);

/* Frees the bytes and leaves an empty, usable buffer. */
void buffer_done(struct buffer *buffer);

#define _cleanup_buffer_ _cleanup_(buffer_done)
