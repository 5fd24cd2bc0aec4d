/* SPDX-License-Identifier: MIT */
/*
 * With thousands of threads, opening, switching or closing their events can take longer than the broker
 * waits for a silent worker.
 */
#pragma once

#include <sys/socket.h>

#include "protocol.h"

#define PROGRESS_STEPS 1024

/* Call it for each step of a loop over threads or events. Short loops send nothing. */
static inline void report_progress(size_t step)
{
	if (step % PROGRESS_STEPS == PROGRESS_STEPS - 1)
		(void)send(CAPTURE_FD_SOCKET, &(struct capture_report){.kind = CAPTURE_PROGRESS},
			   CAPTURE_REPORT_SHORT, MSG_NOSIGNAL | MSG_DONTWAIT);
}
