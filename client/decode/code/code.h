/* SPDX-License-Identifier: MIT */
/* The traced code: binaries, their functions, and the blocks of instructions between branches. */
#pragma once

#include <libelf.h>
#include <limits.h>

#include "arena.h"
#include "build-id.h"
#include "problems.h"

#define INSTRUCTION_SIZE 4U
#define BLOCK_PAGE_SIZE 4096U

struct function {
	struct sinkd_function public; /* its name is NULL until it is first looked up */
	bool starts_unknown;          /* it only fills the room between known functions */
	bool starts_program;
	bool is_setjmp;
};

/* The code that follows blocks relies on this order. */
enum block_ending {
	/* The tracer gives these an atom. */
	ENDS_IN_JUMP,
	ENDS_IN_CONDITIONAL_JUMP,
	ENDS_IN_CALL,
	ENDS_IN_INDIRECT_JUMP,
	ENDS_IN_INDIRECT_CALL,
	ENDS_IN_RETURN,
	ENDS_IN_BARRIER,
	/* Only some tracers give this one. */
	ENDS_IN_WAIT,
	/* None gives these one. */
	ENDS_IN_SYSTEM_CALL,
	ENDS_WITHOUT_BRANCH,
	/* The block stands for code that cannot be read, and has no instructions. */
	ENDS_UNKNOWN,
};

/* Instructions that run in a row, within one function. Each is read once and kept. */
struct block {
	struct block *taken; /* its successors, once they have been looked up */
	struct block *next;
	struct function *function;
	uint64_t address; /* in the binary */
	union {
		int32_t jump;        /* from the last instruction to a direct branch's target */
		int32_t system_call; /* its number, or -1 if the code does not show it */
	};
	uint16_t n_instructions;
	uint8_t ending;
};

/* What takes the place of code that cannot be read. */
struct stand_in {
	struct block block;
	struct function function;
	struct sinkd_problem *problem;
};

struct code_segment {
	uint64_t offset;
	uint64_t size;
	uint64_t address;
};

#define CODE_SEGMENTS_MAX 8U

enum binary_state {
	BINARY_UNOPENED,
	BINARY_READABLE,
	BINARY_UNREADABLE,
};

struct Dwarf;

struct binary {
	struct sinkd_binary public;
	struct catalog *catalog;
	const char *path;        /* the true bytes */
	struct build_id id;      /* as the recording gives it, if it does */
	struct build_id file_id; /* that, or else the one of the file that was found */
	enum binary_state state;

	int fd;
	Elf *elf;
	struct code_segment segments[CODE_SEGMENTS_MAX];
	size_t n_segments;
	struct buffer functions; /* by address; together they cover the segments */
	struct block ***pages;   /* the blocks, by their offset in the file */
	size_t n_pages;

	int debug_fd; /* of a separate file with symbols and lines */
	Elf *debug_elf;
	bool dwarf_opened;
	struct Dwarf *dwarf;
	struct sinkd_line found_line;

	struct sinkd_problem problem;
	struct stand_in stand_in;
};

/* All the code of one recording. */
struct catalog {
	struct arena arena;
	void *binaries; /* for tsearch */
	size_t n_binaries;
	void *texts; /* likewise, of printable strings */
	size_t n_functions;
	char symfs[PATH_MAX];
	char cache_root[PATH_MAX];

	struct problems problems;
	struct stand_in jit;
	struct stand_in unmapped;
	struct function all;
	struct function unknown;
	struct function truncated;
	int error; /* -ENOMEM, once something had to be left out */
};

static inline bool block_starts_function(const struct block *block)
{
	return block->address == block->function->public.address && !block->function->starts_unknown;
}

static inline struct sinkd_problem *block_problem(const struct block *block)
{
	return container_of(block, struct stand_in, block)->problem;
}
