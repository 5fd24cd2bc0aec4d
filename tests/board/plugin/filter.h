/* An ETM's address comparators and the start/stop logic that they drive. They judge whole blocks, and
 * since every branch ends a block, a range that covers whole functions is exact. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	COMPARATOR_COUNT = 8
};

struct filter {
	volatile uint32_t *registers;
	uint64_t addresses[COMPARATOR_COUNT];
	uint8_t ranges;        /* a bit for each pair of comparators */
	uint8_t starts, stops; /* a bit for each comparator */
	bool started;
};

void filter_load(struct filter *filter, volatile uint32_t *registers);

/* To be asked once for each block that runs, since it may start or stop the trace. */
bool filter_passes(struct filter *filter, uint64_t address, uint32_t size);
