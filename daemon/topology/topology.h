/* SPDX-License-Identifier: MIT */
/* The CoreSight devices of this machine, from sysfs. */
#pragma once

#include "device.h"
#include "failure.h"
#include "pmu.h"
#include "tracer.h"

struct topology;

/* A machine without CoreSight gives an empty topology, not an error. */
int topology_new(const char *sysfs_root, struct topology **ret);
struct topology *topology_free(struct topology *topology);

/* Follows drivers and CPUs that came or went; cheap when none did. 1 if the devices changed. */
int topology_refresh(struct topology *topology);

/* Of the machine, whether they have tracers or not. 0 if sysfs does not say. */
unsigned topology_count_cpus(const char *sysfs_root);

const char *topology_sysfs_root(const struct topology *topology);
unsigned topology_n_devices(const struct topology *topology);
const struct device *topology_device(const struct topology *topology, unsigned index);
const struct device *topology_find_sink(const struct topology *topology, const char *name);

const struct pmu *topology_pmu(const struct topology *topology);
const struct cpuset *topology_online_cpus(const struct topology *topology);

/* NULL if the CPU has no tracer that we can use, or has not been online since it got one. */
const struct tracer_abilities *topology_tracer(const struct topology *topology, unsigned cpu);

/*
 * Whether the firmware or fuses forbid trace on this CPU, as of now. The driver probes its tracer all the
 * same.
 */
bool topology_forbids_trace(const struct topology *topology, unsigned cpu);

/* Whether the kernel gives this CPU a trace ID that a sink's formatter does not accept. */
bool topology_lacks_trace_id(const struct topology *topology, unsigned cpu);

/* The kernel's choice: the CPU's TRBE, else the nearest ETR, else the nearest ETF or ETB, else NULL. */
const struct device *topology_default_sink(const struct topology *topology, unsigned cpu);

/* -ENODEV, with the cause and the fix, unless some CPU reaches some sink. */
int topology_check(const struct topology *topology, struct failure *failure);

/* -ENOENT if the CPU does not reach the sink. */
int topology_path(const struct topology *topology, unsigned cpu, const struct device *sink, struct path *ret);

/* Whether someone has enabled this sink or tracer through sysfs, as of now. */
bool topology_enabled_by_sysfs(const struct topology *topology, const struct device *device);

#define DEVICES_TEXT_MAX 160

/*
 * The first few names, as in "a, b, c, d and 140 more". The macro's text lasts as long as the enclosing
 * block.
 */
const char *device_set_format(const struct topology *topology, const struct device_set *set,
			      char buffer[static DEVICES_TEXT_MAX]);
#define DEVICES_TEXT(topology, set) device_set_format(topology, set, (char[DEVICES_TEXT_MAX]){0})
