/* SPDX-License-Identifier: MIT */
/* The list of what could not be decoded. */
#pragma once

#include <sinkd/decode.h>

#include "array.h"

#define PROBLEM_KINDS (SINKD_PROBLEM_AMBIGUOUS_MAPPING + 1)

struct problems {
	struct sinkd_problem general[PROBLEM_KINDS]; /* a binary holds its own */
	struct buffer met;                           /* pointers to those with a count */
};

void problems_init(struct problems *problems);
void problems_done(struct problems *problems);

/* Counts one occurrence, and gives the problem back. */
struct sinkd_problem *problems_count(struct problems *problems, struct sinkd_problem *problem);
struct sinkd_problem *problems_count_kind(struct problems *problems, enum sinkd_problem_kind kind);
