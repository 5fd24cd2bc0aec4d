/* SPDX-License-Identifier: MIT */
/* The worker's end of the log and of the broker's socket. */
#pragma once

#include "buffer.h"
#include "copiers.h"
#include "protocol.h"
#include "record.h"
#include "trim.h"

/* Embedded in whatever must approve of frames before the broker hears of them. */
struct log_gate {
	/* 1 to let them pass, and an error to withhold them. Unless it is urgent, 0 puts the question off. */
	int (*check)(struct log_gate *gate, bool urgent);
};

struct log_writer {
	struct log_gate *gate;   /* may be NULL */
	bool readers_are_traced; /* in the kernel too, as they are in a CPU-wide session */
	struct buffer frames;    /* not yet in the log */
	struct buffer
		copies; /* of struct copy: large chunks that have a place in the log, but are not yet in it */
	struct copiers *copiers;
	uint64_t offset;
	uint64_t whole; /* the end of the last frame that was written in full */
	uint64_t reported;
	uint64_t reported_at; /* CLOCK_MONOTONIC */
	const struct capture_control *control;
	struct log_trim trim;
	uint64_t trimmed_at; /* the offset when the log was last trimmed */
	uint64_t page_end;   /* of the huge page that the frames have reached, if the log can have one */
	int error;           /* the first failure to write, after which nothing is written */
};

int log_writer_open(struct log_writer *writer, uint64_t offset);
void log_writer_close(struct log_writer *writer);

/*
 * Ends the frame that was begun at `start` with these bytes, which must last until the next sync or
 * report.
 */
void log_writer_end_frame(struct log_writer *writer, size_t start, const struct span *bytes);

/* Finishes reading the bytes that log_writer_end_frame was given. */
void log_writer_sync(struct log_writer *writer);

/* Writes the frames and tells the broker. CAPTURE_WROTE is left out when there is nothing new. */
int log_writer_report(struct log_writer *writer, enum capture_report_kind kind);

/* Likewise for a report that says more than its kind. */
int log_writer_send(struct log_writer *writer, struct capture_report *report);

/* Reports CAPTURE_WROTE, unless there was a report a moment ago and little has been written since. */
int log_writer_report_soon(struct log_writer *writer);

/* Answers CAPTURE_FINISH. */
int log_writer_report_finish(struct log_writer *writer, bool tasks_alive);

/* Writes what frames it still can, and tells the broker where the last whole one ends. */
void log_writer_report_failure(struct log_writer *writer, const struct failure *failure,
			       enum sinkd_gap_cause outdated);

/* How much more the log takes before the first reader loses trace. UINT64_MAX without a reader. */
uint64_t log_writer_room(const struct log_writer *writer);

/*
 * When to call log_writer_report_soon again: to catch up, or to trim what the reader has taken. Or
 * UINT64_MAX.
 */
uint64_t log_writer_next_due(const struct log_writer *writer);
