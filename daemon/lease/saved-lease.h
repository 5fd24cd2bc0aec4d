/* SPDX-License-Identifier: MIT */
/*
 * A detached lease as plain data, for the next run of the daemon. docs/saved-state.md describes the format.
 */
#pragma once

#include "audit.h"
#include "ending.h"
#include "fd-store.h"
#include "fields.h"
#include "phase.h"

#define SAVED_STATE_VERSION 1

/* The parts of a lease's shelf. */
#define PART_STATE "state"
#define PART_LOG "log"
#define PART_TAIL "tail"
#define PART_TARGET "target" /* a parcel, with these slots: */
#define SLOT_PIDFD 0
#define SLOT_FILTERS 1

/* The part that holds a kept snapshot's log. The text lasts as long as the enclosing block. */
const char *part_of_snapshot(uint64_t number, char buffer[static PART_NAME_MAX]);
#define PART_SNAPSHOT(number) part_of_snapshot(number, (char[PART_NAME_MAX]){0})

/* What was settled when the lease was made. */
struct saved_request {
	uint64_t id;
	struct identity owner;
	bool exempt;
	struct lease_terms terms; /* its log_size is the one that the lease got */
	uint64_t duration_usec;
	struct spec spec;
	struct program program;
	struct task_id lineage[LINEAGE_MAX];
	size_t n_lineage;
	char cgroup[CGROUP_PATH_MAX];
};

struct saved_snapshot {
	uint32_t trigger;
	struct sinkd_wire_trigger cause;
};

/* What changes as it goes along. */
struct saved_course {
	enum progress progress;
	bool started;
	bool holding;   /* it has a grant */
	bool capturing; /* a worker has trace that is not in the log yet */
	bool ended;
	uint64_t phase_began;
	uint64_t waited_usec;
	uint64_t since_usec; /* these two are as the bus shows them */
	uint64_t deadline_usec;
	uint64_t first_grant_ticks;
	struct ticket_place place;
	struct permit permit;
	struct lease_usage usage;
	struct ending ending;
	struct saved_snapshot snapshots[SNAPSHOTS_MAX];
	size_t n_snapshots;
	uint64_t last_snapshot;
	uint64_t missed_snapshots;
};

struct saved_lease {
	struct saved_request request;
	struct saved_course course;
};

extern const struct field saved_lease_fields[];

void saved_lease_write(const struct saved_lease *saved, struct buffer *buffer);

/* Of each of the spec's routes, this gives only the sink's name. */
int saved_lease_read(const struct buffer *buffer, struct saved_lease *ret, struct failure *failure);

bool saved_course_equal(const struct saved_course *a, const struct saved_course *b);
