/* SPDX-License-Identifier: MIT */
#include "chunk.h"

#include "formatter.h"

struct chunk *chunk_new(size_t size, size_t max_sources)
{
	_cleanup_(chunk_freep) struct chunk *chunk =
		calloc(1, sizeof(*chunk) + max_sources * sizeof(chunk->sources[0]));

	if (!chunk || !(chunk->trace = malloc(MAX(size, 1))))
		return NULL;
	chunk->size = size;
	return TAKE_PTR(chunk);
}

void chunk_add_source(struct chunk *chunk, const struct sinkd_tracer *tracer, uint32_t trace_id)
{
	struct chunk_source *source = &chunk->sources[chunk->n_sources++];

	source->tracer = *tracer;
	source->tracer.sink = NULL; /* the name is the reader's, and does not last */
	source->trace_id = trace_id % FORMATTER_IDS;
}

void chunk_free(struct chunk *chunk)
{
	if (!chunk)
		return;
	for (size_t i = 0; i < chunk->n_sources; i++)
		buffer_done(&chunk->sources[i].elements);
	free(chunk->trace);
	free(chunk);
}
