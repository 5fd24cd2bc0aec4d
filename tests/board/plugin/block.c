#include "block.h"

static const struct branch {
	uint32_t mask, value;
	enum ending ending;
	unsigned offset_shift, offset_bits;
} branches[] = {
	{0x7c000000, 0x14000000, ENDS_IN_BRANCH, 0, 26},             /* B, BL */
	{0xff000000, 0x54000000, ENDS_IN_CONDITIONAL_BRANCH, 5, 19}, /* B.cond */
	{0x7e000000, 0x34000000, ENDS_IN_CONDITIONAL_BRANCH, 5, 19}, /* CBZ, CBNZ */
	{0x7e000000, 0x36000000, ENDS_IN_CONDITIONAL_BRANCH, 5, 14}, /* TBZ, TBNZ */
	{0xffffffff, 0xd69f03e0, ENDS_IN_EXCEPTION_RETURN, 0, 0},    /* ERET */
	{0xfe000000, 0xd6000000, ENDS_IN_INDIRECT_BRANCH, 0, 0},     /* BR, BLR, RET */
	{0xfffff0ff, 0xd50330df, ENDS_IN_BRANCH, 0,
	 0}, /* ISB is traced as a branch to the next instruction */
};

uint32_t block_opcode(const struct qemu_block *translated, size_t index)
{
	uint32_t opcode;

	qemu_plugin_insn_data(qemu_plugin_tb_get_insn(translated, index), &opcode, sizeof(opcode));
	return opcode;
}

static int32_t jump_of(const struct branch *branch, uint32_t opcode)
{
	unsigned spare = 32 - branch->offset_bits;

	if (!branch->offset_bits)
		return 4;
	return ((int32_t)(opcode >> branch->offset_shift << spare) >> spare) * 4;
}

struct block *block_new(const struct qemu_block *translated)
{
	struct block *block = g_new0(struct block, 1);
	size_t n = qemu_plugin_tb_n_insns(translated);
	uint32_t last = block_opcode(translated, n - 1);

	block->address = qemu_plugin_tb_vaddr(translated);
	block->size = (uint32_t)n * 4;
	block->sets_context_id = (last & 0xffffffe0) == 0xd518d020; /* MSR CONTEXTIDR_EL1 ends a block */
	for (size_t i = 0; i < G_N_ELEMENTS(branches); i++) {
		if ((last & branches[i].mask) == branches[i].value) {
			block->ending = branches[i].ending;
			block->jump = jump_of(&branches[i], last);
			break;
		}
	}
	return block;
}
