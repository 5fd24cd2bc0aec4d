/* SPDX-License-Identifier: MIT */
/* One CPU's events, of every traced thread, and the rings that they share. */
#pragma once

#include "attr.h"
#include "failure.h"
#include "libperf.h"
#include "race.h"
#include "record.h"

struct event {
	struct perf_evsel *handle;
	enum role role;
	unsigned cpu;
	uint64_t id;
};

struct ring {
	unsigned cpu;
	struct buffer events;      /* of struct event */
	size_t watched;            /* the tasks of every event before this one are gone */
	struct perf_mmap *records; /* NULL until the first event comes */

	uint8_t *aux; /* NULL on a CPU that is not traced */
	uint64_t aux_size;
	uint64_t aux_next;         /* where the next chunk should begin */
	uint64_t aux_tails[2];     /* what the kernel was last told, and before that */
	uint64_t aux_base;         /* keeps offsets rising when the CPU is reopened */
	uint64_t first_ids[ROLES]; /* the SEGMENT's, which stand for those of a reopened CPU too */
	bool reopened;

	struct sinkd_wire_tracer tracer;
	uint32_t trace_id; /* 0 until the tracer first starts */

	uint64_t trace_bytes; /* since the drain timer last looked */
	uint64_t record_bytes;
	uint64_t untraced_nsec; /* the target's time here that is accounted for */
	uint64_t checked;       /* when its coverage last was */
};

/* Opens it disabled. -ESRCH if the thread is gone. */
int event_open(const struct spec *spec, enum role role, pid_t tid, unsigned cpu, struct event *ret,
	       struct failure *failure);
void event_close(struct event *event);

/* Takes the event, even on failure. The first one maps the rings, so on a traced CPU it is the trace. */
int ring_attach(struct ring *ring, const struct spec *spec, struct event event, struct failure *failure);
void ring_close(struct ring *ring);

int ring_enable(const struct ring *ring, enum role role);
int ring_disable(const struct ring *ring, enum role role);

/* How long the events of this role have been on the CPU, in all. */
uint64_t ring_time_running(const struct ring *ring, enum role role);

/* The fd to poll for records, or -1 once every task is gone. Call ring_watch_next on its POLLHUP. */
int ring_watched_fd(struct ring *ring);
void ring_watch_next(struct ring *ring);

/* Moves the records to the backlog. 1 if the ring was so full that the kernel may have dropped some. */
int ring_read(struct ring *ring, struct backlog *backlog);

struct span ring_chunk(const struct ring *ring, const struct record_aux *aux);

/* The chunk took all the room that older chunks had left it. */
bool ring_was_full(const struct ring *ring, const struct record_aux *aux);

/* Half of the AUX ring or more awaits collection. */
bool ring_is_crowded(const struct ring *ring);

/* Gives the kernel back the AUX bytes before aux_next. */
void ring_release(struct ring *ring);

static inline struct event *ring_events(const struct ring *ring)
{
	return (struct event *)ring->events.data;
}

static inline size_t ring_count(const struct ring *ring)
{
	return ring->events.size / sizeof(struct event);
}
