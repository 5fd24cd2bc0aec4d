/* SPDX-License-Identifier: MIT */
#include "device.h"

const char *device_kind_name(enum device_kind kind)
{
	static const char *const names[] = {
		[DEVICE_TRACER] = "tracer", [DEVICE_FUNNEL] = "funnel", [DEVICE_REPLICATOR] = "replicator",
		[DEVICE_ETR] = "etr",       [DEVICE_ETF] = "etf",       [DEVICE_ETB] = "etb",
		[DEVICE_TRBE] = "trbe",     [DEVICE_OTHER] = "other",
	};

	return names[kind];
}

void device_set_add(struct device_set *set, unsigned index)
{
	set->words[index / 64] |= UINT64_C(1) << index % 64;
}

bool device_set_has(const struct device_set *set, unsigned index)
{
	return (set->words[index / 64] >> index % 64 & 1) != 0;
}

bool device_set_overlaps(const struct device_set *a, const struct device_set *b)
{
	for (size_t i = 0; i < ELEMENTSOF(a->words); i++)
		if (a->words[i] & b->words[i])
			return true;
	return false;
}

void device_set_intersect(struct device_set *set, const struct device_set *other)
{
	for (size_t i = 0; i < ELEMENTSOF(set->words); i++)
		set->words[i] &= other->words[i];
}
