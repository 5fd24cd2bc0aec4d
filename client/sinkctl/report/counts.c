/* SPDX-License-Identifier: MIT */
/* The list of functions, and the call tree. */
#include <inttypes.h>

#include "json.h"
#include "reports.h"
#include "trigger.h"
#include "units.h"

#define THREADS_LISTED_MAX 20U

struct columns {
	const struct analysis *analysis;
	int count_width;
};

static double percent_of(const struct analysis *analysis, uint64_t instructions)
{
	return 100.0 * (double)instructions / (double)MAX(analysis->profile->root->total_instructions, 1);
}

static bool is_shown(const struct analysis *analysis, uint64_t total_instructions)
{
	return percent_of(analysis, total_instructions) >= analysis->options->percent_limit;
}

static void print_heading(const struct analysis *analysis)
{
	const struct sinkd_decode_status *status = analysis->status;
	size_t listed = 0;

	trigger_print(status->trigger);
	(void)printf("%" PRIu64 " instructions in %s of trace: %s\n",
		     analysis->profile->root->total_instructions, SIZE_TEXT(status->bytes),
		     sinkd_completeness_name(status->completeness));
	for (size_t i = 0; i < status->n_threads && listed < THREADS_LISTED_MAX; i++) {
		const struct sinkd_thread *thread = status->threads[i];

		if (!analysis_covers_thread(analysis, thread))
			continue;
		(void)printf("%6.2f%%  thread %" PRIu32 " of process %" PRIu32 "  %s\n",
			     percent_of(analysis, thread->instructions), thread->tid, thread->pid,
			     thread->name);
		listed++;
	}
	if (!analysis->thread && listed < status->n_threads)
		(void)printf("         and %zu more threads, which --json lists\n",
			     status->n_threads - listed);
}

static void print_row(const struct columns *columns, const struct sinkd_function_counts *counts, int indent)
{
	const struct sinkd_function *function = counts->function;
	int width = columns->count_width;

	(void)printf("%6.2f%%  %*" PRIu64 "  %6.2f%%  %*" PRIu64 "  %*" PRIu64 "  %*s%s",
		     percent_of(columns->analysis, counts->self_instructions), width,
		     counts->self_instructions, percent_of(columns->analysis, counts->total_instructions),
		     width, counts->total_instructions, width, counts->calls, indent, "", function->name);
	if (function->kind == SINKD_FUNCTION_NAMED)
		(void)printf("  (%s)", file_name_of(function->binary->path));
	(void)putchar('\n');
}

static void print_callees(const struct columns *columns, const struct sinkd_call_node *caller, int indent)
{
	for (size_t i = 0;
	     i < caller->n_children && is_shown(columns->analysis, caller->children[i]->total_instructions);
	     i++) {
		const struct sinkd_call_node *node = caller->children[i];

		print_row(columns,
			  &(struct sinkd_function_counts){node->function, node->calls,
							  node->self_instructions, node->total_instructions,
							  NULL, 0},
			  indent);
		print_callees(columns, node, indent + 2);
	}
}

static void print_text(const struct analysis *analysis)
{
	const struct sinkd_profile *profile = analysis->profile;
	int digits = snprintf(NULL, 0, "%" PRIu64, profile->root->total_instructions);
	struct columns columns = {analysis, MAX(digits, (int)strlen("TOTAL"))};
	int width = columns.count_width;

	print_heading(analysis);
	(void)printf("\n  SELF%%  %*s   TOTAL%%  %*s  %*s  FUNCTION\n", width, "SELF", width, "TOTAL", width,
		     "CALLS");
	if (analysis->options->tree) {
		print_callees(&columns, profile->root, 0);
		return;
	}
	for (size_t i = 0; i < profile->n_functions; i++)
		if (is_shown(analysis, profile->functions[i]->total_instructions))
			print_row(&columns, profile->functions[i], 0);
}

static json_t *json_from_counts(const struct sinkd_function *function, uint64_t calls, uint64_t self,
				uint64_t total)
{
	return JSON_OBJECT_OF({"name", json_string(function->name)},
			      {"symbol", json_if_said(function->symbol)},
			      {"binary", json_if_said(function->binary ? function->binary->path : "")},
			      {"calls", json_count(calls)}, {"self_instructions", json_count(self)},
			      {"total_instructions", json_count(total)});
}

static json_t *json_from_functions(const struct analysis *analysis)
{
	json_t *array = json_array();

	for (size_t i = 0; array && i < analysis->profile->n_functions; i++) {
		const struct sinkd_function_counts *counts = analysis->profile->functions[i];

		if (is_shown(analysis, counts->total_instructions) &&
		    json_array_append_new(array, json_from_counts(counts->function, counts->calls,
								  counts->self_instructions,
								  counts->total_instructions)) < 0)
			json_decref(TAKE_PTR(array));
	}
	return array;
}

static json_t *json_from_node(const struct analysis *analysis, const struct sinkd_call_node *node)
{
	json_t *object = json_from_counts(node->function, node->calls, node->self_instructions,
					  node->total_instructions);
	size_t shown = 0;

	while (shown < node->n_children && is_shown(analysis, node->children[shown]->total_instructions))
		shown++;
	if (json_object_set_new(object, "children",
				JSON_ARRAY_OF(i, shown, json_from_node(analysis, node->children[i]))) < 0)
		json_decref(TAKE_PTR(object));
	return object;
}

int report_counts(struct analysis *analysis, struct sinkd_error *error)
{
	int r = analysis_run(analysis, 0, NULL, NULL, error);
	if (r >= 0)
		r = analysis_make_profile(analysis, error);
	if (r < 0)
		return r;

	if (!analysis->options->json) {
		print_text(analysis);
		return 0;
	}

	json_t *members = JSON_OBJECT_OF({"functions", json_from_functions(analysis)});
	if (analysis->options->tree &&
	    json_object_set_new(members, "tree", json_from_node(analysis, analysis->profile->root)) < 0)
		json_decref(TAKE_PTR(members));
	return json_print_report(analysis, members, error);
}
