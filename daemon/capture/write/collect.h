/* SPDX-License-Identifier: MIT */
/* Takes records and trace out of the rings, shows them to the tracker, and writes them to the log. */
#pragma once

#include "events.h"
#include "log-writer.h"
#include "tracker.h"

struct collector {
	struct events *events;
	struct tracker *tracker;
	struct log_writer *writer;
	struct backlog backlog;
	struct buffer *forks;        /* if set, it gets the pid_t of each new process */
	struct buffer *for_triggers; /* if set, it gets a copy of each hit, and of each record that describes
					tasks */
	uint64_t n_overflows;        /* how often a ring may have dropped records */
	uint64_t n_records;          /* collected so far */
	bool started;                /* while false, only names and mappings reach the log */
	bool stray;                  /* the kernel has enabled events while stopped, as an exec does */
};

void collector_done(struct collector *collector);

/* Writes a WINDOW frame, and from there on passes or discards trace. */
void collector_set_started(struct collector *collector, bool started);

/* Gives the triggers the synthesized records in the frames from this offset of the writer's on. */
void collector_show_frames(struct collector *collector, size_t start);

/* Turns what the rings held at the time of the call into frames, and frees its room. */
int collect(struct collector *collector);

/* Finds the target without taking the time to write anything. */
int collect_peek(struct collector *collector, struct whereabouts *ret);

/* Turns off the events that came on while stopped, and discards what they made. */
int collect_strays(struct collector *collector);
