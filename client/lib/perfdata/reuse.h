/* SPDX-License-Identifier: MIT */
/*
 * Finds addresses at which one process ran different code at different times.
 *
 * perf decodes no trace until it has read every record, so it decodes all of a process's trace against the
 * process's last mappings, whatever the timestamps say. Trace from a reused address then yields branches that
 * never ran, and perf 7.3 gives up on the whole file when that leads it to a bad opcode.
 *
 * An exec reuses addresses by chance, since it places libraries at random. Such a range is blanked: a last
 * mapping with no code covers it, so perf skips it on both sides of the exec. Any other reuse happens on
 * every run, and blanking would always hide the later code as well. That gets only a warning.
 */
#pragma once

#include "format.h"

/* The first reuse of one kind, and how many there were. */
struct reuse_tally {
	size_t count;
	uint32_t pid;
	const char *earlier; /* paths */
	const char *later;
};

struct reuse {
	bool awaits_exec; /* tracing began at the first exec, so the mappings before that never ran in it */
	void *processes;  /* of struct process, for tsearch */
	void *paths;      /* likewise; each is kept once */
	uint64_t latest_time;
	struct buffer blanks; /* of struct named_mapping */

	struct reuse_tally blanked;
	struct reuse_tally misread;
	struct reuse_tally pids;
};

void reuse_done(struct reuse *reuse);

/* Takes note of any record of the file, in order. */
int reuse_learn(struct reuse *reuse, const struct perf_event_header *record);

/* Appends the mappings that blank ranges. They must come after every other record. */
void reuse_put_blanks(const struct reuse *reuse, struct buffer *records);
void reuse_warn(const struct reuse *reuse, char *text, size_t size);
