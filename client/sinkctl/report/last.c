/* SPDX-License-Identifier: MIT */
/* The end of a thread's trace, or what led up to a trigger: the last branches, and the stack. */
#include <inttypes.h>

#include "json.h"
#include "reports.h"
#include "trigger.h"

struct histories {
	const struct analysis *analysis;
	struct buffer by_thread;
	struct hits hits;
	int error; /* 0 or -ENOMEM */
};

/* What is shown. */
struct excerpt {
	const struct sinkd_thread *thread;
	const struct history *history;
	enum history_end end;
};

static void on_event(const struct sinkd_trace_event *event, void *userdata)
{
	struct histories *all = userdata;
	struct history *history = ARRAY_SLOT(struct history, &all->by_thread, event->thread->index);

	if (!history)
		return;
	history->length = all->analysis->options->last;
	all->error = all->error
			     ?: history_follow(history, event)
					?: hits_follow(&all->hits, all->analysis->status->trigger, history, event);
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

static int print_json(const struct analysis *analysis, struct excerpt excerpt, struct sinkd_error *error)
{
	static const char *const ends[] = {[ENDS_WITH_TRACE] = "end",
					   [ENDS_AT_TRIGGER] = "trigger",
					   [ENDS_AT_NEAREST_HIT] = "nearest-hit"};
	const struct history *history = excerpt.history;
	const struct sinkd_location *calls = ARRAY_ITEMS(struct sinkd_location, &history->calls);
	uint64_t count = MIN(history->n_steps, history->length), first = history->n_steps - count;

	return json_print_report(
		analysis,
		JSON_OBJECT_OF(
			{"thread", json_count(excerpt.thread->tid)},
			{"ends_at", json_string(ends[excerpt.end])},
			{"last", JSON_ARRAY_OF(i, count, json_from_step(history_step(history, first + i)))},
			{"stack",
			 JSON_ARRAY_OF(i, history->depth, json_from_location(calls[history->depth - 1 - i]))},
			{"callers_unknown", json_boolean(history->callers_unknown)}),
		error);
}

static void print_text(const struct analysis *analysis, struct excerpt excerpt)
{
	const struct sinkd_thread *thread = excerpt.thread;
	const struct history *history = excerpt.history;
	const struct sinkd_location *calls = ARRAY_ITEMS(struct sinkd_location, &history->calls);
	uint64_t first = history->n_steps - MIN(history->n_steps, history->length);
	bool is_cut = excerpt.end != ENDS_WITH_TRACE && history->n_steps > 0;
	uint64_t end_nsec =
		is_cut ? history_step(history, history->n_steps - 1)->time_nsec : thread->last_nsec;

	trigger_print(analysis->status->trigger);
	(void)printf("The last steps of thread %" PRIu32 " of process %" PRIu32
		     " (%s)%s, the oldest first:\n",
		     thread->tid, thread->pid, thread->name, is_cut ? " before the trigger" : "");
	for (uint64_t number = first; number < history->n_steps; number++)
		print_step(analysis, history_step(history, number), end_nsec);
	(void)printf("\nIts stack at the %s, the innermost frame first:\n", is_cut ? "trigger" : "end");
	for (uint32_t i = history->depth; i-- > 0;) {
		(void)fputs("  ", stdout);
		print_location(calls[i]);
		(void)putchar('\n');
	}
	if (history->callers_unknown)
		(void)puts("  [unknown]: the calls before these are not in the trace");
}

/* The trigger's thread, or else the one that ran last. */
static const struct sinkd_thread *find_thread(const struct sinkd_decode_status *status)
{
	const struct sinkd_thread *best = status->threads[0];

	for (size_t i = 1; i < status->n_threads; i++) {
		const struct sinkd_thread *thread = status->threads[i];
		int order =
			trigger_fired_in(status->trigger, thread) - trigger_fired_in(status->trigger, best);

		if (order > 0 || (order == 0 && thread->last_nsec >= best->last_nsec))
			best = thread;
	}
	return best;
}

static struct excerpt choose_excerpt(const struct analysis *analysis, const struct histories *all)
{
	const struct sinkd_decode_status *status = analysis->status;
	struct excerpt excerpt = {.thread = all->hits.thread ?: analysis->thread ?: find_thread(status)};

	excerpt.history = ARRAY_ITEMS(const struct history, &all->by_thread) + excerpt.thread->index;
	if (all->hits.thread)
		excerpt.end = hits_choose(&all->hits, status, &excerpt.history);
	else if (trigger_fired_in(status->trigger, excerpt.thread) &&
		 status->trigger->kind == SINKD_TRIGGER_CRASH)
		excerpt.end = ENDS_AT_TRIGGER;
	return excerpt;
}

static void warn_of_excerpt(const struct analysis *analysis, struct excerpt excerpt)
{
	const struct sinkd_trigger *trigger = analysis->status->trigger;
	bool is_other_thread = analysis->thread && !trigger_fired_in(trigger, analysis->thread);

	(void)fflush(stdout); /* so that the warning comes last on a terminal */
	if (excerpt.end == ENDS_AT_NEAREST_HIT)
		say("warning: the trace's times do not say which call fired the trigger; this is the nearest");
	else if (trigger && excerpt.end == ENDS_WITH_TRACE && !is_other_thread)
		say("warning: the moment of the trigger is not in the trace; this is the end of thread %" PRIu32,
		    excerpt.thread->tid);
}

static void histories_done(struct histories *all)
{
	ARRAY_FOREACH(struct history, history, &all->by_thread)
		history_done(history);
	buffer_done(&all->by_thread);
	hits_done(&all->hits);
}

int report_last(struct analysis *analysis, struct sinkd_error *error)
{
	_cleanup_(histories_done) struct histories all = {.analysis = analysis};

	int r = analysis_run(analysis, ~(unsigned)SINKD_TRACE_RANGE, on_event, &all, error);
	if (r < 0)
		return r;
	if (all.error < 0 || all.by_thread.error < 0)
		return error_set_oom(error);

	struct excerpt excerpt = choose_excerpt(analysis, &all);
	if (analysis->options->json)
		r = print_json(analysis, excerpt, error);
	else
		print_text(analysis, excerpt);
	warn_of_excerpt(analysis, excerpt);
	return r;
}
