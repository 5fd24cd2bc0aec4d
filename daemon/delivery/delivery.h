/* SPDX-License-Identifier: MIT */
/* A log and its readers: what is sent, and what is kept. */
#pragma once

#include "reader.h"
#include "snapshots.h"

enum retention {
	RETAIN_UNREAD,  /* until the readers have it */
	RETAIN_BACKLOG, /* for readers yet to come */
	RETAIN_FLIGHT,  /* only the newest */
};

struct delivery_setup {
	enum retention retention;
	uint64_t capacity; /* beyond this, frames go even if a reader needs them */
	uint64_t flight_size;
};

/* Embedded in its owner. */
struct delivery {
	struct event_base *loop;
	struct delivery_setup setup;
	void (*reader_finished)(struct delivery *delivery);
	struct log *log;
	struct snapshots snapshots;
	TAILQ_HEAD(, reader) readers; /* oldest first */
	struct stream_end end;        /* its reason is none until the delivery is closed */
};

/* The most memory that such a delivery holds. */
uint64_t delivery_memory_max(const struct delivery_setup *setup);

int delivery_init(struct delivery *delivery, struct event_base *loop, const struct delivery_setup *setup,
		  void (*reader_finished)(struct delivery *));
void delivery_done(struct delivery *delivery);

/* Replaces the log of a new delivery with one that an earlier run has left. See log_reopen. */
int delivery_resume(struct delivery *delivery, int log_fd, int checkpoint_fd);
int delivery_resume_kept(struct delivery *delivery, int log_fd, uint32_t trigger,
			 const struct sinkd_wire_trigger *cause, const struct snapshot_payer *payer);

/* Returns the reading end of a pipe. A snapshot ends at the log's present head. -EDQUOT for one too many. */
int delivery_open_stream(struct delivery *delivery, const struct reader_setup *setup, bool snapshot);

/* Likewise for a snapshot that a trigger has kept. */
int delivery_open_kept(struct delivery *delivery, const struct reader_setup *setup,
		       const struct snapshot *snapshot);

/* It is freed once nobody reads it. */
void delivery_discard_kept(struct delivery *delivery, struct snapshot *snapshot);

/* Call when the log has grown or a reader was changed. */
void delivery_update(struct delivery *delivery);

/* Ends the streams of one caller at the log's present head. */
void delivery_finish(struct delivery *delivery, const struct caller *caller, const struct stream_end *end);

/* The log is whole, so all streams end at its head, later ones too. The message must outlast the delivery. */
void delivery_close(struct delivery *delivery, enum sinkd_reason reason, const char *message);

/* Of the whole log. One that was closed without any trace is not complete, as libsinkd also judges. */
enum sinkd_completeness delivery_completeness(const struct delivery *delivery);

/* Cuts short the streams of every uid but this. */
void delivery_cut_others(struct delivery *delivery, uid_t uid);

struct reader_census {
	unsigned readers;
	unsigned unsent;
	unsigned unreceived;
	unsigned unreceived_of_uid;
	unsigned unreceived_of_caller;
};

/* Adds this delivery's readers to the counts. The caller may be NULL. */
void delivery_count(const struct delivery *delivery, const struct caller *caller,
		    struct reader_census *census);
