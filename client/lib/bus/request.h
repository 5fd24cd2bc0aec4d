/* SPDX-License-Identifier: MIT */
#pragma once

#include "build-id.h"
#include "bus.h"

#define MESSAGE_FDS_MAX 16
#define FILTERS_MAX (MESSAGE_FDS_MAX - 1) /* the target takes one fd */
#define PROCESSES_MAX 64
#define SAMPLES_MAX 16
#define TRIGGERS_MAX 16
#define TERMS_MAX 64
#define SINKS_MAX 1024
#define TEXT_MAX 4096

enum request_option {
	OPTION_INHERIT,
	OPTION_ON_EXEC,
	OPTION_START,
	OPTION_USER,
	OPTION_KERNEL,
	OPTION_DETACH,
	OPTION_SHARE,
	OPTION_WAIT_CHILDREN,
	OPTION_CHILDREN,
	OPTION_AUX_SIZE,
	OPTION_LOG_SIZE,
	OPTION_FLIGHT_SIZE,
	OPTION_WAIT,
	OPTION_DURATION,
	OPTION_MAX_BYTES,
	OPTION_CPUS,
	OPTION_DRAIN,
	OPTION_PRIORITY,
	OPTION_NAME,
	OPTION_UNIT,
	OPTION_USER_UNIT,
	OPTIONS,
};

struct value {
	bool set;
	uint64_t number;
	char *text;
};

struct term {
	char *name;
	uint64_t value;
};

struct pinned_process {
	pid_t pid;
	int pidfd;
};

struct filter {
	enum sinkd_filter_kind kind;
	int fd;
	uint64_t offset;
	uint64_t size;
};

struct sample {
	char *name;
	uint64_t rate;
	unsigned flags;
};

struct trigger {
	enum sinkd_trigger_kind kind;
	char *name;
	uint64_t inode;
	struct build_id build_id;
	uint64_t offset;
	uint64_t limit_usec;
};

struct sinkd_request {
	struct sinkd_error error;
	struct arena arena; /* the names in the lists */
	struct value values[OPTIONS];
	struct value interactive;

	enum sinkd_scope scope; /* SINKD_SCOPE_UNKNOWN until a target is set */
	int cgroup_fd;
	int pidfd;
	pid_t tid;     /* where the kernel has no pidfd for a thread */
	bool launched; /* the target is a held child */
	struct pinned_process others[PROCESSES_MAX - 1];
	size_t n_others;

	char *sinks[SINKS_MAX];
	size_t n_sinks;
	struct term terms[TERMS_MAX];
	size_t n_terms;
	struct filter filters[FILTERS_MAX];
	size_t n_filters;
	struct sample samples[SAMPLES_MAX];
	size_t n_samples;
	struct trigger triggers[TRIGGERS_MAX];
	size_t n_triggers;
};

const char *option_key(enum request_option option);

/* The first failure of a setter, or of sinkd_request_new. */
int request_get_error(const struct sinkd_request *request, struct sinkd_error *error);

/* Appends the options as an a{sv}, and says whether polkit may prompt. */
int request_append(const struct sinkd_request *request, sd_bus_message *message);

/* Whether the target is CPUs, a cgroup or a unit, and so not a task. */
bool request_has_wide_target(const struct sinkd_request *request);
bool request_may_share(const struct sinkd_request *request);
bool request_may_queue(const struct sinkd_request *request);
