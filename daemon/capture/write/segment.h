/* SPDX-License-Identifier: MIT */
#pragma once

#include "events.h"

/* Appends the SEGMENT, or nothing. The tracking events must be on already, so that no mapping is missed. */
int segment_put(struct buffer *frames, const struct events *events, const struct threads *threads,
		struct failure *failure);

/* Appends a RECORDS frame with the names and mappings of processes that were adopted after the SEGMENT. */
int segment_put_newcomers(struct buffer *frames, const struct events *events, const struct threads *threads);
