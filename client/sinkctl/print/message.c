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

_printf_(1, 0) static void print_line(const char *format, va_list arguments)
{
	char line[LINE_MAX_BYTES];

	format_printable(line, sizeof(line), format, arguments);
	progress_clear();
	(void)fprintf(stderr, "sinkctl: %s\n", line);
}

void say(const char *format, ...)
{
	va_list arguments;

	if (is_quiet)
		return;
	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
}

void say_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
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

int error_exit_status(const struct sinkd_error *error)
{
	switch (error->kind) {
	case SINKD_ERROR_NONE:
		return STATUS_OK;
	case SINKD_ERROR_INVALID:
	case SINKD_ERROR_NOT_SUPPORTED:
	case SINKD_ERROR_NO_TARGET:
	case SINKD_ERROR_NO_LEASE:
	case SINKD_ERROR_NAME_TAKEN:
		return STATUS_USAGE;
	case SINKD_ERROR_BAD_STREAM:
		return STATUS_NO_DATA;
	case SINKD_ERROR_NO_DAEMON:
	case SINKD_ERROR_DAEMON_DIED:
	case SINKD_ERROR_NO_HARDWARE:
		return STATUS_UNAVAILABLE;
	case SINKD_ERROR_IO:
		return STATUS_IO;
	case SINKD_ERROR_BUSY:
	case SINKD_ERROR_LIMIT:
		return STATUS_BUSY;
	case SINKD_ERROR_WRONG_STATE:
	case SINKD_ERROR_CUT_SHORT:
		return STATUS_CUT_SHORT;
	case SINKD_ERROR_DENIED:
		return STATUS_DENIED;
	case SINKD_ERROR_EXEC:
		return error->code == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXEC;
	default:
		return STATUS_FAILED;
	}
}

int report_error(const struct sinkd_error *error)
{
	say_error("%s", error->message);
	return error_exit_status(error);
}
