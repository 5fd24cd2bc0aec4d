/* SPDX-License-Identifier: MIT */
#include "outcome.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "describe.h"
#include "fileio.h"
#include "text.h"

void outcome_done(struct outcome *outcome)
{
	json_decref(outcome->gaps);
	json_decref(outcome->snapshots);
}

void outcome_fail(struct outcome *outcome, const struct sinkd_error *error)
{
	say_error("%s", error->message);
	if (outcome->error.kind == SINKD_ERROR_NONE)
		outcome->error = *error;
}

void outcome_add_gap(struct outcome *outcome, const struct sinkd_gap *gap)
{
	if ((unsigned)gap->cause < SINKD_GAP_CAUSE_SLOTS && !*outcome->gap_examples[gap->cause])
		text_escape(outcome->gap_examples[gap->cause], sizeof(outcome->gap_examples[0]),
			    gap->message);

	if (!outcome->gaps)
		outcome->gaps = json_array();
	if (json_array_size(outcome->gaps) == OUTCOME_GAPS_MAX)
		return;
	(void)json_array_append_new(
		outcome->gaps,
		json_pack("{ss sb so so so so so}", "cause", sinkd_gap_cause_name(gap->cause), "possible",
			  gap->possible, "cpu",
			  gap->cpu == SINKD_CPU_ANY ? json_null() : json_count(gap->cpu), "monotonic_nsec",
			  json_count(gap->monotonic_nsec), "duration_nsec", json_if_known(gap->duration_nsec),
			  "bytes", json_if_known(gap->bytes), "message", json_if_said(gap->message)));
}

/* Whether the stream ended in a way that its user did not ask for. */
static bool was_cut_short(const struct sinkd_totals *totals)
{
	switch (totals->reason) {
	case SINKD_REASON_NONE:
	case SINKD_REASON_RELEASED:
	case SINKD_REASON_TARGET_EXITED:
	case SINKD_REASON_OWNER_EXITED:
	case SINKD_REASON_EXPIRED:
	case SINKD_REASON_BUDGET:
		/* Only the daemon knows whether these cost any trace that was asked for, and it says so with
		 * a gap. */
		return !totals->ended || totals->gaps_by_cause[SINKD_GAP_CUT_SHORT] > 0;
	default:
		return true;
	}
}

void outcome_set_totals(struct outcome *outcome, const struct sinkd_totals *totals)
{
	outcome->recorded = true;
	outcome->totals = *totals;
	outcome->totals.message = NULL;
	outcome->totals.warning = NULL;
	text_escape(outcome->end_message, sizeof(outcome->end_message), totals->ended ? totals->message : "");
	if (!totals->ended)
		outcome->totals.completeness = SINKD_GAPS;
	outcome->cut_short = was_cut_short(totals);
}

int outcome_exit_status(const struct outcome *outcome, const struct options *options)
{
	if (outcome->interrupted_by > 0)
		return STATUS_SIGNAL + outcome->interrupted_by;
	/* Once a recording has begun, no status may suggest that trying again is harmless. */
	if (outcome->recorded && outcome->error.kind != SINKD_ERROR_NONE)
		return outcome->error.kind == SINKD_ERROR_IO ? STATUS_IO : STATUS_CUT_SHORT;
	if (outcome->error.kind != SINKD_ERROR_NONE)
		return error_exit_status(&outcome->error);
	if (outcome->totals.reason == SINKD_REASON_TIMED_OUT && options->syntax == SYNTAX_RECORD &&
	    !outcome->command_ran)
		return STATUS_BUSY;
	/* Rescuing such a recording is what convert is for. */
	if (outcome->cut_short && options->syntax != SYNTAX_CONVERT)
		return STATUS_CUT_SHORT;
	if ((outcome->totals.bytes == 0 && !outcome->may_be_empty) ||
	    (options->fail_on_gap && outcome->totals.completeness != SINKD_COMPLETE))
		return STATUS_NO_DATA;
	return outcome->command_ended && !outcome->command_dismissed ? outcome->command_status : STATUS_OK;
}

