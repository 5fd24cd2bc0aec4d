/* SPDX-License-Identifier: MIT */
/* Reads the records in time order, to know where the target runs and what was lost. It does no I/O. */
#pragma once

#include "gaps.h"
#include "race.h"
#include "spec.h"

#define EXECS_MAX 64

struct tracker_cpu {
	struct race *race;  /* NULL if the CPU is not traced, or cannot race */
	uint32_t tid;       /* the last traced task on the CPU */
	uint64_t started;   /* when its tracer last started */
	uint64_t paused_at; /* when a CPU-wide drain turned its tracer off, or 0 */
	uint64_t came_at;   /* when a traced task last came in */
	uint64_t ran_nsec;  /* by traced tasks in all, up to the last one that left */
	bool tracing;
	uint64_t left_at; /* when a traced task last switched out */
	bool just_left;   /* no chunk and no other task has followed that switch */
};

struct whereabouts {
	struct cpuset running; /* CPUs that run a traced task */
	struct cpuset waiting; /* CPUs on which a traced task was preempted */
};

/* Anyone may read the findings, but only the functions below change a tracker. */
struct tracker {
	struct whereabouts target;
	struct cpuset heard;    /* CPUs that have sent a record since tracker_listen */
	struct cpuset disabled; /* CPUs on which the kernel may have turned a trace event off */
	struct cpuset overrun;  /* those of the disabled that ran out of room */
	bool awaits_exec;       /* the events are off until the target runs an exec */
	uint64_t last_company;  /* CLOCK_MONOTONIC when two different tasks last ran in a row, or 0 */
	uint64_t n_intrusions;  /* how often a task came in on a CPU while its tracer was paused */
	uint64_t stopped_nsec;  /* how long preempted tasks' CPUs have spent stopping and copying a sink */
	uint64_t quickest_stop; /* the least time that this has taken, or 0 */

	const struct spec *spec;
	struct gaps *gaps;
	struct cpuset covered;
	struct cpuset used; /* CPUs that have traced a task */
	struct cpuset held; /* as tracker_note_held was told */
	uint64_t held_at;
	uint32_t own_pid;
	uint32_t last_pid;
	uint32_t last_tid;                    /* the traced task that last came in on any CPU */
	uint32_t absent_tid;                  /* the one that last switched out, until it is back */
	bool forked_before_exec;              /* and so there may be tasks whose events are rightly off */
	int64_t clock_offset;                 /* from perf's clock to CLOCK_MONOTONIC */
	bool live;                            /* every event should be enabled */
	enum sinkd_gap_cause last_truncation; /* SINKD_GAP_UNKNOWN before the first */
	uint32_t execs[EXECS_MAX];            /* tasks between an exec and its first mapping */
	size_t n_execs;
	uint64_t n_detachments; /* how often a privileged exec has cost a task its events */
	struct race *races;
	size_t n_races;
	struct tracker_cpu cpus[CPUS_MAX];
};

int tracker_init(struct tracker *tracker, const struct spec *spec, const struct cpuset *covered,
		 struct gaps *gaps);
void tracker_done(struct tracker *tracker);

/* Relates the two clocks, given the time in a record that was read before `now`, on CLOCK_MONOTONIC. */
void tracker_align_clocks(struct tracker *tracker, uint64_t perf_time, uint64_t now);

/* Takes any record but AUX. While the session is stopped, use tracker_note_exec instead. */
void tracker_note(struct tracker *tracker, const struct record *record);
void tracker_note_exec(struct tracker *tracker, const struct record *record);

/* Takes an AUX record and its bytes. Returns whether they are worth delivering. */
bool tracker_note_chunk(struct tracker *tracker, const struct record *record, const struct span *bytes,
			bool ring_was_full);

/* Where the target will be once the backlog is noted. It may overstate `waiting`. */
struct whereabouts tracker_foresee(const struct tracker *tracker, const struct backlog *backlog);

/* The CPUs whose last record is a traced task's switch-out. Their tracers may still be stopping. */
struct cpuset tracker_just_left(const struct tracker *tracker);

/* Records are missing, so the target may be on any CPU, and any event may be off. */
void tracker_lose_track(struct tracker *tracker);

/* Forcing a switch on a CPU that runs the target leaves a record, so a silent CPU did not run it. */
void tracker_listen(struct tracker *tracker, struct cpuset cpus);
void tracker_forget_silent(struct tracker *tracker, struct cpuset switched);

/* Tasks that were held off their CPUs had no chance to run, so that time does not age last_company. */
void tracker_discount_hold(struct tracker *tracker, uint64_t nsec);

/* These CPUs are held until an anchor has started or stopped, and the backlog has had their last records. */
void tracker_note_held(struct tracker *tracker, struct cpuset cpus, const struct backlog *backlog);

/* CPU-wide tracing goes off on this CPU now, after every record that the backlog has had so far. */
void tracker_begin_pause(struct tracker *tracker, unsigned cpu, const struct backlog *backlog);

/* The worker turns the events on without waiting for an exec. */
void tracker_skip_exec(struct tracker *tracker);

/* While live, a task that runs without its tracer starting is a gap. */
void tracker_set_live(struct tracker *tracker, bool live);

/* The worker has turned the trace events of these CPUs on again. */
void tracker_note_enabled(struct tracker *tracker, struct cpuset cpus);

/* Reports the races that may have struck so far. Call it once the stops under way have had time to end. */
void tracker_settle(struct tracker *tracker, uint64_t now);

/* Call the first before all events are disabled, and the second after their last records. */
void tracker_begin_disable(struct tracker *tracker);
void tracker_end_disable(struct tracker *tracker, uint64_t now);
