/* SPDX-License-Identifier: MIT */
/* Reads A64 code as blocks, and keeps them. */
#pragma once

#include "code.h"

/* arm64's numbers, whatever this machine is. */
enum {
	SYSTEM_CALL_CLONE = 220,
	SYSTEM_CALL_EXECVE = 221,
	SYSTEM_CALL_EXECVEAT = 281,
	SYSTEM_CALL_CLONE3 = 435,
};

static inline bool block_ends_in_clone(const struct block *block)
{
	return block->ending == ENDS_IN_SYSTEM_CALL &&
	       (block->system_call == SYSTEM_CALL_CLONE || block->system_call == SYSTEM_CALL_CLONE3);
}

static inline bool block_ends_in_execve(const struct block *block)
{
	return block->ending == ENDS_IN_SYSTEM_CALL &&
	       (block->system_call == SYSTEM_CALL_EXECVE || block->system_call == SYSTEM_CALL_EXECVEAT);
}

struct block *blocks_read(struct binary *binary, uint64_t offset);

/* The block that starts at this offset in the file, or else a stand-in. */
static inline struct block *blocks_find(struct binary *binary, uint64_t offset)
{
	struct block **page =
		offset / BLOCK_PAGE_SIZE < binary->n_pages ? binary->pages[offset / BLOCK_PAGE_SIZE] : NULL;
	struct block *block = page ? page[offset % BLOCK_PAGE_SIZE / INSTRUCTION_SIZE] : NULL;

	return block ?: blocks_read(binary, offset);
}
