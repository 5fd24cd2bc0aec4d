/* SPDX-License-Identifier: MIT */
/* The end of a thread's trace: its last branches, and its stack. */
#include <inttypes.h>

#include "json.h"
#include "reports.h"

struct step {
	enum sinkd_trace_event_type type;
	enum sinkd_trace_reason reason;
	uint64_t time_nsec;
	struct sinkd_location from;
	struct sinkd_location to;
	const struct sinkd_problem *problem;
};

struct history {
	struct buffer steps; /* a ring */
	uint64_t n_steps;    /* ever */
	struct buffer calls; /* of struct sinkd_location: where each frame is, the outermost first */
	uint32_t depth;
	bool callers_unknown;
};

struct histories {
	struct buffer by_thread;
	size_t length;
	int error; /* 0 or -ENOMEM */
};

static struct step *step_at(const struct histories *all, const struct history *history, uint64_t number)
{
	return ARRAY_ITEMS(struct step, &history->steps) + number % all->length;
}

/* Interrupts and page faults are worth showing only if the thread did not simply go on after them. */
static bool is_superseded(const struct step *step, const struct sinkd_trace_event *next)
{
	return step->type == SINKD_TRACE_EXCEPTION && step->reason != SINKD_TRACE_SYSTEM_CALL &&
	       next->type & (SINKD_TRACE_BRANCH | SINKD_TRACE_EXCEPTION);
}

static void add_step(struct histories *all, struct history *history, const struct sinkd_trace_event *event)
{
	if (history->n_steps > 0 && is_superseded(step_at(all, history, history->n_steps - 1), event))
		history->n_steps--;

	struct step *step = ARRAY_SLOT(struct step, &history->steps, history->n_steps % all->length);
	if (!step) {
		all->error = -ENOMEM;
		return;
	}
	*step = (struct step){event->type, event->reason, event->time_nsec,
			      event->from, event->to,     event->problem};
	history->n_steps++;
}

static void move_top_frame(struct history *history, struct sinkd_location location)
{
	if (history->depth > 0 && location.function && location.function->kind != SINKD_FUNCTION_STUBS)
		ARRAY_ITEMS(struct sinkd_location, &history->calls)[history->depth - 1] = location;
}

static void enter_frame(struct histories *all, struct history *history, const struct sinkd_trace_event *event)
{
	if (!ARRAY_SLOT(struct sinkd_location, &history->calls, event->depth - 1)) {
		all->error = -ENOMEM;
		return;
	}
	history->depth = event->depth;
	history->callers_unknown = event->callers_unknown;
	move_top_frame(history, event->to);
}

/* A branch is reported before the frames change, so its target belongs to the top frame only if it stays
 * there. */
static void follow_branch(struct history *history, const struct sinkd_trace_event *event)
{
	bool stays = event->reason == SINKD_TRACE_JUMP && event->to.function == event->from.function;

	move_top_frame(history, stays ? event->to : event->from);
}

static void on_event(const struct sinkd_trace_event *event, void *userdata)
{
	struct histories *all = userdata;
	struct history *history = ARRAY_SLOT(struct history, &all->by_thread, event->thread->index);

	if (!history)
		return;
	if (event->type == SINKD_TRACE_ENTER)
		enter_frame(all, history, event);
	else if (event->type == SINKD_TRACE_LEAVE && event->reason != SINKD_TRACE_LOST)
		history->depth = MIN(history->depth, event->depth - 1);
	else if (event->type == SINKD_TRACE_BRANCH)
		follow_branch(history, event);
	else if (event->type == SINKD_TRACE_EXCEPTION)
		move_top_frame(history, event->from);

	if (event->type != SINKD_TRACE_LEAVE &&
	    (event->type != SINKD_TRACE_ENTER || event->reason == SINKD_TRACE_SIGNAL))
		add_step(all, history, event);
}

static const char *name_of_step(const struct step *step)
{
	return step->type == SINKD_TRACE_GAP ? "gap" : sinkd_trace_reason_name(step->reason);
}

static const struct sinkd_line *line_at(struct sinkd_location location)
{
	return sinkd_binary_find_line(location.function->binary, location.binary_address);
}

static void print_location(struct sinkd_location location)
{
	const struct sinkd_function *function = location.function;
	const struct sinkd_line *line = line_at(location);

	if (function->kind == SINKD_FUNCTION_UNDECODABLE)
		(void)printf("0x%" PRIx64 " %s", location.address, function->name);
	else if (function->kind == SINKD_FUNCTION_UNNAMED)
		(void)printf("%s+0x%" PRIx64, file_name_of(function->binary->path), location.binary_address);
	else if (location.binary_address > function->address)
		(void)printf("%s+0x%" PRIx64, function->name, location.binary_address - function->address);
	else
		(void)fputs(function->name, stdout);
	if (line)
		(void)printf(" (%s:%" PRIu32 ")", file_name_of(line->file), line->number);
}