static const char *outcome_reason(const struct outcome *outcome)
{
	if (outcome->totals.reason != SINKD_REASON_NONE)
		return sinkd_reason_name(outcome->totals.reason);
	if (outcome->totals.ended)
		return "left";
	return outcome->recorded && outcome->error.kind != SINKD_ERROR_IO ? "cut-short"
									  : error_reason(&outcome->error);
}

static json_t *outcome_to_json(const struct outcome *outcome, int status)
{
	const struct sinkd_totals *totals = &outcome->totals;
	bool failed = outcome->error.kind != SINKD_ERROR_NONE;
	const struct json_member members[] = {
		{"exit_status", json_integer(status)},
		{"command_ran", json_boolean(outcome->command_ran)},
		{"command_status",
		 outcome->command_ended ? json_integer(outcome->command_status) : json_null()},
		{"reason", json_string(outcome_reason(outcome))},
		{"message", json_if_said(failed ? outcome->error.message : outcome->end_message)},
		{"lease", json_if_known(outcome->lease_id)},
		{"output", outcome->output ? json_text(outcome->output) : json_null()},
		{"bytes", json_count(totals->bytes)},
		{"chunks", json_count(totals->chunks)},
		{"completeness", outcome->recorded
					 ? json_string(sinkd_completeness_name(totals->completeness))
					 : json_null()},
		{"gap_counts", json_gap_counts(totals->gaps_by_cause)},
		{"gaps", outcome->gaps ? json_incref(outcome->gaps) : json_array()},
		{"snapshots", outcome->snapshots ? json_incref(outcome->snapshots) : json_array()},
		{"missed", json_count(outcome->missed)},
	};

	return json_from_members(members, ELEMENTSOF(members));
}

/* Whether the file is also the trace's output, by any name. A terminal or /dev/null may be both. */
static bool is_the_trace(const struct stat *file, const struct options *options)
{
	const char *name = options->output ? options->output : "perf.data";
	struct stat trace;

	return (streq(name, "-") ? fstat(STDOUT_FILENO, &trace) : stat(name, &trace)) == 0 &&
	       trace.st_dev == file->st_dev && trace.st_ino == file->st_ino && !S_ISCHR(file->st_mode);
}

static int cannot_write_summary(const struct options *options, struct sinkd_error *error)
{
	return error_set(error, SINKD_ERROR_IO, negative_errno(), "cannot write the summary to %s: %m",
			 options->summary);
}

int outcome_open_summary(const struct options *options, int *ret_fd, struct sinkd_error *error)
{
	struct stat file;

	*ret_fd = -1;
	if (!options->summary)
		return 0;

	bool is_stdout = streq(options->summary, "-");
	_cleanup_close_ int fd =
		is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
			  : open(options->summary, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
	if (fd < 0 || fstat(fd, &file) < 0)
		return cannot_write_summary(options, error);
	if (is_the_trace(&file, options))
		return error_set(error, SINKD_ERROR_INVALID, -EINVAL,
				 "the summary would overwrite the trace: give --summary another file");
	if (!is_stdout && S_ISREG(file.st_mode) && ftruncate(fd, 0) < 0)
		return cannot_write_summary(options, error);
	*ret_fd = take_fd(&fd);
	return 0;
}

int outcome_conclude(const struct outcome *outcome, const struct options *options, int summary_fd)
{
	int status = outcome_exit_status(outcome, options);

	if (summary_fd < 0)
		return status;

	json_auto_t *summary = outcome_to_json(outcome, status);
	_cleanup_free_ char *text = json_dumps(summary, JSON_INDENT(2));

	int r = text ? write_full(summary_fd, text, strlen(text)) : -ENOMEM;
	if (r >= 0)
		r = write_full(summary_fd, "\n", 1);
	if (r >= 0)
		return status;
	say_error("cannot write the summary to %s: %s", options->summary, strerror(-r));
	return STATUS_IO;
}
