/* SPDX-License-Identifier: MIT */
/* The binaries that a recording names. Each is copied to perf's cache, or else named in a warning. */
#pragma once

#include "build-id.h"
#include "parse.h"

#define KERNEL_NAME "[kernel.kallsyms]"

struct binary {
	struct binary *next;
	struct build_id id; /* of size 0 if it has none */
	bool kernel;
	bool copy_due;
	int pinned_fd; /* keeps the file until the copy is made, even if it is deleted; or -1 */
	uint32_t pid;  /* of a process on this machine that maps it; or 0 */
	int miss;      /* why it is not cached, as a negative errno; or 0 */
	const char *path;
};

struct binaries {
	bool listed;
	bool cached;
	bool local;              /* the mappings' pids are this machine's, now */
	const struct host *host; /* or NULL */
	uint32_t first_pid;      /* the target, as a rule, which tends to outlive its children */
	int cache_fd;
	uint64_t copy_budget; /* how many more bytes may be copied while the stream waits */
	size_t pins_left;

	struct binary *first; /* in order of appearance */
	struct binary *last;
	void *tree; /* the same, for tsearch */
	size_t count;
	bool overflowed;
};

/* The flags are a writer's. */
struct binaries binaries_make(unsigned flags);
void binaries_done(struct binaries *binaries);

/* Takes note of any record. A new binary is copied at once within the budget, and pinned beyond it. */
int binaries_add(struct binaries *binaries, const struct perf_event_header *record);
/* Makes the copies that were put off. */
void binaries_finish(struct binaries *binaries);

/* Appends a warning if the cache lacks anything. */
void binaries_warn(const struct binaries *binaries, char *text, size_t size);
