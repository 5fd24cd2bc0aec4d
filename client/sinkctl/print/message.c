/* SPDX-License-Identifier: MIT */
#include "message.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "text.h"

#define LINE_MAX_BYTES 8192
#define ERASE_TO_END "\033[K"

static bool is_quiet;
static bool progress_is_drawn;

void say_set_quiet(bool quiet)
{
	is_quiet = quiet;
}

_printf_(3, 0) static void format_printable(char *buffer, size_t size, const char *format, va_list arguments)
{
	char raw[LINE_MAX_BYTES];

	(void)vsnprintf(raw, sizeof(raw), format, arguments);
	text_escape(buffer, size, raw);
}

void say_line(bool is_error, const char *format, ...)
{
	char line[LINE_MAX_BYTES];
	va_list arguments;

	if (is_quiet && !is_error)
		return;
	va_start(arguments, format);
	format_printable(line, sizeof(line), format, arguments);
	va_end(arguments);
	progress_clear();
	(void)fprintf(stderr, "sinkctl: %s\n", line);
}

bool progress_is_shown(void)
{
	const char *terminal = getenv("TERM");

	return !is_quiet && isatty(STDERR_FILENO) && !(terminal && streq(terminal, "dumb"));
}

void progress_show(const char *format, ...)
{
	struct winsize window = {0};
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	char line[256];
	va_list arguments;

	if (!progress_is_shown() || (foreground > 0 && foreground != getpgrp()))
		return;

	/* A line that wraps cannot be redrawn. */
	(void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	va_start(arguments, format);
	format_printable(line, MIN(sizeof(line), window.ws_col > 0 ? window.ws_col : 80U), format, arguments);
	va_end(arguments);

	/* The cursor goes back, so that the command's own output starts at the margin. */
	(void)fprintf(stderr, "%s" ERASE_TO_END "\r", line);
	progress_is_drawn = true;
}

void progress_clear(void)
{
	if (progress_is_drawn)
		(void)fputs(ERASE_TO_END, stderr);
	progress_is_drawn = false;
}

void error_format(struct sinkd_error *error, enum sinkd_error_kind kind, int code, const char *format, ...)
{
	va_list arguments;

	errno = -code;
	va_start(arguments, format);
	format_printable(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	error->kind = kind;
	error->code = code;
}

int error_from_failure(struct sinkd_error *error, const struct failure *failure)
{
	return error_set(error, failure->error == -EPERM ? SINKD_ERROR_DENIED : SINKD_ERROR_INVALID,
			 failure->error, "%s", failure->message);
}

static const struct refusal {
	enum exit_status status;
	const char *reason;
} refusals[] = {
	[SINKD_ERROR_NONE] = {STATUS_OK, "failed"},
	[SINKD_ERROR_FAILED] = {STATUS_FAILED, "failed"},
	[SINKD_ERROR_INVALID] = {STATUS_USAGE, "usage"},
	[SINKD_ERROR_NOT_SUPPORTED] = {STATUS_USAGE, "usage"},
	[SINKD_ERROR_NO_DAEMON] = {STATUS_UNAVAILABLE, "no-daemon"},
	[SINKD_ERROR_DAEMON_DIED] = {STATUS_UNAVAILABLE, "no-daemon"},
	[SINKD_ERROR_NO_HARDWARE] = {STATUS_UNAVAILABLE, "no-hardware"},
	[SINKD_ERROR_BUSY] = {STATUS_BUSY, "busy"},
	[SINKD_ERROR_DENIED] = {STATUS_DENIED, "denied"},
	[SINKD_ERROR_LIMIT] = {STATUS_BUSY, "limit"},
	[SINKD_ERROR_NO_TARGET] = {STATUS_USAGE, "no-target"},
	[SINKD_ERROR_NO_LEASE] = {STATUS_USAGE, "usage"},
	[SINKD_ERROR_NAME_TAKEN] = {STATUS_USAGE, "usage"},
	[SINKD_ERROR_WRONG_STATE] = {STATUS_CUT_SHORT, "failed"},
	[SINKD_ERROR_IO] = {STATUS_IO, "io-error"},
	[SINKD_ERROR_BAD_STREAM] = {STATUS_NO_DATA, "failed"},
	[SINKD_ERROR_CUT_SHORT] = {STATUS_CUT_SHORT, "failed"},
	[SINKD_ERROR_EXEC] = {STATUS_CANNOT_EXEC, "exec-failed"},
	[SINKD_ERROR_AGAIN] = {STATUS_FAILED, "interrupted"},
};

static const struct refusal *find_refusal(const struct sinkd_error *error)
{
	return &refusals[error->kind < ELEMENTSOF(refusals) ? error->kind : SINKD_ERROR_FAILED];
}

int error_exit_status(const struct sinkd_error *error)
{
	if (error->kind == SINKD_ERROR_EXEC && error->code == -ENOENT)
		return STATUS_NOT_FOUND;
	return (int)find_refusal(error)->status;
}

const char *error_reason(const struct sinkd_error *error)
{
	return find_refusal(error)->reason;
}

int report_error(const struct sinkd_error *error)
{
	say_error("%s", error->message);
	return error_exit_status(error);
}

int flush_standard_output(int status)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	say_error("cannot write to standard output: %m");
	return STATUS_IO;
}
