/* SPDX-License-Identifier: MIT */
/* The CoreSight devices of this machine, from sysfs. */
#pragma once

#include "cpuset.h"
#include "failure.h"
#include "pmu.h"
#include "tracer.h"

#define DEVICES_MAX 4096U
#define DEVICE_NAME_MAX 32
#define PATH_DEVICES_MAX 16

struct topology;

enum device_kind {
	DEVICE_TRACER,
	DEVICE_FUNNEL,
	DEVICE_REPLICATOR,
	DEVICE_ETR,
	DEVICE_ETF,
	DEVICE_ETB,
	DEVICE_TRBE,
	DEVICE_OTHER,
};

/* A device keeps its address and its index for as long as the topology lives. */
struct device {
	unsigned index;
	enum device_kind kind;
	char name[DEVICE_NAME_MAX];
	bool is_sink;       /* one that perf can use, and that is present now */
	uint32_t sink_id;   /* for attr.config2 */
	struct cpuset cpus; /* those that reach it */
};

struct path {
	const struct device *devices[PATH_DEVICES_MAX]; /* from the tracer to the sink */
	size_t length;
};

struct device_set {
	uint64_t words[DEVICES_MAX / 64];
};

/* A machine without CoreSight gives an empty topology, not an error. */
int topology_new(const char *sysfs_root, struct topology **ret);
struct topology *topology_free(struct topology *topology);

/* Follows drivers and CPUs that came or went; cheap when none did. 1 if the devices changed. */
int topology_refresh(struct topology *topology);

const char *topology_sysfs_root(const struct topology *topology);
unsigned topology_n_devices(const struct topology *topology);
const struct device *topology_device(const struct topology *topology, unsigned index);
const struct device *topology_find_sink(const struct topology *topology, const char *name);

const struct pmu *topology_pmu(const struct topology *topology);
const struct cpuset *topology_online_cpus(const struct topology *topology);

/* NULL if the CPU has no tracer that we can use, or has not been online since it got one. */
const struct tracer_abilities *topology_tracer(const struct topology *topology, unsigned cpu);

/* The kernel's choice: the CPU's TRBE, else the nearest ETR, else the nearest ETF or ETB, else NULL. */
const struct device *topology_default_sink(const struct topology *topology, unsigned cpu);

/* -ENODEV, with the cause and the fix, unless some CPU reaches some sink. */
int topology_check(const struct topology *topology, struct failure *failure);

/* -ENOENT if the CPU does not reach the sink. */
int topology_path(const struct topology *topology, unsigned cpu, const struct device *sink, struct path *ret);

/* Whether someone has enabled this sink or tracer through sysfs, as of now. */
bool topology_enabled_by_sysfs(const struct topology *topology, const struct device *device);

const char *device_kind_name(enum device_kind kind);

void device_set_add(struct device_set *set, unsigned index);
bool device_set_has(const struct device_set *set, unsigned index);
bool device_set_overlaps(const struct device_set *a, const struct device_set *b);
void device_set_intersect(struct device_set *set, const struct device_set *other);

#define DEVICES_TEXT_MAX 160

/* The first few names, as in "a, b, c, d and 140 more". The macro's text lasts as long as the enclosing
 * block. */
const char *device_set_format(const struct topology *topology, const struct device_set *set,
			      char buffer[static DEVICES_TEXT_MAX]);
#define DEVICES_TEXT(topology, set) device_set_format(topology, set, (char[DEVICES_TEXT_MAX]){0})
