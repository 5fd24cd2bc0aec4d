/* SPDX-License-Identifier: MIT */
#pragma once

#include "events.h"

/* Appends the SEGMENT, or nothing. The tracking events must be on already, so that no mapping is missed. */
int segment_put(struct buffer *frames, const struct events *events, const struct threads *threads,
		struct failure *failure);
