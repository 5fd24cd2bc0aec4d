/* SPDX-License-Identifier: MIT */
/*
 * Runs the whole worker against a model of the kernel's CoreSight drivers, on a clock of its own. The model
 * stands in for libperf, the blockers and the broker, so a run is the same every time.
 */
#pragma once

#include "clock.h"
#include "names.h"
#include "protocol.h"

#define MSEC (1000 * NSEC_PER_USEC)

/* What an ETR's write pointer shows while it runs. */
enum write_pointer {
	POINTER_MOVES,
	POINTER_STANDS_STILL,
	POINTER_SCATTERED, /* it moves, but through pages that have nothing to do with the buffer's address */
};

/* Fields that are left 0 mean the plain case. */
struct machine {
	unsigned n_cpus;        /* 4 */
	unsigned cpus_per_sink; /* all of them on one ETR; 1 means TRBEs */
	uint64_t aux_size;      /* 1 MiB */
	uint64_t sink_size;     /* of an ETR; as the AUX ring */
	uint64_t stop_nsec;     /* how long an ETR takes to stop */
	unsigned trace_ids;     /* no limit */
	uint64_t largest_ring;  /* that the kernel has memory for; no limit */
	enum write_pointer write_pointer;
	bool sink_taken; /* by a user outside sinkd, who makes the AUX mmap fail */

	enum scope scope;
	enum drain_mode drain;
	bool may_brake;
	bool kernel;              /* is traced too */
	unsigned n_tasks;         /* 1; task N runs on CPU N */
	uint64_t bytes_per_usec;  /* that each task makes; 100 */
	uint64_t run_nsec;        /* of CPU time, for each task */
	uint64_t quiet_nsec;      /* the first part of that, which makes only a byte each microsecond */
	uint64_t burst_nsec;      /* after which the tasks all sleep as long, at the same moment; never */
	uint64_t sleep_nsec;      /* before the tasks run */
	unsigned idle_threads;    /* that the target has besides */
	uint64_t file_limit;      /* of the worker; as the test's */
	bool on_exec;             /* the events wait for an exec, which comes halfway through the run */
	bool arm;                 /* the broker sends ARM instead of START */
	bool leaves_a_child;      /* that still has its events at the end */
	bool preempts_anchors;    /* at the moment when the tasks go to sleep */
	uint64_t late_nsec;       /* by which the worker's timer is late, once */
	uint64_t reader_per_usec; /* bytes that a reader takes from a log of 4 MiB; no reader */
	bool has_neighbour;       /* another user's busy task, which shares CPU 0 fairly with task 0 */
	uint64_t garbage_at;      /* when the kernel writes a record that is too short; never */
	uint64_t log_limit;       /* the size at which writing to the log fails; no limit */
};

struct outcome {
	uint64_t made;    /* bytes of trace, while the tracers were on or off */
	uint64_t kept;    /* in whole frames that were reported to the broker */
	uint64_t damaged; /* bytes of those that are not what a tracer wrote */
	uint64_t elapsed;
	unsigned n_chunks;
	unsigned n_pauses;
	unsigned n_events;
	unsigned n_reports;
	unsigned n_sleeps;  /* of the worker */
	bool eager;         /* every record would wake the worker */
	unsigned n_threads; /* of the worker, at the end */
	unsigned most_held; /* CPUs at one time */
	unsigned most_guarded;
	bool has_brakes;
	uint64_t traced_holds; /* how often a CPU was taken while the tracer of an earlier one was still on */
	bool outran_the_reader; /* the log dropped something that the reader had not taken */
	unsigned n_anchors;     /* that are down at the end */
	unsigned most_anchors;
	uint64_t longest_anchorage; /* on one CPU */
	unsigned n_foreign;         /* records and chunks in the log that name an anchor */
	uint64_t neighbour_ran;
	uint64_t neighbour_stall; /* the longest in the second half of the target's work */
	unsigned n_gaps;
	unsigned gaps[GAP_CAUSES];
	char gap_text[256];         /* of the last */
	struct capture_report last; /* that the worker sent */
};

struct outcome model_run(struct machine given);
