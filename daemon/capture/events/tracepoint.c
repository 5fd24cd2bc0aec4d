/* SPDX-License-Identifier: MIT */
#include "tracepoint.h"

#include <limits.h>
#include <stdio.h>

#include "fileio.h"

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

int signal_tracepoint_parse(const char *format, struct signal_tracepoint *ret)
{
	ret->id = number_after(format, "\nID: ");
	ret->signal_offset = (uint32_t)number_after(format, "field:int sig;\toffset:");
	return ret->id != 0 && ret->signal_offset != 0 ? 0 : -ENODATA;
}

int signal_tracepoint_read(struct signal_tracepoint *ret, struct failure *failure)
{
	const char *credentials = getenv("CREDENTIALS_DIRECTORY");
	char path[PATH_MAX] = "/sys/kernel/tracing/events/signal/signal_deliver/format", format[4096];

	/* Only root may look into tracefs, so sinkd.service has systemd copy this one file. */
	if (credentials)
		(void)snprintf(path, sizeof(path), "%s/signal-deliver", credentials);
	if (read_text_at(AT_FDCWD, path, format, sizeof(format)) < 0 ||
	    signal_tracepoint_parse(format, ret) < 0)
		return fail(failure, -EOPNOTSUPP,
			    "the crash trigger needs the tracepoint signal:signal_deliver; mount tracefs on "
			    "/sys/kernel/tracing, and restart sinkd");
	return 0;
}
