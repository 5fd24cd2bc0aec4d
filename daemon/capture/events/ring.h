/* SPDX-License-Identifier: MIT */
/* One CPU's events, of every traced thread, and the two rings that they share: for records and for trace. */
#pragma once

#include "attr.h"
#include "failure.h"
#include "libperf.h"
#include "record.h"
#include "tracepoint.h"

/*
 * Each wakeup and each exit makes the target's CPU walk all of a ring's events, which many threads make
 * costly.
 */
struct event_style {
	bool eager;  /* every record wakes a poll, so the worker can sleep for as long as the target does */
	bool merged; /* the tracking event also does the work of ROLE_SWITCHES, even while stopped */
	struct signal_tracepoint crash; /* what ROLE_CRASH opens */
};

struct event {
	struct perf_evsel *handle;
	enum role role;
	unsigned cpu;
	uint64_t id;
};

struct ring {
	unsigned cpu;
	struct buffer events;      /* of struct event */
	size_t watched;            /* index of the first event whose tasks may still be alive */
	struct perf_mmap *records; /* NULL until the first event is attached */
	struct event anchor;       /* of an exact drain, or all zeros */

	uint8_t *aux; /* NULL on a CPU that is not traced */
	uint64_t aux_size;
	uint64_t aux_next;         /* where the next chunk should begin */
	uint64_t aux_tails[2];     /* the last two tails that the kernel was given, the newest first */
	uint64_t aux_base;         /* added to offsets, to keep them rising when the CPU is reopened */
	uint64_t first_ids[ROLES]; /* the ids in the SEGMENT, which readers know */
	uint64_t running_id;       /* of the trace event that last started here; 0 if that is not known */
	uint64_t unannounced_from; /* the SEGMENT lacks the ids from this one on; 0 while it has them all */

	struct sinkd_wire_tracer tracer;
	uint32_t trace_id; /* 0 until the tracer first starts */

	uint64_t trace_bytes; /* taken since the last events_clear_intake */
	uint64_t record_bytes;
};

/* Opens the event disabled. -ESRCH if the thread is gone. */
int event_open(const struct spec *spec, enum role role, pid_t tid, unsigned cpu, struct event_style style,
	       struct event *ret, struct failure *failure);
void event_close(struct event *event);

/* Takes the event, even on failure. The first event maps the rings, so attach a trace event first. */
int ring_attach(struct ring *ring, const struct spec *spec, struct event event, struct failure *failure);
void ring_close(struct ring *ring);

/* Gives an anchor's thread a trace event on the ring's CPU. Enabling it once more undoes a truncation. */
int ring_open_anchor(struct ring *ring, const struct spec *spec, pid_t tid, struct failure *failure);
int ring_enable_anchor(const struct ring *ring);

/* Enables or disables the events of this role. */
int ring_switch(const struct ring *ring, enum role role, bool on);

/*
 * Makes a running tracer hand over its trace as a chunk and go on. It loses nothing if the sink is its
 * own.
 */
int ring_publish(const struct ring *ring, const struct spec *spec);

/* How long the events of this role have been on the CPU, in all. */
uint64_t ring_time_running(const struct ring *ring, enum role role);

/* Returns once a context switch that is under way on the CPU has written all its records. */
void ring_await_switch(const struct ring *ring);

/* The fd to poll for records, or -1 once every task is gone. Call ring_watch_next on its POLLHUP. */
int ring_watched_fd(struct ring *ring);
void ring_watch_next(struct ring *ring);

/* Moves the records to the backlog. 1 if the ring was so full that the kernel may have dropped some. */
int ring_read(struct ring *ring, struct backlog *backlog);

/* The id that readers know an event by. It differs from the kernel's for one that came after the SEGMENT. */
uint64_t ring_announced_id(const struct ring *ring, uint64_t id);

/* Call before events are attached that the SEGMENT does not list. */
void ring_close_announcement(struct ring *ring);

struct span ring_chunk(const struct ring *ring, const struct record_aux *aux);

/* Whether the chunk took all the room that older chunks had left it. */
bool ring_was_full(const struct ring *ring, const struct record_aux *aux);

/* Learns the trace ID from a record, or steps past its chunk. ring_release then frees such chunks' room. */
void ring_note(struct ring *ring, const struct record *record);
void ring_release(struct ring *ring);

/* How much trace the kernel has handed over so far. Any thread may ask. */
uint64_t ring_head(const struct ring *ring);

/* Likewise for records. */
uint64_t ring_record_head(const struct ring *ring);

/* How much of the AUX ring awaits collection. Any thread may ask. */
uint64_t ring_unread(const struct ring *ring);

static inline struct event *ring_events(const struct ring *ring)
{
	return (struct event *)ring->events.data;
}

static inline size_t ring_count(const struct ring *ring)
{
	return ring->events.size / sizeof(struct event);
}
