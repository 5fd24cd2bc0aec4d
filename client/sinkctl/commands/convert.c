/* SPDX-License-Identifier: MIT */
#include <fcntl.h>

#include "cleanup.h"
#include "commands.h"
#include "saver.h"
#include "summary.h"

DEFINE_CLEANUP(struct sinkd_totals *, sinkd_totals_free)

static int open_input(const char *name, struct sinkd_error *error)
{
	bool is_stdin = streq(name, "-");

	if (is_stdin && isatty(STDIN_FILENO))
		return error_set(
			error, SINKD_ERROR_INVALID, -EINVAL,
			"standard input is a terminal: pipe 'sinkctl record -o -' into it, or name a file");

	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
			  : open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? error_set(error, SINKD_ERROR_IO, negative_errno(), "cannot read %s: %m", name) : fd;
}

/* The output takes its name last, so it may be the input, and a bad input replaces nothing. */
static int convert(const struct options *options, struct output *output, struct sinkd_totals **ret,
		   struct sinkd_error *error)
{
	struct sinkd_error cause;

	int r = output_prepare(output, options->output, error);
	if (r < 0)
		return r;
	if (output->is_stream)
		return error_set(error, SINKD_ERROR_INVALID, -EINVAL,
				 "perf decodes CoreSight only from a regular file: name one with -o");

	_cleanup_close_ int input = open_input(options->operand, error);
	r = input < 0 ? input : output_open(output, error);
	if (r < 0)
		return r;

	r = sinkd_convert(input, output->fd, saver_flags(options), ret, &cause);
	if (r < 0)
		return error_set(error, cause.kind, r, "cannot convert %s to %s: %s",
				 streq(options->operand, "-") ? "standard input" : options->operand,
				 output->name, cause.message);
	return output_commit(output, error);
}

int command_convert(const struct options *options)
{
	_cleanup_(sinkd_totals_freep) struct sinkd_totals *totals = NULL;
	_cleanup_(output_done) struct output output = OUTPUT_INIT;
	_cleanup_(outcome_done) struct outcome outcome = {0};
	struct sinkd_error error;

	if (convert(options, &output, &totals, &error) < 0)
		return report_error(&error);

	outcome.output = output.name;
	outcome_set_totals(&outcome, totals);
	if (!totals->ended)
		say("warning: the recording was cut short; this converts it up to its last whole chunk");
	summary_print(&outcome, options);
	return outcome_exit_status(&outcome, options);
}
