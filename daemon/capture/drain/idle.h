/* SPDX-License-Identifier: MIT */
/* How long each CPU has been idle, by the kernel's count. */
#pragma once

#include "cpuset.h"

/* In nanoseconds by CPU number, to the nearest clock tick. Offline CPUs' entries are left as they are. */
int idle_times_read(const char *stat_path, uint64_t ret[static CPUS_MAX]);
