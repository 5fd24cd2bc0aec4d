/* SPDX-License-Identifier: MIT */
/* The kernel's perf records, as a stream carries them. */
#pragma once

#include <linux/perf_event.h>
#include <sinkd/sinkd.h>

#include "frame.h"
#include "mmap2.h"

#define KERNEL_PID UINT32_MAX

/* Steps over one record of bytes that are aligned to 8. 1 for one, 0 at the end, -EBADMSG. */
int record_next(struct frame_cursor *cursor, const struct perf_event_header **ret);

/* 1 for an executable mapping, whose path points into the record; 0 for any other record; -EBADMSG. */
int record_get_mapping(const struct perf_event_header *record, struct sinkd_mapping *ret);

/* Whether this is one of the kernel's names for memory that no file on disk holds. */
bool path_is_anonymous(const char *path);
