#include "trfcr.h"

#include "component.h"

/* With VHE, the kernel's TRFCR_EL1 is TRFCR_EL2. That of its guests is kept, but has no effect. */
enum {
	TRFCR_OF_KERNEL,
	TRFCR_OF_GUESTS,
};

enum {
	TRFCR_ALLOWS_USER = 1 << 0,
	TRFCR_ALLOWS_KERNEL = 1 << 1,
	TRFCR_ALLOWS_VMID = 1 << 3,
};

struct trfcr {
	unsigned index;
	uint64_t *values;
	struct etm *etm;
	void (*changed)(unsigned index);
};

static uint64_t on_read(void *owner, unsigned which)
{
	struct trfcr *trfcr = owner;

	return trfcr->values[which];
}

static void on_write(void *owner, unsigned which, uint64_t value)
{
	struct trfcr *trfcr = owner;

	trfcr->values[which] = value;
	if (which != TRFCR_OF_KERNEL)
		return;
	etm_allow(trfcr->etm, value & TRFCR_ALLOWS_USER, value & TRFCR_ALLOWS_KERNEL,
		  value & TRFCR_ALLOWS_VMID);
	trfcr->changed(trfcr->index);
}

void trfcr_add(struct core *core, unsigned index, struct etm *etm, void (*changed)(unsigned index))
{
	struct trfcr *trfcr = g_new(struct trfcr, 1);
	struct register_handler handler = {on_read, on_write, trfcr};

	*trfcr = (struct trfcr){index, component_memory(SLOT_FIRST_ETM + index, PAGE_OF_TRFCR), etm, changed};
	etm_allow(etm, false, false, false);
	core_add_register(core, (struct encoding){3, 0, 1, 2, 1}, handler, TRFCR_OF_KERNEL);
	core_add_register(core, (struct encoding){3, 4, 1, 2, 1}, handler, TRFCR_OF_KERNEL);
	core_add_register(core, (struct encoding){3, 5, 1, 2, 1}, handler, TRFCR_OF_GUESTS);
}
