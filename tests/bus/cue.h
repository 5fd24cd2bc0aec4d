/* SPDX-License-Identifier: MIT */
/*
 * How a test directs the stand-in worker. Left alone, it keeps to the protocol, and writes one small
 * chunk at each drain. Chunks are numbered from 0 in each grant.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Names the folder that holds the two files below. */
#define STAGE_VARIABLE "SINKD_TEST_STAGE"

/*
 * By target, which is 0 when CPU-wide and for a group: a socket that takes a cue, and gives a struct
 * cue_answer.
 */
#define STAGE_SOCKET "worker-%d"

/* If this file exists, the worker acts on the cue in it before it is ready. */
#define STAGE_OPENING "opening-%d"

/* Looking up this user opens the fifo of that name, and takes until the test has closed it. */
#define SLOW_USER "slow-user"

#define DRAINED_CHUNK_SIZE 100

enum cue_kind {
	CUE_NOTHING,
	CUE_WRITE, /* count chunks of that size, and a report after each */
	CUE_GAP,   /* a sink wrap */
	CUE_FIRE,  /* the trigger whose index is `count`, after a chunk if there is a size */
	CUE_MISS,  /* count triggers */
	CUE_TARGET_GONE,
	CUE_BUSY,      /* fail because of a user outside sinkd */
	CUE_FAIL,      /* after writing a chunk that only the report of its failure covers */
	CUE_CHILDREN,  /* at its end, say that traced tasks live on */
	CUE_EXEC,      /* the kernel enables the events, if they wait for an exec */
	CUE_MAP,       /* count RECORDS frames, each of that size */
	CUE_OUTDATED,  /* fail so as to be replaced, at the cost of the gap whose cause is `count` */
	CUE_NO_TARGET, /* fail because there is no task to open events on */
	CUE_CRASH,     /* after writing a chunk that it does not report */
	CUE_EXIT,      /* with 0, unasked */
	CUE_HANG,
	CUE_CRAWL, /* for `count` seconds, do nothing but report progress */
	CUE_PAUSE, /* until the next cue */
	CUE_SHORT_REPORT,
	CUE_UNKNOWN_REPORT,
	CUE_UNASKED_DONE,
	CUE_OFFSET_AHEAD,
	CUE_OFFSET_BEHIND,
	CUE_TORN_FRAME,
	CUE_FORGED_END,
};

struct cue {
	enum cue_kind kind;
	uint32_t count;
	uint32_t size;
};

struct cue_answer {
	pid_t pid;
	enum {
		STAND_IN_STOPPED,
		STAND_IN_ARMED, /* started, but waiting for an exec */
		STAND_IN_TRACING,
	} state;
	bool may_brake; /* as in its order */
};

/* Every byte of a chunk. Never 0, which is what a hole in the log would read as. */
static inline uint8_t chunk_filler(uint64_t number)
{
	return (uint8_t)(number % 255 + 1);
}
