#include "timers.h"

#include "component.h"
#include "internals.h"

enum {
	BLOCKS_BETWEEN_CHECKS = 8192, /* about 30 KiB of trace */
};

void timers_count_block(void)
{
	static _Thread_local unsigned n_blocks;

	if (++n_blocks % BLOCKS_BETWEEN_CHECKS != 0)
		return;

	/* board-switch sets this word. */
	uint32_t *request = component_memory(0, PAGE_OF_STARVATION);
	uint32_t starve_usec = __atomic_exchange_n(request, 0, __ATOMIC_RELAXED);
	if (starve_usec)
		starve_main_thread(starve_usec);
	guest_fire_due_timers();
}
