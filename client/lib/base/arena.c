/* SPDX-License-Identifier: MIT */
#include "arena.h"

struct arena_block {
	struct arena_block *next;
	max_align_t bytes[];
};

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	if (count > (SIZE_MAX - sizeof(struct arena_block)) / size)
		return NULL;

	struct arena_block *block = calloc(1, sizeof(*block) + count * size);
	if (!block)
		return NULL;

	block->next = arena->blocks;
	arena->blocks = block;
	return block->bytes;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
	void *copy = arena_alloc(arena, count, size);

	return copy && count > 0 ? memcpy(copy, items, count * size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text) + 1, 1);
}

char *arena_strndup(struct arena *arena, const char *text, size_t size)
{
	size_t length = strnlen(text, size);
	char *copy = arena_alloc(arena, length + 1, 1);

	return copy ? memcpy(copy, text, length) : NULL;
}

char **arena_copy_strings(struct arena *arena, const char *const *strings, size_t count)
{
	char **copy = arena_alloc(arena, count + 1, sizeof(char *));

	for (size_t i = 0; copy && i < count; i++) {
		copy[i] = arena_strdup(arena, strings[i]);
		if (!copy[i])
			return NULL;
	}
	return copy;
}

void arena_done(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
}
