/* SPDX-License-Identifier: MIT */
/* The kernel's records, as our attrs shape them, and their merging from many rings into time order. */
#pragma once

#include <linux/perf_event.h>
#include <sinkd/stream.h>

#include "buffer.h"

struct record_aux {
	uint64_t offset;
	uint64_t size;
	uint64_t flags;
};

/* The bytes of a chunk. They lie in two parts where the chunk wraps round the end of its ring. */
struct span {
	const uint8_t *data[2];
	size_t size[2];
};

struct record {
	struct perf_event_header header;
	struct sinkd_wire_sample_id sample; /* its cpu is the ring's */
	union {
		struct record_aux aux; /* PERF_RECORD_AUX */
		uint64_t hardware_id;  /* PERF_RECORD_AUX_OUTPUT_HW_ID */
		uint64_t n_lost;       /* PERF_RECORD_LOST */
		uint64_t ip;           /* PERF_RECORD_SAMPLE */
	};
	bool from_anchor; /* of an exact drain, which is no part of the target */
	size_t position;  /* of its bytes in the backlog */
};

/* -EBADMSG if the record is too short for its type. */
int record_parse(const struct perf_event_header *header, unsigned cpu, struct record *ret);

/* Replaces the event id in a record's bytes. */
void record_set_id(uint8_t *bytes, uint64_t id);

/* Whether it tells of names, mappings or namespaces. Later trace needs those even from while stopped. */
bool record_describes_tasks(const struct record *record);

/* What every sample begins with: the header, an id, an address, the task, the time and the CPU. */
#define SAMPLE_HEAD_SIZE 48U

/* Whether it is a sample of a trigger's event. Those of the sampling events have only a period after the
 * head. */
static inline bool record_is_hit(const struct record *record)
{
	return record->header.type == PERF_RECORD_SAMPLE &&
	       record->header.size > SAMPLE_HEAD_SIZE + sizeof(uint64_t);
}

/* Whether readers may get the record. A sample at a kernel address needs `kernel`. */
bool record_is_deliverable(const struct record *record, bool kernel);

/* Records that were taken from the rings and are not yet dealt with. */
struct backlog {
	struct buffer bytes;
	struct buffer records; /* of struct record */
	struct buffer spare;
	uint64_t newest; /* the latest time in any record so far */
};

int backlog_add(struct backlog *backlog, const struct perf_event_header *header, unsigned cpu);

/* Sorts by time, and returns how many records lie at or before the horizon. */
size_t backlog_sort(struct backlog *backlog, uint64_t horizon);
void backlog_drop(struct backlog *backlog, size_t n);
void backlog_done(struct backlog *backlog);

static inline struct record *backlog_at(const struct backlog *backlog, size_t index)
{
	return (struct record *)backlog->records.data + index;
}

static inline size_t backlog_count(const struct backlog *backlog)
{
	return backlog->records.size / sizeof(struct record);
}
