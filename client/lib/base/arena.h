/* SPDX-License-Identifier: MIT */
/* Allocations that are freed together: the parts of a structure that the caller only reads. */
#pragma once

#include "macro.h"

struct arena {
	struct arena_block *blocks;
};

/* Zeroed. NULL without memory. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t size);

/* A deep copy, which ends in NULL. */
char **arena_copy_strings(struct arena *arena, const char *const *strings, size_t count);

void arena_done(struct arena *arena);
