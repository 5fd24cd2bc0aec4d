/* SPDX-License-Identifier: MIT */
/* A session's frames, in a file in memory that is appended to at the head and trimmed at the tail. */
#pragma once

#include "frame.h"
#include "log-file.h"
#include "mark.h"
#include "names.h"

struct log;
struct survivors;

struct log_frame {
	uint16_t type;
	uint32_t length;
	enum sinkd_gap_cause cause; /* of a GAP */
	struct log_mark start;
	struct log_mark end;
};

/* A gap that the broker itself has found. */
struct gap {
	enum sinkd_gap_cause cause;
	const char *text; /* may be NULL */
	bool possible;
	uint64_t since_nsec; /* 0 for now */
	uint64_t bytes;
};

/* The log keeps one catch-up for its tail and one for its head, each of at most this size. */
int log_new(size_t catch_up_max, enum log_pages pages, struct log **ret);
struct log *log_free(struct log *log);

/* The thread's newest name. It leaves the buffer as it is if the log does not say. */
void log_find_task_name(const struct log *log, pid_t pid, pid_t tid, char *buffer, size_t size);

void log_list_survivors(const struct log *log, struct survivors *ret);

/* From now on the log keeps a checkpoint, in a memfd of its own. */
int log_start_checkpoints(struct log *log);
int log_checkpoint_fd(const struct log *log);

/*
 * Opens a log that an earlier run has left, and cuts off what that had not committed. The fds are duplicated.
 * A log that has dropped nothing needs no checkpoint.
 */
int log_reopen(int fd, int checkpoint_fd, size_t catch_up_max, struct log **ret);

int log_fd(const struct log *log);
struct log_mark log_tail(const struct log *log);
struct log_mark log_head(const struct log *log);
uint64_t log_newest_chunk(const struct log *log); /* its offset, or 0 */
uint64_t log_count_gaps(const struct log *log, enum sinkd_gap_cause cause);
uint64_t log_memory(const struct log *log);
uint64_t log_last_commit(const struct log *log);           /* in nanoseconds, on CLOCK_MONOTONIC */
enum sinkd_gap_cause log_final_gap(const struct log *log); /* unknown, unless the newest frame is a GAP */
uint32_t log_next_generation(const struct log *log);       /* for the next SEGMENT */

/* Takes in the frames that a worker wrote up to this offset. -EBADMSG if they are not frames. */
int log_commit(struct log *log, uint64_t offset);

/* Between these two, only the worker writes. The second drops what it has not committed. */
void log_lend(struct log *log);
void log_take_back(struct log *log);

/* Only while the log is not lent. */
int log_append_gap(struct log *log, const struct gap *gap);

/* Makes a log that can be decoded by itself, from these frames and then all that this one holds. */
int log_copy(const struct log *log, const struct buffer *first, struct log **ret);

/* -ENODATA if the log is empty. */
int log_peek_oldest(const struct log *log, struct log_frame *ret);
void log_drop_oldest(struct log *log, const struct log_frame *oldest);

/*
 * Appends the SEGMENT for a reader that starts at the tail or the head. 1 if it lacks some names or mappings.
 */
int log_describe(const struct log *log, uint64_t offset, struct buffer *buffer);

/* Tells the worker how far it can write without costing a reader anything, and what that one has taken. */
void log_set_room(struct log *log, uint64_t until, uint64_t taken);

void totals_add(struct totals *totals, const struct totals *from, const struct totals *to);
enum sinkd_completeness totals_completeness(const struct totals *totals);
void gap_put(struct buffer *buffer, const struct gap *gap);
