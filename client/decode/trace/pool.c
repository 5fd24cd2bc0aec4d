/* SPDX-License-Identifier: MIT */
#include "pool.h"

#include <pthread.h>
#include <signal.h>

#include "formatter.h"
#include "packets.h"
#include "timing.h"

#define SLOTS 256U
#define BYTES_PER_THREAD (2 * MIB)

struct slot {
	struct chunk *chunk;
	bool parsed;
};

struct worker {
	struct pool *pool;
	struct packet_parser *parser;
	pthread_t thread;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t given;
	pthread_cond_t parsed;
	bool stopping;

	/* A ring. The chunks from n_taken to n_started are parsed or being parsed, and the rest wait. */
	struct slot slots[SLOTS];
	size_t n_taken;
	size_t n_started;
	size_t n_given;
	uint64_t bytes;

	struct packet_parser *own_parser;
	unsigned n_workers;
	struct worker workers[];
};

static void parse_formatted(struct packet_parser *parser, struct chunk *chunk)
{
	struct buffer traces[FORMATTER_IDS] = {0};
	struct buffer *wanted[FORMATTER_IDS] = {0};

	for (size_t i = 0; i < chunk->n_sources; i++)
		wanted[chunk->sources[i].trace_id] = &traces[chunk->sources[i].trace_id];
	wanted[0] = NULL; /* the ID of padding */
	formatter_split(chunk->trace, chunk->size, wanted);

	for (size_t i = 0; i < chunk->n_sources; i++) {
		struct chunk_source *source = &chunk->sources[i];
		struct buffer *trace = &traces[source->trace_id];

		source->elements.error = trace->error;
		if (trace->size > 0)
			packet_parser_run(parser, &source->tracer, trace->data, trace->size,
					  &source->elements);
		buffer_done(trace);
	}
}

static bool has_instructions(const struct buffer *elements)
{
	ARRAY_FOREACH(const struct element, element, elements)
		if (element->n_atoms > 0 || element->kind == ELEMENT_EXCEPTION ||
		    element->kind == ELEMENT_SOURCE_ADDRESS || element->kind == ELEMENT_DAMAGE)
			return true;
	return false;
}

static void parse(struct packet_parser *parser, struct chunk *chunk)
{
	if (!chunk->raw)
		parse_formatted(parser, chunk);
	else if (chunk->n_sources > 0)
		packet_parser_run(parser, &chunk->sources[0].tracer, chunk->trace, chunk->size,
				  &chunk->sources[0].elements);
	free(TAKE_PTR(chunk->trace));
	for (size_t i = 0; i < chunk->n_sources; i++)
		chunk->sources[i].has_instructions = has_instructions(&chunk->sources[i].elements);
	timing_apply(chunk);
}

/* Called with the lock held, which it drops for the work. */
static void parse_next(struct pool *pool, struct packet_parser *parser)
{
	struct slot *slot = &pool->slots[pool->n_started++ % SLOTS];

	(void)pthread_mutex_unlock(&pool->lock);
	parse(parser, slot->chunk);
	(void)pthread_mutex_lock(&pool->lock);
	slot->parsed = true;
	(void)pthread_cond_signal(&pool->parsed);
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;
	struct pool *pool = worker->pool;

	(void)pthread_mutex_lock(&pool->lock);
	while (!pool->stopping) {
		if (pool->n_started < pool->n_given)
			parse_next(pool, worker->parser);
		else
			(void)pthread_cond_wait(&pool->given, &pool->lock);
	}
	(void)pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static void start_workers(struct pool *pool, unsigned count)
{
	sigset_t all, before;

	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &before);
	for (; pool->n_workers < count; pool->n_workers++) {
		struct worker *worker = &pool->workers[pool->n_workers];

		*worker = (struct worker){.pool = pool, .parser = packet_parser_new()};
		if (!worker->parser || pthread_create(&worker->thread, NULL, run_worker, worker) != 0) {
			packet_parser_free(worker->parser);
			break;
		}
	}
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct pool *pool_new(unsigned n_workers)
{
	_cleanup_free_ struct pool *pool = calloc(1, sizeof(*pool) + n_workers * sizeof(pool->workers[0]));

	if (!pool || !(pool->own_parser = packet_parser_new()))
		return NULL;
	(void)pthread_mutex_init(&pool->lock, NULL);
	(void)pthread_cond_init(&pool->given, NULL);
	(void)pthread_cond_init(&pool->parsed, NULL);
	start_workers(pool, n_workers);
	return TAKE_PTR(pool);
}

void pool_free(struct pool *pool)
{
	if (!pool)
		return;
	(void)pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	(void)pthread_cond_broadcast(&pool->given);
	(void)pthread_mutex_unlock(&pool->lock);

	for (unsigned i = 0; i < pool->n_workers; i++) {
		(void)pthread_join(pool->workers[i].thread, NULL);
		packet_parser_free(pool->workers[i].parser);
	}
	for (size_t i = pool->n_taken; i < pool->n_given; i++)
		chunk_free(pool->slots[i % SLOTS].chunk);
	packet_parser_free(pool->own_parser);
	(void)pthread_cond_destroy(&pool->parsed);
	(void)pthread_cond_destroy(&pool->given);
	(void)pthread_mutex_destroy(&pool->lock);
	free(pool);
}

bool pool_wants_more(const struct pool *pool)
{
	size_t count = pool->n_given - pool->n_taken;
	size_t n_threads = pool->n_workers + 1;

	return count < SLOTS && (count < 2 * n_threads - 1 || pool->bytes < n_threads * BYTES_PER_THREAD);
}

bool pool_is_empty(const struct pool *pool)
{
	return pool->n_given == pool->n_taken;
}

void pool_give(struct pool *pool, struct chunk *chunk)
{
	(void)pthread_mutex_lock(&pool->lock);
	pool->slots[pool->n_given++ % SLOTS] = (struct slot){.chunk = chunk};
	pool->bytes += chunk->size;
	(void)pthread_cond_signal(&pool->given);
	(void)pthread_mutex_unlock(&pool->lock);
}

struct chunk *pool_take(struct pool *pool)
{
	const struct slot *oldest = &pool->slots[pool->n_taken % SLOTS];

	(void)pthread_mutex_lock(&pool->lock);
	while (!oldest->parsed) {
		if (pool->n_started < pool->n_given)
			parse_next(pool, pool->own_parser);
		else
			(void)pthread_cond_wait(&pool->parsed, &pool->lock);
	}
	pool->n_taken++;
	pool->bytes -= oldest->chunk->size;
	(void)pthread_mutex_unlock(&pool->lock);
	return oldest->chunk;
}
