/* SPDX-License-Identifier: MIT */
#include "failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "text.h"

void failure_set(struct failure *failure, int error, const char *format, ...)
{
	char raw[FAILURE_MESSAGE_MAX];
	va_list arguments;

	errno = -error;
	va_start(arguments, format);
	(void)vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);

	failure->error = error;
	text_escape(failure->message, sizeof(failure->message), raw);
}
