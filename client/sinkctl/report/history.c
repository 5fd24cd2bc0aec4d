/* SPDX-License-Identifier: MIT */
#include "history.h"

const struct step *history_step(const struct history *history, uint64_t number)
{
	return ARRAY_ITEMS(const struct step, &history->steps) + number % history->length;
}

static int put_step(struct history *history, uint64_t number, const struct step *step)
{
	struct step *slot = ARRAY_SLOT(struct step, &history->steps, number % history->length);

	if (!slot)
		return -ENOMEM;
	*slot = *step;
	history->n_steps = number + 1;
	return 0;
}

/* Interrupts and page faults are worth showing only if the thread did not simply go on after them. */
static bool is_superseded(const struct step *step, const struct sinkd_trace_event *next)
{
	return step->type == SINKD_TRACE_EXCEPTION && step->reason != SINKD_TRACE_SYSTEM_CALL &&
	       next->type & (SINKD_TRACE_BRANCH | SINKD_TRACE_EXCEPTION);
}

static int add_step(struct history *history, const struct sinkd_trace_event *event)
{
	uint64_t number = history->n_steps;

	if (number > 0 && is_superseded(history_step(history, number - 1), event))
		number--;
	return put_step(history, number,
			&(struct step){event->type, event->reason, event->time_nsec, event->from, event->to,
				       event->problem});
}

static void move_top_frame(struct history *history, struct sinkd_location location)
{
	if (history->depth > 0 && location.function && location.function->kind != SINKD_FUNCTION_STUBS)
		ARRAY_ITEMS(struct sinkd_location, &history->calls)[history->depth - 1] = location;
}

static int enter_frame(struct history *history, const struct sinkd_trace_event *event)
{
	if (!ARRAY_SLOT(struct sinkd_location, &history->calls, event->depth - 1))
		return -ENOMEM;
	history->depth = event->depth;
	history->callers_unknown = event->callers_unknown;
	move_top_frame(history, event->to);
	return 0;
}

/*
 * A branch is reported before the frames change, so its target belongs to the top frame only if it stays
 * there.
 */
static void follow_branch(struct history *history, const struct sinkd_trace_event *event)
{
	bool stays = event->reason == SINKD_TRACE_JUMP && event->to.function == event->from.function;

	move_top_frame(history, stays ? event->to : event->from);
}

int history_follow(struct history *history, const struct sinkd_trace_event *event)
{
	int r = 0;

	if (event->type == SINKD_TRACE_ENTER)
		r = enter_frame(history, event);
	else if (event->type == SINKD_TRACE_LEAVE && event->reason != SINKD_TRACE_LOST)
		history->depth = MIN(history->depth, event->depth - 1);
	else if (event->type == SINKD_TRACE_BRANCH)
		follow_branch(history, event);
	else if (event->type == SINKD_TRACE_EXCEPTION)
		move_top_frame(history, event->from);

	bool is_step = event->type != SINKD_TRACE_LEAVE &&
		       (event->type != SINKD_TRACE_ENTER || event->reason == SINKD_TRACE_SIGNAL);
	return r == 0 && is_step ? add_step(history, event) : r;
}

int history_update_copy(struct history *copy, const struct history *history)
{
	/* The copy's last step may have been superseded since. */
	uint64_t stale = copy->n_steps - MIN(copy->n_steps, 1);
	uint64_t oldest = history->n_steps - MIN(history->n_steps, history->length);
	int r = 0;

	copy->length = history->length;
	for (uint64_t number = MAX(stale, oldest); r == 0 && number < history->n_steps; number++)
		r = put_step(copy, number, history_step(history, number));

	copy->calls.size = 0;
	buffer_append(&copy->calls, history->calls.data, history->depth * sizeof(struct sinkd_location));
	copy->depth = history->depth;
	copy->callers_unknown = history->callers_unknown;
	return r ?: copy->calls.error;
}

void history_done(struct history *history)
{
	buffer_done(&history->steps);
	buffer_done(&history->calls);
}
