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

struct sinkd_reader {
	unsigned refs; /* the caller's, and a writer's */
	int fd;
	bool local; /* straight from the daemon, so its processes and kernel are this machine's */
	enum reader_stage stage;
	struct sinkd_error failure; /* final */

	struct buffer raw; /* the frame so far, with its header */
	uint64_t unread;   /* of the open frame, with its padding */
	bool loading;      /* a load is part done: the frame is not to be used until it is finished */
	struct frame_parser parser;
};

DEFINE_CLEANUP(struct sinkd_reader *, sinkd_reader_free)

/* 1 with a frame open, or 0 after END. */
int reader_open_frame(struct sinkd_reader *reader, struct sinkd_error *error);
int reader_load_rest(struct sinkd_reader *reader, struct sinkd_error *error);
int reader_skip_rest(struct sinkd_reader *reader, struct sinkd_error *error);
/* Gives the frame, or NULL if it is not for the caller's eyes. */
const struct sinkd_frame *reader_close_frame(struct sinkd_reader *reader);

/* Reports a read or splice of the reader's fd that gave 0 or -1. */
int reader_report_short_read(struct sinkd_reader *reader, ssize_t result, struct sinkd_error *error);
