/* SPDX-License-Identifier: MIT */
/*
 * Follows the tasks that share one ETR, ETF or ETB, to tell whether the driver's races can have struck.
 *
 * The driver copies the sink when its last user stops, and takes the lock separately to test for
 * "last" and to let go. That loses trace in two ways, without a flag:
 *
 *  - Two CPUs stop together, and each leaves the copy to the other.
 *  - A CPU starts between another's copy and its letting go. The sink stays stopped, and the next copy
 *    delivers the previous chunk again, or nothing if that was empty.
 *
 * A repeated chunk is known by its bytes. Every other loss ends with a stop that brings no chunk, while no
 * other CPU is certain to be using the sink, and while another stop may be under way or the sink may be
 * stuck. Such a stop is a doubt.
 *
 * The records leave room for error. A CPU takes the sink between its ITRACE_START record and its switch-in.
 * It stops after its switch-out, and that is known to be over only when the CPU or the task is seen again. A
 * task that exits stops at any time between its last record and its EXIT, so the stops that it seemed to
 * cover are judged again then.
 */
#pragma once

#include "clock.h"
#include "cpus.h"
#include "fingerprint.h"

/* Far longer than any stop takes, even on an emulated CPU. */
#define RACE_MARGIN_NSEC (NSEC_PER_SEC / 4)

struct moment {
	uint64_t time;
	uint32_t cpu;
	uint32_t tid;
	bool anchor; /* the task is an exact drain's anchor, whose own trace does not matter */
};

/* One CPU's latest use of the sink. A time that has not come is UINT64_MAX. */
struct sink_use {
	uint32_t tid;
	uint64_t taken_by;     /* it was certain to have the sink by then */
	uint64_t seen_at;      /* its stop began no sooner */
	uint64_t copies_after; /* it cannot have been the last user before then */
	uint64_t exposed_from; /* from then on, its stop is a doubt unless another CPU covers it */
	uint64_t outlasted_at; /* when another use ended that may have lain wholly within its copy, or 0 */
	uint64_t left_at;
};

/* Doubts about stops that are over. A chunk from a CPU that outlasted them all can still clear them. */
struct doubts {
	bool any;
	uint64_t first_stop;
	uint64_t last_taken;
};

/* With just its name, it is an idle sink. */
struct race {
	const char *sink;
	struct cpuset running;
	struct cpuset leaving;  /* CPUs whose stop may still be under way */
	struct cpuset doubtful; /* those of them whose stop is a doubt unless it brings a chunk */
	struct cpuset copying;  /* the one of them that brought the last chunk */
	struct doubts doubts;
	bool may_repeat;       /* a CPU may have started during the last chunk's copy */
	bool may_stick;        /* or during a copy that was empty */
	bool blind;            /* the events are being disabled, which stops CPUs without a record */
	bool unsaved;          /* the target has run since the last copy */
	uint64_t since;        /* when it began to */
	uint64_t judged_since; /* when the trace began that the last verdict was about */
	struct fingerprint last_chunk;
	struct sink_use uses[CPUS_MAX];
};

/* Those that return bool say whether trace may have been lost since race->judged_since. */
bool race_start(struct race *race, struct moment at);
bool race_switch_out(struct race *race, struct moment at);
bool race_exit(struct race *race, struct moment at);

/* A switch-in, or any other record that a task writes only while its tracer runs. */
void race_sighting(struct race *race, struct moment at);

/* The CPU went from one traced task straight to another, and the kernel left the event running. */
void race_resume(struct race *race, struct moment at);

/* These CPUs have gone on to other tasks, so their stops are over. */
bool race_stops_are_over(struct race *race, struct cpuset cpus);

enum freshness {
	COPY_FRESH,
	COPY_DOUBTFUL, /* trace from before it, or from during it, may be missing */
	COPY_REPEATED, /* the previous chunk again, in place of trace that was lost */
	COPY_IDLE,     /* only an anchor has used the sink */
};

enum freshness race_copy(struct race *race, struct moment at, const struct span *chunk, bool truncated);

/* Records are missing, so the target may have run unseen. */
void race_lose_track(struct race *race);

/* Gives up waiting for the chunks that could clear the doubts. */
bool race_settle(struct race *race);

/* Before the events are disabled, and after their last records. */
void race_begin_disable(struct race *race);
bool race_end_disable(struct race *race);
