/* SPDX-License-Identifier: MIT */
#include "memory-map.h"

static uint64_t end_of(const struct mapping *mapping)
{
	return mapping->start + mapping->size;
}

/* The index of the first mapping that ends above the address. */
static size_t first_above(const struct buffer *map, uint64_t address)
{
	size_t low = 0, high = ARRAY_COUNT(struct mapping, map);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (end_of(&ARRAY_ITEMS(struct mapping, map)[middle]) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *memory_map_find(const struct buffer *map, uint64_t address)
{
	const struct mapping *all = ARRAY_ITEMS(struct mapping, map);
	size_t index = first_above(map, address);

	return index < ARRAY_COUNT(struct mapping, map) && all[index].start <= address ? &all[index] : NULL;
}

/* A loader maps a whole file as executable at first, and later mappings may reuse the parts that are not
 * code. */
static bool covers_code(const struct mapping *newer, const struct mapping *older)
{
	uint64_t from = MAX(newer->start, older->start), size = MIN(end_of(newer), end_of(older)) - from;
	uint64_t offset = from - older->start + older->offset;
	const struct binary *binary = older->binary;

	for (size_t i = 0; binary && binary != newer->binary && i < binary->n_segments; i++)
		if (offset < binary->segments[i].offset + binary->segments[i].size &&
		    binary->segments[i].offset < offset + size)
			return true;
	return false;
}

bool memory_map_add(struct buffer *map, struct mapping mapping)
{
	size_t count = ARRAY_COUNT(struct mapping, map), first = first_above(map, mapping.start),
	       past = first;
	struct mapping parts[3];
	size_t n_parts = 0;
	bool replaces = false;

	if (!buffer_extend(map, 2 * sizeof(mapping)))
		return false;

	struct mapping *all = ARRAY_ITEMS(struct mapping, map);
	for (; past < count && all[past].start < end_of(&mapping); past++)
		replaces |= covers_code(&mapping, &all[past]);

	if (past > first && all[first].start < mapping.start) {
		parts[n_parts] = all[first];
		parts[n_parts++].size = mapping.start - all[first].start;
	}
	parts[n_parts++] = mapping;
	if (past > first && end_of(&all[past - 1]) > end_of(&mapping)) {
		const struct mapping *last = &all[past - 1];
		uint64_t cut = end_of(&mapping) - last->start;

		parts[n_parts++] = (struct mapping){last->start + cut, last->size - cut, last->offset + cut,
						    last->binary};
	}

	memmove(all + first + n_parts, all + past, (count - past) * sizeof(mapping));
	memcpy(all + first, parts, n_parts * sizeof(mapping));
	map->size = (count - (past - first) + n_parts) * sizeof(mapping);
	return replaces;
}
