/* SPDX-License-Identifier: MIT */
#include "fingerprint.h"

/* The driver overwrites this much at the start of a truncated chunk. */
#define BARRIER_BYTES 16U

static void span_copy(const struct span *span, size_t offset, size_t size, uint8_t *to)
{
	size_t first = offset < span->size[0] ? MIN(size, span->size[0] - offset) : 0;

	if (first > 0)
		memcpy(to, span->data[0] + offset, first);
	if (size > first)
		memcpy(to + first, span->data[1] + (offset + first - span->size[0]), size - first);
}

struct fingerprint fingerprint_take(const struct span *chunk, bool truncated)
{
	struct fingerprint print = {.size = chunk->size[0] + chunk->size[1], .truncated = truncated};
	size_t n = MIN(print.size, FINGERPRINT_BYTES);

	span_copy(chunk, 0, n, print.head);
	span_copy(chunk, print.size - n, n, print.tail + FINGERPRINT_BYTES - n);
	return print;
}

bool fingerprints_match(const struct fingerprint *a, const struct fingerprint *b)
{
	if (!a->truncated && !b->truncated)
		return a->size == b->size && memcmp(a->head, b->head, sizeof(a->head)) == 0 &&
		       memcmp(a->tail, b->tail, sizeof(a->tail)) == 0;

	/* Each copy kept as much of the end as its ring had room for. */
	return MIN(a->size, b->size) >= FINGERPRINT_BYTES + BARRIER_BYTES &&
	       memcmp(a->tail, b->tail, sizeof(a->tail)) == 0;
}
