/* SPDX-License-Identifier: MIT */
/* A thread's newest steps, and its stack. */
#pragma once

#include "analysis.h"

struct step {
	enum sinkd_trace_event_type type;
	enum sinkd_trace_reason reason;
	uint64_t time_nsec;
	struct sinkd_location from;
	struct sinkd_location to;
	const struct sinkd_problem *problem;
};

/* Zeroed, it is empty. Its length must be set before the first event. */
struct history {
	size_t length;       /* how many steps it keeps */
	struct buffer steps; /* a ring */
	uint64_t n_steps;    /* ever */
	struct buffer calls; /* of struct sinkd_location: where each frame is, the outermost first */
	uint32_t depth;
	bool callers_unknown;
};

/* These two return 0 or -ENOMEM. */
int history_follow(struct history *history, const struct sinkd_trace_event *event);

/* The copy is empty, or an earlier copy of the same history. Only the steps that are new to it are copied. */
int history_update_copy(struct history *copy, const struct history *history);

/* One of the newest steps, by its number among all. */
const struct step *history_step(const struct history *history, uint64_t number);

void history_done(struct history *history);
