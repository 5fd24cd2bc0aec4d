/* SPDX-License-Identifier: MIT */
/* One pipe, fed from a log at its own pace. */
#pragma once

#include "caller.h"
#include "log.h"
#include "quota.h"

enum reader_start {
	READER_FROM_OLDEST,
	READER_FROM_NOW,
};

enum reader_state {
	READER_FOLLOWING, /* it takes whatever the log gains */
	READER_FINISHING, /* it knows where it ends */
	READER_CLOSING,   /* END is among its own frames */
	READER_RELAYING,  /* the broker has sent all, and the relay passes on the rest */
	READER_LINGERING, /* all is in the pipe, but the client may not have the pipe yet */
	READER_DONE,
};

struct stream_end {
	enum sinkd_reason reason;
	const char *message; /* may be NULL */
	bool cut_short;      /* for this reader alone, so that it gets a gap which the log does not have */
};

struct reader_setup {
	struct caller *caller;
	enum reader_start start;
	struct quotas *quotas;
	uint64_t readers_max; /* the caller's limits */
	uint64_t memory_max;
};

struct reader {
	TAILQ_ENTRY(reader) link;
	struct delivery *delivery;
	void (*progressed)(struct reader *reader); /* may free the reader */
	const struct log *log;
	struct reader_setup setup;
	struct charge charge;
	enum reader_state state;

	int socket; /* to its relay */
	struct event *writable;
	struct event *readable;
	bool received; /* the client has read from the pipe, so the bus no longer holds it */

	uint64_t offset;   /* of the next byte of the log to send */
	struct buffer own; /* frames for this reader alone, which go first */
	size_t own_sent;
	uint64_t taken; /* all bytes that were sent */
	struct charge own_charge;

	struct totals counted_from; /* the log's totals where its unbroken run began */
	struct totals carried;      /* what it carried before that run */
	uint64_t losing_since;      /* 0 unless it is owed a GAP */
	uint64_t lost_bytes;

	struct log_mark end;
	enum sinkd_reason reason;
	char *message;
	bool cut_short;
};

/* The caller gets the pipe's other end. In a flight recorder's log, dropped frames are no loss. */
int reader_new(struct event_base *loop, const struct log *log, const struct reader_setup *setup,
	       bool is_flight, struct reader **ret, int *ret_fd);
struct reader *reader_free(struct reader *reader);

/* Sends what the pipe has room for. */
void reader_pump(struct reader *reader);

/* Makes the log's present head the end of this stream, unless it has an end. */
void reader_finish(struct reader *reader, const struct stream_end *end);

/* Whether it has yet to send some of the log before this offset. */
bool reader_needs(const struct reader *reader, uint64_t offset);

/* The log is about to drop this frame. */
void reader_give_up(struct reader *reader, const struct log_frame *frame);
