/* SPDX-License-Identifier: MIT */
/*
 * Some tracers report branches that the CPU has only guessed, and later commit or cancel them. This holds
 * such elements back until they are certain. Only atoms, exceptions and source addresses are counted.
 */
#pragma once

#include "elements.h"

struct speculation {
	struct element_writer writer;
	uint32_t max_depth; /* 0 for a tracer that never speculates; older elements are committed by
			       themselves */
	uint32_t depth;     /* of counted elements that are held */
	uint32_t unseen;    /* uncertain elements from before the trace began */
	struct queue held;
};

void speculation_hold(struct speculation *speculation, struct element element);

static inline void speculation_put(struct speculation *speculation, enum element_kind kind, uint64_t value,
				   uint16_t detail)
{
	if (speculation->max_depth == 0)
		elements_put(&speculation->writer, kind, value, detail);
	else
		speculation_hold(speculation,
				 (struct element){.value = value, .kind = (uint8_t)kind, .detail = detail});
}

static inline void speculation_put_atoms(struct speculation *speculation, uint32_t atoms, unsigned count)
{
	if (speculation->max_depth == 0 && count > 0) {
		elements_put_atoms(&speculation->writer, atoms, count);
		return;
	}
	for (unsigned i = 0; i < count; i++)
		speculation_hold(speculation, (struct element){.atoms = atoms >> i & 1, .n_atoms = 1});
}

/* Each is false if the trace names more elements than there are. */
bool speculation_commit(struct speculation *speculation, uint32_t count);
bool speculation_cancel(struct speculation *speculation, uint32_t count);
bool speculation_flip_last_atom(struct speculation *speculation);

void speculation_discard(struct speculation *speculation);
