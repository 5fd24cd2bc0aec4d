/* SPDX-License-Identifier: MIT */
/* How often each run of instructions ran and each branch was taken: the basis of coverage and of compilers'
 * profiles. */
#pragma once

#include "analysis.h"

/* As an edge's origin: another binary. */
#define EDGE_FROM_OUTSIDE UINT64_MAX

enum edge_kind {
	EDGE_RUN, /* from one taken branch's target up to the next such branch, both included */
	EDGE_BRANCH,
};

struct edge {
	const struct sinkd_binary *binary;
	uint64_t from;
	uint64_t to;
	uint64_t count;
	enum edge_kind kind;
};

/* Runs the analysis. The edges are those of the binaries that it covers, by binary, kind and address. */
int edges_collect(struct analysis *analysis, struct buffer *ret, struct sinkd_error *error);

/* The end of the edges that have the first one's binary. */
const struct edge *edges_end_of_binary(const struct buffer *edges, const struct edge *first);
