/* SPDX-License-Identifier: MIT */
/*
 * Keeps the breakpoints of one `call` or `slow` trigger on the right threads. A breakpoint needs an address,
 * and each process has the function at its own, so this follows the target's mappings, forks, execs and
 * exits.
 */
#pragma once

#include "breakpoints.h"
#include "calls.h"
#include "tracker.h"

struct watches {
	const struct spec_trigger *trigger;
	const struct capture_order *order;
	const struct events *events;
	const struct tracker *tracker;
	void *threads; /* of struct watch, for tsearch */
	struct breakpoints_list breakpoints;
	bool enabled;
	uint64_t n_stops;
	struct failure failure; /* the last time that a thread had to go without */
};

void watches_done(struct watches *watches);

/* Takes any record but a hit. */
void watches_follow(struct watches *watches, const struct record *record, const uint8_t *bytes);

/* Whether a breakpoint's hit fires the trigger. If it ends a call, it also gives that call's duration. */
bool watches_judge(struct watches *watches, const struct hit *hit, uint64_t *ret_nsec);

/* Turns the breakpoints on or off, and moves those that await returns. */
void watches_apply(struct watches *watches, bool enabled);
