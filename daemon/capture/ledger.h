/* SPDX-License-Identifier: MIT */
/* Reads the records in time order, to know where the target runs and what was lost. It does no I/O. */
#pragma once

#include "gaps.h"
#include "race.h"
#include "record.h"
#include "spec.h"

#define EXECS_MAX 64

struct ledger_cpu {
	struct race *race; /* NULL if the CPU is not traced, or cannot race */
	uint32_t tid;      /* the last traced task on it */
	uint64_t started;  /* when its tracer last did */
	bool tracing;
	uint64_t left_at;
	bool just_left; /* the last thing it did was to switch out a traced task, with no chunk */
};

struct whereabouts {
	struct cpuset running; /* a target's task is on the CPU */
	struct cpuset waiting; /* one was preempted there */
};

struct ledger {
	const struct spec *spec;
	struct gaps *gaps;
	struct cpuset covered;
	uint32_t own_pid;
	int64_t clock_offset; /* from perf's clock to CLOCK_MONOTONIC */
	bool live;            /* every event should be enabled */

	/* Findings. The worker clears those that it acts on. */
	struct whereabouts target;
	struct cpuset heard;    /* a record came */
	struct cpuset disabled; /* the kernel may have turned an event off */
	struct cpuset overrun;  /* and its ring was full */
	struct cpuset paused;   /* CPU-wide: set by the worker, until the tracer starts again */
	bool intruded;          /* another task came in on such a CPU */
	bool exec_seen;
	uint64_t last_company; /* CLOCK_MONOTONIC when one task last came in after another, or 0 */

	uint32_t last_tid;
	struct cpuset used; /* CPUs that have traced a task */

	enum sinkd_gap_cause last_truncation; /* SINKD_GAP_UNKNOWN before the first */
	uint32_t execs[EXECS_MAX];            /* tasks between an exec and its first mapping */
	size_t n_execs;
	struct race *races;
	size_t n_races;
	struct ledger_cpu cpus[CPUS_MAX];
};

int ledger_init(struct ledger *ledger, const struct spec *spec, const struct cpuset *covered,
		struct gaps *gaps);
void ledger_done(struct ledger *ledger);

/* A record that is no younger than `now` carries this time. */
void ledger_align_clocks(struct ledger *ledger, uint64_t perf_time, uint64_t now);

/* Any record but AUX. Outside a window, only ledger_note_exec applies. */
void ledger_note(struct ledger *ledger, const struct record *record);
void ledger_note_exec(struct ledger *ledger, const struct record *record);

/* An AUX record and its bytes. Returns whether they are worth delivering. */
bool ledger_note_chunk(struct ledger *ledger, const struct record *record, const struct span *bytes,
		       bool ring_was_full);

/* Where the target will be once the backlog is noted. It may overstate `waiting`. */
struct whereabouts ledger_foresee(const struct ledger *ledger, const struct backlog *backlog);

/* Records are missing, so that the target may be anywhere and any event off. */
void ledger_lose_track(struct ledger *ledger);

/* Judges the sinks that are idle. */
void ledger_settle(struct ledger *ledger, uint64_t now);

/* Before the events are disabled, and after their last records. */
void ledger_begin_disable(struct ledger *ledger);
void ledger_end_disable(struct ledger *ledger, uint64_t now);
