/* SPDX-License-Identifier: MIT */
/*
 * A frame is opened, its rest is loaded or moved elsewhere, and it is closed. Opening reads all of a frame
 * but a large chunk's trace, which can then reach a file without passing through memory. Each step can be
 * repeated after SINKD_ERROR_AGAIN.
 */
#pragma once

#include "parse.h"

enum reader_stage {
	STAGE_STREAM_HEADER,
	STAGE_BETWEEN_FRAMES,
	STAGE_OPENING,
	STAGE_OPEN,
};

enum inference {
	INFERRED_NOTHING,
	INFERRED_GAP_DUE,
	INFERRED_END_DUE, /* the gap has been given, and the END that it stands before has not */
	INFERRED_GIVEN,
};

struct sinkd_reader {
	unsigned refs; /* the caller's, and a writer's */
	int fd;
	bool local; /* the traced processes and kernel are this machine's, now */
	enum reader_stage stage;
	struct sinkd_error failure; /* final */

	struct buffer raw; /* the frame so far, with its header */
	uint64_t unread;   /* of the open frame, with its padding */
	bool loading;      /* a load stopped half-way, and the frame is unusable until it is finished */
	uint64_t position; /* where the last closed frame ends in the stream */
	struct frame_parser parser;
	struct sinkd_totals totals;

	/* A gap that the reader infers from the way the stream ended. */
	struct {
		enum inference state;
		struct sinkd_frame frame;
		struct sinkd_gap gap;
		char message[sizeof(struct sinkd_error)];
	} inferred;
};

DEFINE_CLEANUP(struct sinkd_reader *, sinkd_reader_free)

/* 1 with a frame open, or 0 after END. */
int reader_open_frame(struct sinkd_reader *reader, struct sinkd_error *error);
int reader_load_rest(struct sinkd_reader *reader, struct sinkd_error *error);
int reader_skip_rest(struct sinkd_reader *reader, struct sinkd_error *error);
/* Parses the open frame again, after its bytes have moved or changed. */
int reader_parse(struct sinkd_reader *reader, struct sinkd_error *error);
/*
 * Returns the frame, or NULL for one that callers are not shown: HOST, ORIGIN, an unknown type, or an END
 * that waits for an inferred gap.
 */
const struct sinkd_frame *reader_close_frame(struct sinkd_reader *reader);

/* Once the stream is over, returns any inferred gap, then the END that waited for it, then NULL. */
const struct sinkd_frame *reader_take_inferred(struct sinkd_reader *reader);
/* After END, fails if the input goes on, as when two streams were joined. It consumes nothing. */
int reader_check_nothing_follows(const struct sinkd_reader *reader, bool await_close,
				 struct sinkd_error *error);

/* Reports a read or splice of the reader's fd that gave 0 or -1. */
int reader_report_short_read(struct sinkd_reader *reader, ssize_t result, struct sinkd_error *error);
