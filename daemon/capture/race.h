/* SPDX-License-Identifier: MIT */
/*
 * Follows the tasks that share one ETR, ETF or ETB, to tell whether the driver's races can have struck.
 *
 * The driver copies the sink when its last source stops, and takes the lock separately to test for
 * "last" and to let go. That loses trace in two ways, without a flag:
 *
 *  - Two CPUs stop together, and each leaves the copy to the other.
 *  - A CPU starts between another's copy and its letting go. The sink stays stopped, and the next copy
 *    delivers the previous chunk again, or nothing if that was empty.
 *
 * Both need two tasks on two CPUs. A CPU surely has the sink from its switch-in record to its switch-out
 * record, and may have it from its ITRACE_START until a little after its AUX record. Trace is safe as
 * long as sure holders overlap all the way to a fresh copy.
 */
#pragma once

#include "clock.h"
#include "cpuset.h"

/* Far longer than any stop takes, even on an emulated CPU. */
#define RACE_MARGIN_NSEC (NSEC_PER_SEC / 4)
#define FINGERPRINT_BYTES 1024U

/* A chunk in a ring, where it may wrap round the end. */
struct span {
	const uint8_t *data[2];
	size_t size[2];
};

struct fingerprint {
	uint64_t size;
	bool truncated;
	uint8_t head[FINGERPRINT_BYTES];
	uint8_t tail[FINGERPRINT_BYTES]; /* ends at the array's end */
};

struct moment {
	uint64_t time;
	uint32_t cpu;
	uint32_t tid;
};

/* All zeros is an idle sink. */
struct race {
	struct cpuset running;
	struct cpuset holding;      /* those of the running that surely have the sink */
	struct cpuset held_at_stop; /* those of the holding that had it at every stop since the copy */
	struct cpuset overtaken;    /* since such a CPU's last record, another has started or switched in */
	struct cpuset outlasted;    /* and then stopped, perhaps all during this one's copy */
	uint64_t outlasted_at;
	bool unsaved;   /* something has run since the last copy */
	bool contested; /* and a second CPU may have been involved */
	bool stopped_since_copy;
	bool restarted;          /* a start has followed such a stop */
	unsigned suspect_copies; /* how many of the next copies could be repeats */
	bool stop_may_linger;
	bool blind;     /* sources are being disabled, which leaves no record */
	uint64_t since; /* when the unsaved trace began */
	struct moment last_stop;
	struct fingerprint last_chunk;
};

/* Those that return bool say whether trace may have been lost since race->since. */
bool race_start(struct race *race, struct moment at);
void race_hold(struct race *race, unsigned cpu);
bool race_switch_out(struct race *race, struct moment at);
bool race_exit(struct race *race, struct moment at);

/* The CPU went from one traced task straight to another, and the kernel left the event running. */
void race_resume(struct race *race, unsigned cpu);

enum copy {
	COPY_FRESH,
	COPY_DOUBTFUL, /* another task may have come and gone while the sink was stopped for it */
	COPY_REPEATED, /* it stands for trace that was lost */
};

enum copy race_copy(struct race *race, struct moment at, const struct span *chunk, bool truncated);

/* The verdict on what has stopped so far. */
bool race_settle(struct race *race);

/* Before the events are disabled, and after their last records. */
void race_begin_disable(struct race *race);
bool race_end_disable(struct race *race);
