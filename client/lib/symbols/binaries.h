/* SPDX-License-Identifier: MIT */
/* The binaries that a recording names: perf.data's build-id table, and a copy of each in perf's cache. */
#pragma once

#include "build-id.h"
#include "parse.h"

#define KERNEL_NAME "[kernel.kallsyms]"

struct binaries {
	bool listed;
	bool cached;
	bool local;              /* the mappings' pids and inodes are this machine's, now */
	const struct host *host; /* or NULL */
	int cache_fd;

	void *tree; /* of struct binary, for tsearch */
	size_t count;
	size_t n_missed;
	struct sinkd_error first_miss;
};

/* The flags are a writer's. */
struct binaries binaries_make(unsigned flags);
void binaries_done(struct binaries *binaries);

/* Gives a mapping that has no build-id the one of its file, if that is known to be the mapped one. */
void binaries_identify(const struct binaries *binaries, struct record_mmap2 *record, const char *path,
		       uint64_t since_realtime_nsec);

/* Takes note of any record. The copy is made at once, before a rebuild can replace the file. */
int binaries_add(struct binaries *binaries, const struct perf_event_header *record);

/* Leaves the text alone if the cache lacks nothing. */
void binaries_describe_misses(const struct binaries *binaries, char *text, size_t size);

void binaries_put_table(const struct binaries *binaries, struct buffer *buffer);
