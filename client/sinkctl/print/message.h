/* SPDX-License-Identifier: MIT */
/* What sinkctl tells a person, all on standard error. Text is made printable, so it may quote anything. */
#pragma once

#include <sinkd/sinkd.h>

#include "failure.h"

/* sinkctl's own statuses, as opposed to its command's. Scripts depend on these. */
enum exit_status {
	STATUS_OK = 0,
	STATUS_USAGE = 64,
	STATUS_NO_DATA = 65,
	STATUS_UNAVAILABLE = 69,
	STATUS_FAILED = 70,
	STATUS_IO = 74,
	STATUS_BUSY = 75,
	STATUS_CUT_SHORT = 76,
	STATUS_DENIED = 77,
	STATUS_CANNOT_EXEC = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL = 128, /* plus its number */
};

/* When quiet, only say_error prints. */
void say_set_quiet(bool quiet);

void say_line(bool is_error, const char *format, ...) _printf_(2, 3);
#define say(...) say_line(false, __VA_ARGS__)
#define say_error(...) say_line(true, __VA_ARGS__)

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* One line that is redrawn in place, and only on a terminal. */
bool progress_is_shown(void);
void progress_show(const char *format, ...) _printf_(1, 2);
void progress_clear(void);

/* Fill in an error as the library does, and yield the code. %m stands for the code. */
void error_format(struct sinkd_error *error, enum sinkd_error_kind kind, int code, const char *format, ...)
	_printf_(4, 5);

#define error_set(error, kind, code, ...)                      \
	({                                                     \
		int code_ = (code);                            \
		error_format(error, kind, code_, __VA_ARGS__); \
		code_;                                         \
	})

/* Something on the command line cannot be used. */
int error_from_failure(struct sinkd_error *error, const struct failure *failure);

int error_exit_status(const struct sinkd_error *error);
const char *error_reason(const struct sinkd_error *error); /* as --summary names it */

/* Prints the error and yields its exit status. */
int report_error(const struct sinkd_error *error);

/* The last thing before exit. Yields the status, or STATUS_IO if some of the output was not written. */
int flush_standard_output(int status);
