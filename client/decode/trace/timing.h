/* SPDX-License-Identifier: MIT */
/* Puts a chunk's elements on perf's clock. */
#pragma once

#include "chunk.h"

/*
 * Gives every timestamp and handover a time in nanoseconds, which never falls, and sets the chunk's timing.
 */
void timing_apply(struct chunk *chunk);
