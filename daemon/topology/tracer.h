/* SPDX-License-Identifier: MIT */
/* The registers of one CPU's trace unit, which a decoder needs. */
#pragma once

#include <sinkd/stream.h>

#include "macro.h"

/*
 * Fills in size, cpu, kind, ts_source and the registers other than trcconfigr.
 * -ENODEV if the CPU has no tracer, or is offline, when its registers read as 0.
 */
int tracer_read(const char *sysfs_root, unsigned cpu, struct sinkd_wire_tracer *ret);

enum tracer_feature {
	TRACER_BRANCH_BROADCAST = 1 << 0,
	TRACER_CYCLE_COUNT = 1 << 1,
	TRACER_RETURN_STACK = 1 << 2,
	TRACER_TIMESTAMP = 1 << 3,
	TRACER_CONTEXTID_EL1 = 1 << 4,
	TRACER_CONTEXTID_EL2 = 1 << 5,
};

/* What the ID registers promise. The kernel finds a lack only at sched-in, and then says nothing. */
struct tracer_abilities {
	unsigned features; /* enum tracer_feature */
	unsigned address_comparators;
};

/* Fails as tracer_read does. */
int tracer_read_abilities(const char *sysfs_root, unsigned cpu, struct tracer_abilities *ret);

bool tracer_is_forbidden(const char *sysfs_root, unsigned cpu);

/* Up to Linux 6.2 a tracer's ID is 0x10 + 2 * CPU. That is valid only for this many CPUs. */
#define FIXED_TRACE_ID_CPUS 48U
bool tracer_has_fixed_id(const char *sysfs_root, unsigned cpu);
