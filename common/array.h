/* SPDX-License-Identifier: MIT */
/* A struct buffer that is used as a growable array of one type, or as a queue of it. */
#pragma once

#include "buffer.h"

#define ARRAY_ITEMS(type, buffer) ((type *)(buffer)->data)
#define ARRAY_COUNT(type, buffer) ((buffer)->size / sizeof(type))
#define ARRAY_FOREACH(type, item, buffer)            \
	for (type *item = ARRAY_ITEMS(type, buffer); \
	     (item) && (item) < ARRAY_ITEMS(type, buffer) + ARRAY_COUNT(type, buffer); (item)++)

static inline void array_append_pointer(struct buffer *buffer, const void *pointer)
{
	buffer_append(buffer, &pointer, sizeof(pointer));
}

static inline void array_sort(struct buffer *buffer, size_t item_size,
			      int (*compare)(const void *, const void *))
{
	if (buffer->size > 0)
		qsort(buffer->data, buffer->size / item_size, item_size, compare);
}

/* For comparison functions. */
static inline int order_of(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

struct queue {
	struct buffer items;
	size_t taken; /* the bytes at the front that have left the queue */
};

static inline size_t queue_size(const struct queue *queue)
{
	return queue->items.size - queue->taken;
}

#define QUEUE_ITEMS(type, queue) \
	(queue_size(queue) > 0 ? (type *)((queue)->items.data + (queue)->taken) : NULL)
#define QUEUE_COUNT(type, queue) (queue_size(queue) / sizeof(type))

/* Takes bytes off the front. The rest may move. */
static inline void queue_drop(struct queue *queue, size_t size)
{
	queue->taken += size;
	if (queue->taken < queue_size(queue))
		return;
	memmove(queue->items.data, queue->items.data + queue->taken, queue_size(queue));
	queue->items.size -= queue->taken;
	queue->taken = 0;
}
