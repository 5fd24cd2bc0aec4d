/* SPDX-License-Identifier: MIT */
/* The tracepoint signal:signal_deliver, by which the crash trigger sees a task get a fatal signal. */
#pragma once

#include "failure.h"

/*
 * SIGQUIT to SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ and SIGSYS dump core, unless the program handles or ignores
 * them. A handler that only tidies up ends by raising the signal again without one.
 */
#define CRASH_FILTER \
	"sa_handler == 0 && ((sig >= 3 && sig <= 8) || sig == 11 || sig == 24 || sig == 25 || sig == 31)"

struct signal_tracepoint {
	uint64_t id;
	uint32_t signal_offset; /* of the signal's number in a sample's raw data */
};

/* From the text of the tracepoint's file "format". */
int signal_tracepoint_parse(const char *format, struct signal_tracepoint *ret);
int signal_tracepoint_read(struct signal_tracepoint *ret, struct failure *failure);
