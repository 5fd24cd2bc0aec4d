/* SPDX-License-Identifier: MIT */
#include "blocks.h"

#include "catalog.h"
#include "fileio.h"
#include "functions.h"

/* A longer run of instructions becomes several blocks. */
#define BLOCK_INSTRUCTIONS_MAX 256U
#define SYSTEM_CALL_LOOK_BACK 24U

/* MOVZ of a 16-bit number into w8 or x8, where Linux takes the number of a system call. */
#define MOVE_TO_X8_MASK 0x7fe0001fU
#define MOVE_TO_X8 0x52800008U

static const struct encoding {
	uint32_t mask;
	uint32_t value;
	enum block_ending ending;
	unsigned jump_shift; /* where the distance to the target is, in instructions */
	unsigned jump_bits;
} encodings[] = {
	{0xfc000000, 0x14000000, ENDS_IN_JUMP, 0, 26},             /* B */
	{0xfc000000, 0x94000000, ENDS_IN_CALL, 0, 26},             /* BL */
	{0xff000000, 0x54000000, ENDS_IN_CONDITIONAL_JUMP, 5, 19}, /* B.cond, BC.cond */
	{0x7e000000, 0x34000000, ENDS_IN_CONDITIONAL_JUMP, 5, 19}, /* CBZ, CBNZ */
	{0x7e000000, 0x36000000, ENDS_IN_CONDITIONAL_JUMP, 5, 14}, /* TBZ, TBNZ */
	{0x7e000000, 0x74000000, ENDS_IN_CONDITIONAL_JUMP, 5, 9},  /* CB<cc> */
	{0xfeff0000, 0xd61f0000, ENDS_IN_INDIRECT_JUMP, 0, 0},     /* BR, BRAA and their kin */
	{0xfeff0000, 0xd63f0000, ENDS_IN_INDIRECT_CALL, 0, 0},     /* BLR, BLRAA */
	{0xffff0000, 0xd65f0000, ENDS_IN_RETURN, 0, 0},            /* RET, RETAA */
	{0xffc0001f, 0x5500001f, ENDS_IN_RETURN, 0, 0},            /* RETAASPPC */
	{0xfffff0ff, 0xd50330df, ENDS_IN_BARRIER, 0, 0},           /* ISB */
	{0xffffffdf, 0xd503205f, ENDS_IN_WAIT, 0, 0},              /* WFE, WFI */
	{0xffffffc0, 0xd5031000, ENDS_IN_WAIT, 0, 0},              /* WFET, WFIT */
	{0xffe0001f, 0xd4000001, ENDS_IN_SYSTEM_CALL, 0, 0},       /* SVC */
};

static const struct encoding *find_encoding(uint32_t instruction)
{
	FOREACH_ELEMENT(encoding, encodings)
		if ((instruction & encoding->mask) == encoding->value)
			return encoding;
	return NULL;
}

static int32_t jump_of(const struct encoding *encoding, uint32_t instruction)
{
	if (encoding->jump_bits == 0)
		return 0;

	unsigned spare = 32 - encoding->jump_bits;
	return ((int32_t)(instruction >> encoding->jump_shift << spare) >> spare) * (int32_t)INSTRUCTION_SIZE;
}

/* The block may have started after the number was set, so this reads the code before the SVC afresh. */
static int32_t find_system_call(const struct binary *binary, uint64_t offset, uint64_t offset_in_function)
{
	uint32_t code[SYSTEM_CALL_LOOK_BACK];
	size_t size = MIN(sizeof(code), offset_in_function);

	if (pread_full(binary->fd, code, size, offset - size) < 0)
		return -1;
	for (size_t i = size / INSTRUCTION_SIZE; i-- > 0;)
		if ((code[i] & MOVE_TO_X8_MASK) == MOVE_TO_X8)
			return (int32_t)(code[i] >> 5 & 0xffff);
	return -1;
}

static bool read_block(struct binary *binary, uint64_t offset, uint64_t address, struct block *block)
{
	struct function *function = functions_find(binary, address);
	uint64_t done = address - function->public.address;
	uint32_t code[BLOCK_INSTRUCTIONS_MAX];
	size_t size = MIN(sizeof(code), function->public.size - done);
	const struct encoding *encoding = NULL;
	uint16_t n = 0;

	if (pread_full(binary->fd, code, size, offset) < 0)
		return false;
	while (!encoding && n < size / INSTRUCTION_SIZE)
		encoding = find_encoding(code[n++]);

	*block = (struct block){
		.function = function,
		.address = address,
		.jump = encoding ? jump_of(encoding, code[n - 1]) : 0,
		.n_instructions = n,
		.ending = (uint8_t)(encoding ? encoding->ending : ENDS_WITHOUT_BRANCH),
	};
	if (block->ending == ENDS_IN_SYSTEM_CALL) {
		uint64_t before = (uint64_t)(n - 1) * INSTRUCTION_SIZE;

		block->system_call = find_system_call(binary, offset + before, done + before);
	}
	return true;
}

static const struct code_segment *find_segment(const struct binary *binary, uint64_t offset)
{
	for (size_t i = 0; i < binary->n_segments; i++)
		if (offset - binary->segments[i].offset < binary->segments[i].size)
			return &binary->segments[i];
	return NULL;
}

struct block *blocks_read(struct binary *binary, uint64_t offset)
{
	struct catalog *catalog = binary->catalog;

	if (!binary_open(binary))
		return &binary->stand_in.block;

	const struct code_segment *segment = find_segment(binary, offset);
	struct block block;
	if (!segment || offset % INSTRUCTION_SIZE != 0 ||
	    !read_block(binary, offset, offset - segment->offset + segment->address, &block))
		return &catalog->unmapped.block;

	struct block ***page = &binary->pages[offset / BLOCK_PAGE_SIZE];
	if (!*page)
		*page = arena_alloc(&catalog->arena, BLOCK_PAGE_SIZE / INSTRUCTION_SIZE,
				    sizeof(struct block *));

	struct block *kept = *page ? arena_copy(&catalog->arena, &block, 1, sizeof(block)) : NULL;
	if (!kept) {
		catalog->error = -ENOMEM;
		return &catalog->unmapped.block;
	}
	(*page)[offset % BLOCK_PAGE_SIZE / INSTRUCTION_SIZE] = kept;
	return kept;
}
