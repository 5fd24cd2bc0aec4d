/* SPDX-License-Identifier: MIT */
/* The kernel's perf records, as a stream carries them. */
#pragma once

#include <linux/perf_event.h>
#include <sinkd/sinkd.h>

#include "frame.h"
#include "mmap2.h"

#define KERNEL_PID UINT32_MAX
#define MEMFD_PREFIX "/memfd:"

/* The start of PERF_RECORD_FORK and PERF_RECORD_EXIT. For a whole process, pid and tid are equal. */
struct record_fork {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
};

/* The start of PERF_RECORD_COMM and PERF_RECORD_ITRACE_START. */
struct record_task {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
};

/* Steps over one record of bytes that are aligned to 8. 1 for one, 0 at the end, -EBADMSG. */
int record_next(struct frame_cursor *cursor, const struct perf_event_header **ret);

/* 1 for an executable mapping, whose path points into the record; 0 for any other record; -EBADMSG. */
int record_get_mapping(const struct perf_event_header *record, struct sinkd_mapping *ret);

/* Whether this is one of the kernel's names for memory that no file on disk holds. */
bool path_is_anonymous(const char *path);

/* Whether a record says that a task is in a PID namespace other than the initial one. */
bool record_enters_pid_namespace(const struct perf_event_header *record);
