/* SPDX-License-Identifier: MIT */
/* What a client asked to capture, not yet validated. Strings and fds are borrowed; NULL or 0 is unset. */
#pragma once

#include "task.h"

#define SINKS_NAMED_MAX 256
#define TERMS_MAX 32
#define FILTERS_MAX 8
#define SAMPLES_MAX 3
#define TRIGGERS_MAX 4
#define PROCESSES_MAX 64

enum choice {
	CHOICE_UNSET,
	CHOICE_NO,
	CHOICE_YES,
};

struct request_term {
	const char *name;
	uint64_t value;
};

struct request_filter {
	const char *kind;
	uint64_t offset;
	uint64_t size;
	int fd; /* -1 for an absolute address */
};

struct request_sample {
	const char *name;
	uint64_t period;
	uint64_t frequency;
	enum choice user;
	enum choice kernel;
};

struct request_bytes {
	const void *data;
	size_t size;
};

struct request_trigger {
	const char *kind;
	const char *name;
	uint64_t inode;
	struct request_bytes build_id;
	uint64_t offset;
	uint64_t limit_usec;
};

/* A target of many processes, which have been pinned or looked up. At most one of the two kinds is set. */
struct request_group {
	const struct task_id *processes;
	size_t n_processes;
	const char *cgroup;
	const char *unit; /* whose cgroup that is */
};

struct request {
	struct request_group group;
	enum choice children;
	const char *scope;
	const char *cpus;
	const char *drain;
	enum choice inherit;
	enum choice on_exec;
	enum choice user;
	enum choice kernel;
	uint64_t aux_size;
	uint64_t flight_size;

	const char *sinks[SINKS_NAMED_MAX];
	size_t n_sinks;
	struct request_term terms[TERMS_MAX];
	size_t n_terms;
	struct request_filter filters[FILTERS_MAX];
	size_t n_filters;
	struct request_sample samples[SAMPLES_MAX];
	size_t n_samples;
	struct request_trigger triggers[TRIGGERS_MAX];
	size_t n_triggers;
};
