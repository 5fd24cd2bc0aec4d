/* SPDX-License-Identifier: MIT */
#pragma once

#include <sinkd/sinkd.h>

#include "text.h"

/* The error may be NULL. The message is made printable, and %m stands for the code. */
void error_set(struct sinkd_error *error, enum sinkd_error_kind kind, int code, const char *format, ...)
	_printf_(4, 5);

/* Fills in the error and yields the code, which is a negative errno. */
#define report(error, kind, code, ...)                      \
	({                                                  \
		int code_ = (code);                         \
		error_set(error, kind, code_, __VA_ARGS__); \
		code_;                                      \
	})

#define report_oom(error) report(error, SINKD_ERROR_FAILED, -ENOMEM, "out of memory")
#define report_invalid(error, ...) report(error, SINKD_ERROR_INVALID, -EINVAL, __VA_ARGS__)
#define report_bad_stream(error, ...) report(error, SINKD_ERROR_BAD_STREAM, -EBADMSG, __VA_ARGS__)

/* Hands on an error that was kept for later, and yields its code, which is 0 if there was none. */
static inline int error_forward(struct sinkd_error *error, const struct sinkd_error *kept)
{
	if (error && kept->code < 0)
		*error = *kept;
	return kept->code;
}

/* For an error that keeps only its first failure: returns it while it is empty, and NULL afterwards. */
static inline struct sinkd_error *error_first(struct sinkd_error *kept)
{
	return kept->code < 0 ? NULL : kept;
}

#define WARNING_SIZE 4096

/* Starts another warning in a line of them. */
#define warning_begin(text, size, format, ...) \
	text_append(text, size, "%s" format, *(text) ? "; " : "" __VA_OPT__(, ) __VA_ARGS__)
