/* SPDX-License-Identifier: MIT */
/*
 * perf loses the end of the trace in two ways. The writer prevents both by adding bytes that hold no
 * instruction.
 *
 * It drops whatever its decoder still holds once a chunk's last bytes are taken in: the rest of a formatter
 * frame, or of an atom packet. So every chunk gets a tail.
 *
 * It reports a branch only when it sees what follows, and so never the last one on a CPU. So every CPU gets
 * an epilogue: a last chunk with just a fresh sync.
 */
#pragma once

#include "cpuset.h"
#include "format.h"

/* Chunk and tail together are a multiple of 8 bytes. */
size_t tail_size(const struct sinkd_chunk *chunk);
void tail_put(const struct sinkd_chunk *chunk, struct buffer *buffer);

struct epilogues {
	struct cpuset rings; /* the CPUs that have chunks */
	struct cpuset sources;
	uint64_t hw_ids[CPUS_MAX];
};

/* Takes note of any record of the file. */
void epilogues_learn(struct epilogues *epilogues, const struct perf_event_header *record);

/* Appends to records that will go at this place in the file, and to the index. */
void epilogues_put(const struct epilogues *epilogues, uint64_t place, struct buffer *records,
		   struct buffer *index);
