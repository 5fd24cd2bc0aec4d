/* SPDX-License-Identifier: MIT */
/*
 * The processes of a group: a cgroup's, or several with their descendants. The broker cannot check so many
 * without blocking, so the worker does: it gives events to those that may be traced, and names the rest in a
 * gap.
 */
#pragma once

#include "collect.h"

struct members;

/* On failure too, the result must be freed. */
int members_new(const struct capture_order *order, struct collector *collector, struct gaps *gaps,
		struct members **ret, struct failure *failure);
struct members *members_free(struct members *members);

/* For the first opening of the events. */
struct thread_finder *members_finder(struct members *members);

/* Takes the result of that opening, and fails with the true cause where it knows that better. */
int members_start(struct members *members, int opened, struct failure *failure);

/* Looks for processes that have come or left. -ESTALE if only a new worker can put things right. */
int members_update(struct members *members);
uint64_t members_next_due(const struct members *members);

/* Call before a window closes, and before a snapshot, so that every reader learns who is missing. */
void members_report_left_out(struct members *members);

bool members_are_gone(const struct members *members);

/* After -ESTALE from an update or a report: the gap that it costs, and why. */
enum sinkd_gap_cause members_explain(const struct members *members, struct failure *failure);
