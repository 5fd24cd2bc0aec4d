/* SPDX-License-Identifier: MIT */
/* A shared sink holds 16-byte frames, in which the bytes of several tracers take turns. */
#pragma once

#include "buffer.h"

#define FORMATTER_IDS 128U

/* Appends each tracer's bytes to the buffer at its trace ID. Those of an ID without a buffer are dropped. */
void formatter_split(const uint8_t *frames, size_t size, struct buffer *const buffers[static FORMATTER_IDS]);
