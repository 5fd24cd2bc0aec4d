/* SPDX-License-Identifier: MIT */
#include "timing.h"

/* perf's clock and the converted counter agree far better than this, and unrelated clocks far worse. */
#define CLOCK_SLACK_NSEC 1000000U
#define TS_SOURCE_VIRTUAL_COUNTER 1

struct tick_range {
	uint64_t first;
	uint64_t last; /* 0 if the chunk has no timestamp */
};

static uint64_t convert(const struct time_conversion *conversion, uint64_t ticks)
{
	if (conversion->is_short)
		ticks = conversion->cycles + ((ticks - conversion->cycles) & conversion->mask);
	return conversion->zero +
	       (uint64_t)((unsigned __int128)ticks * conversion->multiplier >> (conversion->shift & 63));
}

static struct tick_range find_ticks(const struct chunk *chunk)
{
	struct tick_range ticks = {UINT64_MAX, 0};

	for (size_t i = 0; i < chunk->n_sources; i++) {
		ARRAY_FOREACH(const struct element, element, &chunk->sources[i].elements) {
			if (element->kind == ELEMENT_TIMESTAMP) {
				ticks.first = MIN(ticks.first, element->value);
				ticks.last = MAX(ticks.last, element->value);
			}
		}
	}
	return ticks;
}

/*
 * A tracer before Armv8.4 cannot say what its timestamps count, so they are tried against the chunk's times.
 */
static bool ticks_are_the_counter(const struct chunk *chunk, struct tick_range ticks)
{
	const struct time_conversion *conversion = &chunk->conversion;

	if (ticks.last == 0 || conversion->multiplier == 0 ||
	    convert(conversion, ticks.last) > add_saturating(chunk->end_nsec, CLOCK_SLACK_NSEC))
		return false;
	if (chunk->sources[0].tracer.ts_source == TS_SOURCE_VIRTUAL_COUNTER)
		return true;
	return chunk->start_nsec > 0 &&
	       add_saturating(convert(conversion, ticks.first), CLOCK_SLACK_NSEC) >= chunk->start_nsec;
}

/* The time that lies this part of the way through the chunk. */
static uint64_t spread(const struct chunk *chunk, uint64_t part, uint64_t whole)
{
	uint64_t start = chunk->start_nsec > 0 ? MIN(chunk->start_nsec, chunk->end_nsec) : chunk->end_nsec;

	return start + (uint64_t)((unsigned __int128)(chunk->end_nsec - start) * part / MAX(whole, 1));
}

static void spread_by_atoms(const struct chunk *chunk, struct buffer *elements)
{
	uint64_t total = 0, done = 0;

	ARRAY_FOREACH(const struct element, element, elements)
		total += element->n_atoms;
	ARRAY_FOREACH(struct element, element, elements) {
		done += element->n_atoms;
		if (element_has_time(element))
			element->value = spread(chunk, done, total);
	}
}

/* A tracer's timestamp follows what it dates. So a handover takes the time of the next one. */
static void use_timestamps(const struct chunk *chunk, struct buffer *elements, struct tick_range ticks)
{
	struct element *items = ARRAY_ITEMS(struct element, elements);
	uint64_t next = chunk->end_nsec;

	for (size_t i = ARRAY_COUNT(struct element, elements); i-- > 0;) {
		if (items[i].kind == ELEMENT_TIMESTAMP)
			next = MIN(next, chunk->timing == SINKD_TIMING_EXACT
						 ? convert(&chunk->conversion, items[i].value)
						 : spread(chunk, items[i].value - ticks.first,
							  ticks.last - ticks.first));
		if (element_has_time(&items[i]))
			items[i].value = next;
	}
}

void timing_apply(struct chunk *chunk)
{
	struct tick_range ticks = find_ticks(chunk);

	if (chunk->timing != SINKD_TIMING_NONE)
		chunk->timing =
			ticks_are_the_counter(chunk, ticks) ? SINKD_TIMING_EXACT : SINKD_TIMING_ESTIMATED;
	for (size_t i = 0; i < chunk->n_sources; i++) {
		if (chunk->timing == SINKD_TIMING_EXACT || ticks.last > ticks.first)
			use_timestamps(chunk, &chunk->sources[i].elements, ticks);
		else
			spread_by_atoms(chunk, &chunk->sources[i].elements);
	}
}
