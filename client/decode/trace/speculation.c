/* SPDX-License-Identifier: MIT */
#include "speculation.h"

/* Far more than a CPU can have in flight. It bounds the searches below. */
#define HELD_MAX 4096U

static bool is_counted(const struct element *element)
{
	return element->kind == ELEMENT_ATOMS || element->kind == ELEMENT_EXCEPTION ||
	       element->kind == ELEMENT_SOURCE_ADDRESS;
}

/* Passes on this many counted elements, and all others up to the next counted one. */
static void release(struct speculation *speculation, uint32_t count)
{
	const struct element *oldest;

	while ((oldest = QUEUE_ITEMS(struct element, &speculation->held))) {
		if (is_counted(oldest)) {
			if (count-- == 0)
				return;
			speculation->depth--;
		}
		if (oldest->kind == ELEMENT_ATOMS)
			elements_put_atoms(&speculation->writer, oldest->atoms, 1);
		else
			elements_put(&speculation->writer, oldest->kind, oldest->value, oldest->detail);
		queue_drop(&speculation->held, sizeof(*oldest));
	}
}

void speculation_hold(struct speculation *speculation, struct element element)
{
	buffer_append(&speculation->held.items, &element, sizeof(element));
	if (speculation->held.items.error < 0) {
		speculation->writer.elements->error = -ENOMEM;
		return;
	}
	speculation->depth += is_counted(&element);
	(void)speculation_commit(
		speculation, (uint64_t)speculation->depth + speculation->unseen > speculation->max_depth ||
				     QUEUE_COUNT(struct element, &speculation->held) > HELD_MAX);
}

bool speculation_commit(struct speculation *speculation, uint32_t count)
{
	uint32_t unseen = MIN(count, speculation->unseen);

	speculation->unseen -= unseen;
	if (count - unseen > speculation->depth)
		return false;
	release(speculation, count - unseen);
	return true;
}

static void remove_held(struct speculation *speculation, size_t index)
{
	struct element *held = QUEUE_ITEMS(struct element, &speculation->held);
	size_t after = QUEUE_COUNT(struct element, &speculation->held) - index - 1;

	if (!held)
		return;
	memmove(held + index, held + index + 1, after * sizeof(*held));
	speculation->held.items.size -= sizeof(*held);
}

bool speculation_cancel(struct speculation *speculation, uint32_t count)
{
	const struct element *held = QUEUE_ITEMS(struct element, &speculation->held);

	for (size_t i = QUEUE_COUNT(struct element, &speculation->held); held && count > 0 && i-- > 0;) {
		if (is_counted(&held[i])) {
			count--;
			speculation->depth--;
		}
		if (held[i].kind != ELEMENT_TIMESTAMP)
			remove_held(speculation, i);
	}
	if (count > speculation->unseen)
		return false;
	speculation->unseen -= count;
	return true;
}

bool speculation_flip_last_atom(struct speculation *speculation)
{
	struct element *held = QUEUE_ITEMS(struct element, &speculation->held);

	for (size_t i = QUEUE_COUNT(struct element, &speculation->held); held && i-- > 0;) {
		if (held[i].kind == ELEMENT_ATOMS) {
			held[i].atoms ^= 1;
			return true;
		}
		if (held[i].kind == ELEMENT_ADDRESS) /* it was the target of the wrong guess */
			remove_held(speculation, i);
	}
	return speculation->unseen > 0;
}

void speculation_discard(struct speculation *speculation)
{
	speculation->held.items.size = 0;
	speculation->held.taken = 0;
	speculation->depth = 0;
	speculation->unseen = 0;
}
