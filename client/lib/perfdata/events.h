/* SPDX-License-Identifier: MIT */
/* A file's events, and the map from a stream's event ids to them. */
#pragma once

#include "format.h"

struct events {
	size_t count;
	struct perf_event_attr attrs[EVENTS_MAX];
	struct buffer ids; /* of the latest segment, sorted */
};

/* The first segment fixes the events, and later ones must have the same. */
int events_learn(struct events *events, const struct sinkd_segment *segment, struct sinkd_error *error);
/* For a file without any segment, as perf needs one event. */
void events_set_placeholder(struct events *events);
void events_done(struct events *events);

/* The index of an event by its id in the stream, or -ENOENT. */
int events_find(const struct events *events, uint64_t id);

/* Appends the attrs, then their ids, to a buffer that holds the file from its start. */
void events_put(const struct events *events, struct buffer *buffer);
