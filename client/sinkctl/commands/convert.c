/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "commands.h"
#include "connection.h"
#include "saver.h"
#include "summary.h"
#include "text.h"

DEFINE_CLEANUP(struct sinkd_totals *, sinkd_totals_free)
DEFINE_CLEANUP(struct sinkd_writer *, sinkd_writer_free)

#define KEPT_FORMAT "the trace so far is in %s; 'sinkctl convert' can make a whole file from it"

static char last_words[PATH_MAX + 128];

static int open_input(const char *name, struct sinkd_error *error)
{
	bool is_stdin = streq(name, "-");

	if (is_stdin && isatty(STDIN_FILENO))
		return error_set(
			error, SINKD_ERROR_INVALID, -EINVAL,
			"standard input is a terminal: pipe 'sinkctl record -o -' into it, or name a file");

	if (kcore_is_directory(name))
		return error_set(error, SINKD_ERROR_INVALID, -EISDIR,
				 "%s is a directory from --kcore: convert %s/" KCORE_DATA
				 ", with the same name after -o",
				 name, name);

	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
			  : open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? error_set(error, SINKD_ERROR_IO, negative_errno(), "cannot read %s: %m", name) : fd;
}

static bool is_pipe(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static void on_interrupt(int number)
{
	static volatile sig_atomic_t seen;

	if (!seen) {
		seen = true;
		return;
	}
	_unused_ ssize_t n = write(STDERR_FILENO, last_words, strlen(last_words));
	(void)signal(number, SIG_DFL);
	(void)raise(number);
}

/* Ctrl-C reaches a whole pipeline. The recorder then sends the rest of its trace, so convert must read on. */
static void outlast_one_interrupt(const struct output *output)
{
	char name[PATH_MAX];
	struct sigaction old;

	text_escape(name, sizeof(name), *output->draft ? output->draft : output->name);
	text_append(last_words, sizeof(last_words), "sinkctl: " KEPT_FORMAT "\n", name);
	if (sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
		(void)sigaction(SIGINT,
				&(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART},
				NULL);
}

static void take_totals(struct outcome *outcome, const struct sinkd_totals *totals, const char *warning)
{
	outcome_set_totals(outcome, totals);
	if (*warning)
		say("warning: %s", warning);
}

/* Unlike sinkd_convert, this tells how far a conversion came that failed. */
static int convert_pipe(int input, const struct output *output, unsigned flags, struct outcome *outcome,
			struct sinkd_error *error)
{
	_cleanup_(sinkd_reader_freep) struct sinkd_reader *reader = NULL;
	_cleanup_(sinkd_writer_freep) struct sinkd_writer *writer = NULL;

	outlast_one_interrupt(output);
	int r = sinkd_reader_new(input, &reader, error);
	if (r >= 0)
		r = sinkd_writer_new(reader, output->fd, flags | SINKD_WRITE_AWAIT_CLOSE, &writer, error);
	if (r < 0)
		return r;

	r = sinkd_writer_run(writer, error);
	take_totals(outcome, sinkd_reader_get_totals(reader), sinkd_writer_get_warning(writer));
	return r < 0 && error->kind != SINKD_ERROR_CUT_SHORT ? r : 0;
}

static int convert_file(int input, const struct output *output, unsigned flags, struct outcome *outcome,
			struct sinkd_error *error)
{
	_cleanup_(sinkd_totals_freep) struct sinkd_totals *totals = NULL;

	int r = sinkd_convert(input, output->fd, flags, &totals, error);
	if (r >= 0)
		take_totals(outcome, totals, totals->warning);
	return r;
}

static bool would_remove_input(const struct output *output, const char *input)
{
	char backup[PATH_MAX], resolved[PATH_MAX];

	return output_would_remove(output, backup) && realpath(input, resolved) &&
	       strncmp(resolved, backup, strlen(backup)) == 0 && resolved[strlen(backup)] == '/';
}

/* The output takes its name last, so it may be the input, and a bad input replaces nothing. */
static int convert(const struct options *options, struct output *output, struct outcome *outcome,
		   struct sinkd_error *error)
{
	struct sinkd_error cause;

	int r = output_prepare(output, options->output, error);
	if (r < 0)
		return r;
	if (output->is_stream)
		return error_set(error, SINKD_ERROR_INVALID, -EINVAL,
				 "perf decodes CoreSight only from a regular file: name one with -o");
	if (would_remove_input(output, options->operand))
		return error_set(
			error, SINKD_ERROR_INVALID, -EINVAL,
			"keeping the old %s would remove the directory of %s: choose another place with -o",
			output->name, options->operand);

	_cleanup_close_ int input = open_input(options->operand, error);
	r = input < 0 ? input : output_open(output, error);
	if (r < 0)
		return r;

	r = (is_pipe(input) ? convert_pipe : convert_file)(input, output, saver_flags(options), outcome,
							   &cause);
	if (r < 0)
		return error_set(error, cause.kind, r, "cannot convert %s to %s: %s",
				 streq(options->operand, "-") ? "standard input" : options->operand,
				 output->name, cause.message);
	return 0;
}

int command_convert(const struct options *options)
{
	_cleanup_(output_done) struct output output = {.fd = -1};
	_cleanup_(outcome_done) struct outcome outcome = {0};
	struct sinkd_error error;

	/* A limit on file size is then an error from write(), like a full disk. */
	(void)signal(SIGXFSZ, SIG_IGN);
	if (convert(options, &output, &outcome, &error) < 0) {
		int status = report_error(&error);

		if (outcome.totals.chunks > 0) {
			output_keep_draft(&output);
			say_error(KEPT_FORMAT, output.name);
		}
		return status;
	}
	if (output_commit(&output, &error) < 0)
		return report_error(&error);

	outcome.output = output.name;
	if (!outcome.totals.ended)
		say("warning: the recording was cut short; this converts it up to its last whole chunk");
	summary_print(&outcome, options, &(struct circumstances){0});
	return outcome_exit_status(&outcome, options);
}
