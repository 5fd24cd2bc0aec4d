/* What a trace unit must know about a run of A64 instructions that QEMU executes as one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "qemu.h"

enum ending {
	ENDS_WITHOUT_BRANCH,
	ENDS_IN_BRANCH,
	ENDS_IN_CONDITIONAL_BRANCH,
	ENDS_IN_INDIRECT_BRANCH,
	ENDS_IN_EXCEPTION_RETURN,
};

struct block {
	uint64_t address; /* as first translated: other mappings of the page share the block */
	uint32_t size;
	int32_t jump; /* from the last instruction to a direct branch's target */
	enum ending ending;
	bool sets_context_id;
};

/* Lasts as long as QEMU, which does not say when it drops a translation. */
struct block *block_new(const struct qemu_block *translated);

uint32_t block_opcode(const struct qemu_block *translated, size_t index);
