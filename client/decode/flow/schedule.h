/* SPDX-License-Identifier: MIT */
/* Takes turns between the CPUs' lanes by time, so that each thread's trace is followed in its own order. */
#pragma once

#include "cpuset.h"
#include "lane.h"

struct scheduled_cpu;

struct schedule {
	struct lane_context context;
	struct scheduled_cpu *cpus[CPUS_MAX];
	struct buffer busy; /* pointers to those that have trace to follow */

	struct queue switches; /* of items that the trace has not reached */
	struct queue losses;   /* likewise, of times */
	uint64_t newest_record;
	uint64_t newest_chunk;

	/* Trace is held back until none that is earlier can still come. */
	uint64_t held_bytes;
	uint64_t largest_chunk;
	struct cpuset rings;
	bool in_order;
	bool holds_back;

	uint64_t n_sources; /* that were ever added */
	uint64_t followed_bytes;
	enum sinkd_timing timing;
	int error; /* 0 or -ENOMEM */
};

enum schedule_goal {
	SCHEDULE_MAKE_ROOM, /* more input is at hand */
	SCHEDULE_CATCH_UP,  /* the input is idle */
	SCHEDULE_FINISH,    /* the input has ended */
};

void schedule_init(struct schedule *schedule, struct catalog *catalog);
void schedule_done(struct schedule *schedule);

/* Give it every item in order. Of a chunk it only sets the start, which parsing needs. */
void schedule_note(struct schedule *schedule, struct item item);
/* Takes a chunk that has been parsed. */
void schedule_add_chunk(struct schedule *schedule, struct chunk *chunk);

/* Follows trace until the goal is reached, and is then false, or until a chunk is used up. */
bool schedule_run(struct schedule *schedule, enum schedule_goal goal);

/* Ends every thread's stack. */
void schedule_close(struct schedule *schedule);
