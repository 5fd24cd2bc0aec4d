/* SPDX-License-Identifier: MIT */
/* Joins successive snapshots of one session into one stream, in which nothing appears twice. */
#pragma once

#include "cpuset.h"
#include "frame.h"

struct merge {
	uint64_t size_max;   /* of the trace that one snapshot adds; 0 for no limit */
	bool owes_cut_short; /* set this before merge_end if the lease was cut short */
	bool has_cut_short;
	size_t n_snapshots;
	uint32_t generation;          /* of the newest chunk that was taken */
	uint64_t ring_ends[CPUS_MAX]; /* how far each CPU's ring was taken, in that generation */
	size_t trailing;              /* frames that were taken after that chunk */
	struct sinkd_wire_end totals;
};

/* Appends what a whole snapshot adds to the earlier ones. -EBADMSG, and nothing, if it is not whole. */
int merge_add(struct merge *merge, const struct buffer *snapshot, struct buffer *stream);

/* Appends END, after a cut-short gap if one is owed and no snapshot had it. */
void merge_end(struct merge *merge, enum sinkd_reason reason, const char *message, struct buffer *stream);
