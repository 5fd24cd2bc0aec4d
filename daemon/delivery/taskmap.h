/* SPDX-License-Identifier: MIT */
/* Side-band records, folded down to the names and mappings that still hold. */
#pragma once

#include "frame.h"

struct taskmap;

/* It keeps at most about this many bytes. */
int taskmap_new(size_t size_max, struct taskmap **ret);
struct taskmap *taskmap_free(struct taskmap *map);

void taskmap_fold(struct taskmap *map, struct frame_cursor records);

/* Call between drains. An exited task is kept for two, since its trace follows its EXIT record. */
void taskmap_age(struct taskmap *map);

/* Appends records that tell perf the same. */
void taskmap_write(const struct taskmap *map, struct buffer *buffer);

/* Leaves the buffer as it is if the thread is unknown. */
void taskmap_find_name(const struct taskmap *map, uint32_t pid, uint32_t tid, char *buffer, size_t size);

/* Stores the first `max` processes that have a living thread, and returns how many there are in all. */
size_t taskmap_list_living(const struct taskmap *map, pid_t *pids, size_t max);

size_t taskmap_size(const struct taskmap *map);

/* Whether it has had to leave something out. */
bool taskmap_overflowed(const struct taskmap *map);
