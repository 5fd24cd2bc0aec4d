/* SPDX-License-Identifier: MIT */
/* Parses chunks on several threads, and hands them back in the order in which they came. */
#pragma once

#include "chunk.h"

struct pool;

/* NULL without memory. With fewer workers than were asked for, or none, pool_take does their work. */
struct pool *pool_new(unsigned n_workers);
void pool_free(struct pool *pool);

/* Whether another chunk would help to keep the workers busy. */
bool pool_wants_more(const struct pool *pool);
bool pool_is_empty(const struct pool *pool);

/* Takes the chunk. The pool must want more. */
void pool_give(struct pool *pool, struct chunk *chunk);

/* The oldest chunk, parsed, of a pool that is not empty. A lack of memory is left in its elements. */
struct chunk *pool_take(struct pool *pool);
