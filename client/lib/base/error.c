/* SPDX-License-Identifier: MIT */
#include "error.h"

#include <stdarg.h>
#include <stdio.h>

#include "text.h"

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
}
