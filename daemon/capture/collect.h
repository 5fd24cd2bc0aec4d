/* SPDX-License-Identifier: MIT */
#pragma once

#include "worker.h"

/*
 * Turns what the rings held at the time of the call into frames, and frees its room. While stopped, only
 * names and mappings pass. Returns 1 if there was anything.
 */
int collect(struct worker *worker);

/* Finds the target without taking the time to write anything. */
int collect_peek(struct worker *worker, struct whereabouts *ret);
