/* SPDX-License-Identifier: MIT */
/* The state of the one capture that a worker process serves. */
#pragma once

#include "hold.h"
#include "ledger.h"
#include "output.h"
#include "pace.h"
#include "ring.h"
#include "threads.h"

#define SYSFS_ROOT "/sys"

/* The reader that a gapless session waits for. */
struct pacing_reader {
	uint64_t most_room; /* that the log has had */
	uint64_t taken;
	uint64_t taken_at;  /* CLOCK_MONOTONIC */
	uint64_t waited;    /* in holds since it last took anything */
	uint64_t next_hold; /* CLOCK_MONOTONIC */
	unsigned last_cpu;  /* that a hold left to it */
};

struct worker {
	struct capture_order order;
	struct task target;
	struct threads threads; /* until the SEGMENT is written */

	struct cpuset cpus;    /* those with a ring */
	struct cpuset covered; /* those of them that are traced */
	struct cpuset timed;   /* those of these whose sink has no interrupt */
	struct ring *rings;    /* by CPU number */

	struct output output;
	struct backlog backlog;
	struct ledger ledger;
	struct gaps gaps;
	struct holders *holders;
	struct pace pace;

	bool started;
	bool stray;           /* the kernel has enabled events while stopped, as an exec does */
	bool realtime;        /* drains may keep CPUs */
	struct cpuset copied; /* CPUs that brought a chunk since the timer last looked */
	uint64_t last_drain;  /* CLOCK_MONOTONIC */
	struct pacing_reader reader;
	uint64_t behind_until;
	uint64_t coverage_due; /* when to look for trace-less and offline CPUs again */
};

static inline bool worker_is_cpu_wide(const struct worker *worker)
{
	return worker->order.spec.scope == SCOPE_CPUS;
}
