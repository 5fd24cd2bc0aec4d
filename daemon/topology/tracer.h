/* SPDX-License-Identifier: MIT */
/* The registers of one CPU's trace unit, which a decoder needs. */
#pragma once

#include <sinkd/stream.h>

/*
 * Fills in size, cpu, kind, ts_source and the registers other than trcconfigr.
 * -ENODEV if the CPU has no tracer, or is offline, when its registers read as 0.
 */
int tracer_read(const char *sysfs_root, unsigned cpu, struct sinkd_wire_tracer *ret);
