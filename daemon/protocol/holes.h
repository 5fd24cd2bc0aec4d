/* SPDX-License-Identifier: MIT */
/*
 * Frees the start of the log. Punching a hole takes the same lock as writing, so it is the writer's job:
 * a worker that holds CPUs must not wait for a broker that it keeps from running.
 */
#pragma once

#include "macro.h"

struct holes {
	uint64_t unit;
	uint64_t end;
};

/* The whole units before this offset are free already. */
int holes_init(struct holes *holes, int log_fd, uint64_t until);

/* Frees the whole units before this offset. What it fails to free, the next call does. */
void holes_punch(struct holes *holes, int log_fd, uint64_t until);
