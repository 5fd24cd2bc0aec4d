/* SPDX-License-Identifier: MIT */
/* The executable memory of one process. */
#pragma once

#include "input/input.h"

/* The mappings are sorted, and do not overlap. NULL if none holds the address. */
const struct mapping *memory_map_find(const struct buffer *map, uint64_t address);

/*
 * The new mapping takes the place of what it overlaps. True if that was code of another binary that has run.
 */
bool memory_map_add(struct buffer *map, struct mapping mapping);

static inline bool mapping_holds(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start < mapping->size;
}
