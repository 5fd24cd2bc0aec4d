/* SPDX-License-Identifier: MIT */
#include "error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(struct sinkd_error) == 1096,
	       "callers allocate it, so new members come out of reserved");

void error_set(struct sinkd_error *error, enum sinkd_error_kind kind, int code, const char *format, ...)
{
	char raw[sizeof(error->message)];
	va_list arguments;

	if (!error)
		return;

	va_start(arguments, format);
	errno = -code;
	(void)vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);

	text_escape(error->message, sizeof(error->message), raw);
	error->kind = kind;
	error->code = code;
	memset(error->reserved, 0, sizeof(error->reserved));
}
