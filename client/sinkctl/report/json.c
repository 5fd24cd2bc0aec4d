/* SPDX-License-Identifier: MIT */
#include "json.h"

#include <inttypes.h>

#include "trigger.h"

json_t *json_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

json_t *json_from_thread(const struct sinkd_thread *thread)
{
	return JSON_OBJECT_OF({"pid", json_count(thread->pid)}, {"tid", json_count(thread->tid)},
			      {"name", json_string(thread->name)},
			      {"instructions", json_count(thread->instructions)});
}

static json_t *json_from_problem(const struct sinkd_problem *problem)
{
	return JSON_OBJECT_OF({"kind", json_string(sinkd_problem_kind_name(problem->kind))},
			      {"binary", json_if_said(problem->binary ? problem->binary->path : "")},
			      {"message", json_string(problem->message)},
			      {"count", json_count(problem->count)},
			      {"branches", json_count(problem->branches)});
}

int json_print_report(const struct analysis *analysis, json_t *members, struct sinkd_error *error)
{
	static const char *const timings[] = {[SINKD_TIMING_EXACT] = "exact",
					      [SINKD_TIMING_ESTIMATED] = "estimated",
					      [SINKD_TIMING_NONE] = "none"};
	const struct sinkd_decode_status *status = analysis->status;
	json_t *report = JSON_OBJECT_OF(
		{"bytes", json_count(status->bytes)},
		{"instructions",
		 json_count(analysis->thread ? analysis->thread->instructions : status->instructions)},
		{"completeness", json_string(sinkd_completeness_name(status->completeness))},
		{"timing", json_string(timings[MIN(status->timing, SINKD_TIMING_NONE)])},
		{"trigger", json_from_trigger(status->trigger)},
		{"problems", JSON_ARRAY_OF(i, status->n_problems, json_from_problem(status->problems[i]))},
		{"threads", JSON_ARRAY_OF(i, status->n_threads, json_from_thread(status->threads[i]))});

	int r = json_object_update(report, members) < 0 ? error_set_oom(error) : 0;
	if (r >= 0) {
		(void)json_dumpf(report, stdout, analysis->options->tree ? JSON_COMPACT : JSON_INDENT(2));
		(void)putchar('\n');
	}
	json_decref(members);
	json_decref(report);
	return r;
}

void json_write_string(FILE *file, const char *text)
{
	(void)putc('"', file);
	for (const char *rest = text; *rest;) {
		size_t plain = strcspn(rest, "\"\\<");

		(void)fwrite(rest, 1, plain, file);
		rest += plain;
		if (*rest)
			(void)fprintf(file, "\\u%04x", *rest++);
	}
	(void)putc('"', file);
}
