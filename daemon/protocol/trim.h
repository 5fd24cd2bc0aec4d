/* SPDX-License-Identifier: MIT */
/*
 * Log trimming: frees the start of the log by punching a hole in it.
 *
 * Punching takes the same lock as writing, so whoever writes the log also trims it. Otherwise a worker
 * that blocks CPUs could wait for that lock while it keeps the broker, which holds it, from running.
 */
#pragma once

#include "macro.h"

struct log_trim {
	uint64_t unit; /* holes end at multiples of this, which may grow */
	uint64_t end;  /* of the hole so far */
};

/* `until` says how far the log has been trimmed already. */
int log_trim_init(struct log_trim *trim, int log_fd, uint64_t until);

/* Frees the whole units before this offset. What it fails to free, the next call does. */
void log_trim_until(struct log_trim *trim, int log_fd, uint64_t until);