static void print_step(const struct analysis *analysis, const struct step *step, uint64_t end_nsec)
{
	if (analysis->status->timing != SINKD_TIMING_NONE)
		(void)printf("%12.3f us", 0.0 - (double)(end_nsec - step->time_nsec) / 1000);
	(void)printf("  %-11s ", name_of_step(step));
	if (step->from.function)
		print_location(step->from);
	if (step->to.function) {
		(void)fputs(step->from.function ? " -> " : "-> ", stdout);
		print_location(step->to);
	}
	if (step->problem)
		(void)printf(": %s", step->problem->message);
	(void)putchar('\n');
}

static json_t *json_from_location(struct sinkd_location location)
{
	if (!location.function)
		return json_null();

	const struct sinkd_binary *binary = location.function->binary;
	const struct sinkd_line *line = line_at(location);
	return JSON_OBJECT_OF(
		{"address", location.address > 0 || !binary ? json_address(location.address) : json_null()},
		{"function", json_string(location.function->name)},
		{"binary", json_if_said(binary ? binary->path : "")},
		{"file", json_if_said(line ? line->file : "")},
		{"line", json_if_known(line ? line->number : 0)});
}

static json_t *json_from_step(const struct step *step)
{
	return JSON_OBJECT_OF(
		{"kind", json_string(name_of_step(step))}, {"time_nsec", json_count(step->time_nsec)},
		{"from", json_from_location(step->from)}, {"to", json_from_location(step->to)},
		{"problem", json_if_said(step->problem ? sinkd_problem_kind_name(step->problem->kind) : "")});
}

static int print_history(const struct analysis *analysis, const struct histories *all,
			 const struct sinkd_thread *thread, struct sinkd_error *error)
{
	const struct history *history = ARRAY_ITEMS(struct history, &all->by_thread) + thread->index;
	const struct sinkd_location *calls = ARRAY_ITEMS(struct sinkd_location, &history->calls);
	uint64_t count = MIN(history->n_steps, all->length), first = history->n_steps - count;

	if (analysis->options->json)
		return json_print_report(
			analysis,
			JSON_OBJECT_OF(
				{"thread", json_count(thread->tid)},
				{"last",
				 JSON_ARRAY_OF(i, count, json_from_step(step_at(all, history, first + i)))},
				{"stack", JSON_ARRAY_OF(i, history->depth,
							json_from_location(calls[history->depth - 1 - i]))},
				{"callers_unknown", json_boolean(history->callers_unknown)}),
			error);

	(void)printf("The last steps of thread %" PRIu32 " of process %" PRIu32 " (%s), the oldest first:\n",
		     thread->tid, thread->pid, thread->name);
	for (uint64_t i = 0; i < count; i++)
		print_step(analysis, step_at(all, history, first + i), thread->last_nsec);
	(void)puts("\nIts stack at the end, the innermost frame first:");
	for (uint32_t i = history->depth; i-- > 0;) {
		(void)fputs("  ", stdout);
		print_location(calls[i]);
		(void)putchar('\n');
	}
	if (history->callers_unknown)
		(void)puts("  [unknown]: the calls before these are not in the trace");
	return 0;
}

static const struct sinkd_thread *find_last_thread(const struct sinkd_decode_status *status)
{
	const struct sinkd_thread *last = status->threads[0];

	for (size_t i = 1; i < status->n_threads; i++)
		if (status->threads[i]->last_nsec >= last->last_nsec)
			last = status->threads[i];
	return last;
}

static void histories_done(struct histories *all)
{
	ARRAY_FOREACH(struct history, history, &all->by_thread) {
		buffer_done(&history->steps);
		buffer_done(&history->calls);
	}
	buffer_done(&all->by_thread);
}

int report_last(struct analysis *analysis, struct sinkd_error *error)
{
	_cleanup_(histories_done) struct histories all = {.length = analysis->options->last};

	int r = analysis_run(analysis, ~(unsigned)SINKD_TRACE_RANGE, on_event, &all, error);
	if (r < 0)
		return r;
	if (all.error < 0 || all.by_thread.error < 0)
		return error_set_oom(error);
	return print_history(analysis, &all, analysis->thread ?: find_last_thread(analysis->status), error);
}
