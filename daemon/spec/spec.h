/* SPDX-License-Identifier: MIT */
/* A validated, comparable request. It is plain data, so that a worker can be given it whole. */
#pragma once

#include <sinkd/stream.h>

#include "cgroup.h"
#include "clock.h"
#include "mmap2.h"
#include "request.h"
#include "task.h"
#include "topology.h"

#define AUX_SIZE_MAX GIB
#define LOG_SIZE_MAX (64 * GIB) /* a flight recorder's too */

enum scope {
	SCOPE_PROCESS,
	SCOPE_THREAD,
	SCOPE_CPUS,
	SCOPE_PROCESSES, /* several, or one with its children */
	SCOPE_CGROUP,
};
#define SCOPES (SCOPE_CGROUP + 1)

enum drain_mode {
	DRAIN_AUTO,
	DRAIN_GAPLESS,
	DRAIN_OFF,
	DRAIN_EXACT,
};
#define DRAIN_MODES (DRAIN_EXACT + 1)

enum filter_kind {
	FILTER_RANGE,
	FILTER_START,
	FILTER_STOP,
};

struct spec_filter {
	enum filter_kind kind;
	uint64_t offset;
	uint64_t size;
	bool has_file;
	uint64_t device; /* the file's identity; its fd travels beside the spec */
	uint64_t inode;
};

struct spec_sample {
	char name[16];
	uint32_t type; /* as in perf_event_attr */
	uint64_t config;
	uint64_t period; /* one of period and frequency is set */
	uint64_t frequency;
	bool user;
	bool kernel;
};

#define TRIGGER_NAME_MAX 256
#define TRIGGER_FLIGHT_MAX (64 * MIB)
/* A trigger that fires again within this time keeps no snapshot. */
#define TRIGGER_INTERVAL_NSEC NSEC_PER_SEC

/* Unused bytes are zero. */
struct spec_trigger {
	enum sinkd_trigger_kind kind;
	char name[TRIGGER_NAME_MAX];

	/* The function's file. The kernel names a mapped file by its build-id if it can, and else by its
	 * inode. */
	uint64_t inode;
	uint8_t build_id[BUILD_ID_MAX];
	size_t build_id_size;
	uint64_t offset;
	uint64_t limit_usec; /* a call that takes longer is slow */
};

/* Where one CPU's trace goes. */
struct spec_route {
	uint32_t sink_id;
	uint32_t buffer_size; /* as in struct device */
	uint16_t device;      /* the sink's index in the topology */
	uint16_t kind;        /* enum device_kind */
	char sink[DEVICE_NAME_MAX];
};

#define UNIT_NAME_MAX 256
/* A unit that has no process for this long has stopped, and is not merely restarting. */
#define UNIT_RESTART_WAIT_USEC (10 * USEC_PER_SEC)

/* A target of many processes. The worker finds its members, and checks each. Unused bytes are zero. */
struct spec_group {
	struct task_id processes[PROCESSES_MAX]; /* in the order of their ids */
	size_t n_processes;
	bool children; /* their descendants that exist already are members too */
	char cgroup[CGROUP_PATH_MAX];
	char unit[UNIT_NAME_MAX]; /* with this, the cgroup may go and come back */
};

struct spec {
	enum scope scope;
	pid_t pid; /* the target's process; 0 when CPU-wide, and for a group */
	struct task_id target;
	struct spec_group group;
	bool inherit;
	bool on_exec;
	bool user; /* at least one of user and kernel is set */
	bool kernel;

	uint32_t pmu_type;
	uint64_t config[4];  /* attr.config to attr.config3, without the sink's id */
	uint32_t trcconfigr; /* what that makes the driver program */

	enum drain_mode drain;
	uint64_t aux_size;  /* per CPU: a power of two, and whole pages */
	uint64_t data_size; /* likewise, of the ring for side-band records */
	uint64_t flight_size;

	struct spec_filter filters[FILTERS_MAX]; /* in the request's order */
	size_t n_filters;
	struct spec_sample samples[SAMPLES_MAX];
	size_t n_samples;
	struct spec_trigger triggers[TRIGGERS_MAX];
	size_t n_triggers;

	struct cpuset cpus;
	struct spec_route routes[CPUS_MAX]; /* by CPU number */
};

static inline bool spec_is_group(const struct spec *spec)
{
	return spec->scope == SCOPE_PROCESSES || spec->scope == SCOPE_CGROUP;
}

static inline bool spec_has_one_target(const struct spec *spec)
{
	return spec->scope == SCOPE_PROCESS || spec->scope == SCOPE_THREAD;
}

bool spec_has_trigger(const struct spec *spec, enum sinkd_trigger_kind kind);

static inline bool spec_watches_functions(const struct spec *spec)
{
	return spec_has_trigger(spec, SINKD_TRIGGER_CALL) || spec_has_trigger(spec, SINKD_TRIGGER_SLOW);
}

/* An exact drain does all that a gapless one does. */
static inline bool spec_is_gapless(const struct spec *spec)
{
	return spec->drain == DRAIN_GAPLESS || spec->drain == DRAIN_EXACT;
}

/* The same target, inheritance, options and sinks. */
bool spec_equal(const struct spec *a, const struct spec *b);

/* It traces or samples the kernel, or is CPU-wide. */
bool spec_is_system_wide(const struct spec *spec);

struct spec_route spec_route_to(const struct device *sink);

/* The sinks that its trace lands in. */
struct device_set spec_sinks(const struct spec *spec);

/* The locked memory that its rings take. */
uint64_t spec_ring_bytes(const struct spec *spec, const struct topology *topology);

unsigned spec_count_data_rings(const struct spec *spec, const struct topology *topology);

extern const char *const scope_names[SCOPES];
extern const char *const drain_mode_names[DRAIN_MODES];

const char *scope_name(enum scope scope);
const char *drain_mode_name(enum drain_mode mode);
const char *filter_kind_name(enum filter_kind kind); /* as the kernel spells it */
