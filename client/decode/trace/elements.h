/* SPDX-License-Identifier: MIT */
/*
 * One CPU's trace, once its packets are parsed. Making elements needs no binary and no earlier chunk, so
 * it is the part of decoding that runs on every core.
 */
#pragma once

#include "array.h"

enum element_kind {
	ELEMENT_ATOMS,          /* nothing but its atoms */
	ELEMENT_ADDRESS,        /* of the next instruction */
	ELEMENT_SOURCE_ADDRESS, /* of the next branch that is taken; those before it are not */
	ELEMENT_CONTEXT,        /* the value is the thread's id or 0, and the detail an enum context_mode */
	ELEMENT_EXCEPTION,      /* the value is the address to return to, and the detail Arm's number */
	ELEMENT_TRACE_ON,       /* what ran before it was not traced */
	ELEMENT_SYNC,           /* the tracer has emptied its return stack */
	ELEMENT_TIMESTAMP,      /* the value is in ticks, and in nanoseconds once the clock has been set */
	ELEMENT_HANDOVER,       /* another thread may run from here; the clock gives it a time as its value */
	ELEMENT_DAMAGE,         /* trace is missing, and the detail is an enum sinkd_problem_kind */
};

enum context_mode {
	CONTEXT_USER,
	CONTEXT_KERNEL,
	CONTEXT_32_BIT,
};

#define ELEMENT_ATOMS_MAX 32U

/* An atom says whether one branch was taken. An element's atoms come before what its kind stands for. */
struct element {
	uint64_t value;
	uint32_t atoms; /* the oldest is bit 0 */
	uint8_t n_atoms;
	uint8_t kind;
	uint16_t detail;
};

static inline bool element_has_time(const struct element *element)
{
	return element->kind == ELEMENT_TIMESTAMP || element->kind == ELEMENT_HANDOVER;
}

struct element_writer {
	struct buffer *elements;
	uint32_t atoms; /* that wait for the next element */
	unsigned n_atoms;
};

static inline void elements_put(struct element_writer *writer, enum element_kind kind, uint64_t value,
				uint16_t detail)
{
	struct element *element = (struct element *)buffer_extend(writer->elements, sizeof(*element));

	if (element)
		*element = (struct element){value, writer->atoms, (uint8_t)writer->n_atoms, (uint8_t)kind,
					    detail};
	writer->atoms = 0;
	writer->n_atoms = 0;
}

/* The count is at least 1 and less than ELEMENT_ATOMS_MAX. */
static inline void elements_put_atoms(struct element_writer *writer, uint32_t atoms, unsigned count)
{
	if (writer->n_atoms + count > ELEMENT_ATOMS_MAX)
		elements_put(writer, ELEMENT_ATOMS, 0, 0);
	writer->atoms |= (atoms & ((1U << count) - 1)) << writer->n_atoms;
	writer->n_atoms += count;
}
