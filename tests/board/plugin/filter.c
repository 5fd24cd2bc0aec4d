#include "filter.h"

#include "component.h"

enum {
	TRCVICTLR = 0x080,
	TRCVIIECTLR = 0x084,
	TRCVISSCTLR = 0x088,
	TRCACVR0 = 0x400,
};

#define TRCVICTLR_STARTED (1U << 9)

void filter_load(struct filter *filter, volatile uint32_t *registers)
{
	filter->registers = registers;
	filter->ranges = (uint8_t)REG(filter, TRCVIIECTLR);
	filter->starts = (uint8_t)REG(filter, TRCVISSCTLR);
	filter->stops = (uint8_t)(REG(filter, TRCVISSCTLR) >> 16);
	filter->started = REG(filter, TRCVICTLR) & TRCVICTLR_STARTED;
	for (unsigned i = 0; i < COMPARATOR_COUNT; i++)
		filter->addresses[i] =
			(uint64_t)REG(filter, TRCACVR0 + 8 * i + 4) << 32 | REG(filter, TRCACVR0 + 8 * i);
}

static bool hits(const struct filter *filter, uint8_t comparators, uint64_t address, uint32_t size)
{
	for (unsigned i = 0; i < COMPARATOR_COUNT && comparators >> i; i++)
		if (comparators >> i & 1 && filter->addresses[i] - address < size)
			return true;
	return false;
}

static bool in_range(const struct filter *filter, uint64_t address)
{
	for (unsigned i = 0; i < COMPARATOR_COUNT; i += 2)
		if (filter->ranges >> i / 2 & 1 && address >= filter->addresses[i] &&
		    address < filter->addresses[i + 1])
			return true;
	return !filter->ranges;
}

/* The driver reads the state back, to carry it over a context switch. */
static void set_started(struct filter *filter, bool started)
{
	filter->started = started;
	REG(filter, TRCVICTLR) =
		(REG(filter, TRCVICTLR) & ~TRCVICTLR_STARTED) | (started ? TRCVICTLR_STARTED : 0);
}

bool filter_passes(struct filter *filter, uint64_t address, uint32_t size)
{
	if (hits(filter, filter->starts, address, size))
		set_started(filter, true);
	if (!filter->started)
		return false;
	if (hits(filter, filter->stops, address, size))
		set_started(filter, false);
	return in_range(filter, address);
}
