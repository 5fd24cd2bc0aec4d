#include "spin.h"

#include "block.h"

#define OPCODE_YIELD 0xd503203fU
#define OPCODE_WFE 0xd503205fU

enum {
	LONGEST_TURN_USEC = 5, /* a loop that takes longer is doing work, not waiting */
	PATIENCE_USEC = 30,
	LONGEST_NAP_USEC = 1000,
};

static void on_hint(unsigned cpu G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
	static _Thread_local int64_t first_turn, last_turn;
	int64_t now = g_get_monotonic_time();

	if (now - last_turn > LONGEST_TURN_USEC) {
		first_turn = now;
	} else if (now - first_turn > PATIENCE_USEC) {
		g_usleep((gulong)MIN((now - first_turn) / 2, LONGEST_NAP_USEC));
		now = g_get_monotonic_time();
	}
	last_turn = now;
}

void spin_watch(struct qemu_block *block)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		uint32_t opcode = block_opcode(block, i);

		if (opcode == OPCODE_YIELD || opcode == OPCODE_WFE) {
			qemu_plugin_register_vcpu_tb_exec_cb(block, on_hint, QEMU_NO_REGISTERS, NULL);
			return;
		}
	}
}
