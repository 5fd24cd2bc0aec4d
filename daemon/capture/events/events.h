/* SPDX-License-Identifier: MIT */
/* A session's perf events on all CPUs: opens them, and turns them on and off together. */
#pragma once

#include "cpus.h"
#include "ring.h"
#include "threads.h"

/* Only the functions of this folder change it. */
struct events {
	const struct spec *spec;
	const char *sysfs_root;
	struct cpuset cpus;    /* the CPUs with a ring of records */
	struct cpuset covered; /* those of them that are traced */
	struct event_style style;
	struct ring rings[CPUS_MAX]; /* by CPU number */
};

/* Chooses the CPUs and reads their tracers. `events` must be all zeros. */
int events_init(struct events *events, const struct spec *spec, const char *sysfs_root,
		struct failure *failure);
void events_done(struct events *events);

/* Opens and maps everything, with only the tracking events enabled. */
int events_open(struct events *events, struct threads *threads, struct gaps *gaps, struct failure *failure);

/* Does the same for threads that have joined the target since. The caller must have the capability for it. */
int events_adopt(struct events *events, struct threads *threads, struct gaps *gaps, struct failure *failure);

/*
 * False only if the thread is certain to have no trace event, ours or anyone's. This needs the capability
 * too.
 */
bool events_may_cover(const struct events *events, pid_t tid);

/* Whether any thread of the process has a trace event on any covered CPU. Likewise with the capability. */
bool events_are_taken(const struct events *events, const struct task *process);

/*
 * Opens the events afresh for a CPU of a CPU-wide session that has been offline. Returns 0 if it still is,
 * else 1.
 */
int events_reopen_cpu(struct events *events, unsigned cpu);

/* Enables or disables all but the tracking events, or only those of one role. */
int events_switch(const struct events *events, struct cpuset cpus, bool on);
int events_switch_role(const struct events *events, struct cpuset cpus, enum role role, bool on);

/* Whether any task that the events were opened on, or that inherited them, still has them. */
bool events_have_tasks(struct events *events);

/* What was taken from the rings of some CPUs since it was last cleared. */
struct intake {
	uint64_t trace_bytes; /* the most from any one ring */
	uint64_t record_bytes;
	struct cpuset copied; /* the CPUs that brought trace */
};

struct intake events_intake(const struct events *events, struct cpuset cpus);
void events_clear_intake(struct events *events, struct cpuset cpus);

static inline bool events_are_cpu_wide(const struct events *events)
{
	return events->spec->scope == SCOPE_CPUS;
}
