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
 * Both need two tasks on two CPUs. A CPU may be using the sink from its ITRACE_START record until a little
 * after its AUX record, but is certain to be using it only from its switch-in to its switch-out. No trace is
 * lost as long as some CPU is certain to be using the sink at every stop up to the next copy.
 */
#pragma once

#include "clock.h"
#include "cpus.h"
#include "record.h"

/* Far longer than any stop takes, even on an emulated CPU. */
#define RACE_MARGIN_NSEC (NSEC_PER_SEC / 4)
#define FINGERPRINT_BYTES 1024U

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
	struct cpuset certain;         /* running CPUs that are certain to be using the sink */
	struct cpuset certain_at_stop; /* certain CPUs that were so at every stop since the last copy */
	struct cpuset overtaken;       /* CPUs since whose last record another CPU has started */
	struct cpuset outlasted;       /* overtaken CPUs during whose copy a whole run may have fallen */
	uint64_t outlasted_at;
	bool unsaved;   /* something has run since the last copy */
	bool contested; /* a second CPU may have had a part in the unsaved trace */
	bool stopped_since_copy;
	bool restarted;          /* a CPU has started after a stop that brought no copy */
	unsigned suspect_copies; /* how many of the next copies could be repeats */
	bool stop_may_linger;    /* the driver may still be busy with last_stop */
	bool blind;              /* the events are being disabled, which stops CPUs without a record */
	uint64_t since;          /* when the unsaved trace began */
	struct moment last_stop;
	struct fingerprint last_chunk;
};

/* Those that return bool say whether trace may have been lost since race->since. */
bool race_start(struct race *race, struct moment at);
void race_switch_in(struct race *race, unsigned cpu);
bool race_switch_out(struct race *race, struct moment at);
bool race_exit(struct race *race, struct moment at);

/* The CPU went from one traced task straight to another, and the kernel left the event running. */
void race_resume(struct race *race, unsigned cpu);

enum freshness {
	COPY_FRESH,
	COPY_DOUBTFUL, /* another task may have come and gone while the sink was stopped for it */
	COPY_REPEATED, /* the previous chunk again, in place of trace that was lost */
};

enum freshness race_copy(struct race *race, struct moment at, const struct span *chunk, bool truncated);

/* Judges the runs since the last copy, once no CPU is running. */
bool race_settle(struct race *race);

/* Before the events are disabled, and after their last records. */
void race_begin_disable(struct race *race);
bool race_end_disable(struct race *race);
