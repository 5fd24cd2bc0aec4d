/* SPDX-License-Identifier: MIT */
/* How large and how full an ETR is, by the registers that its driver shows in sysfs. */
#pragma once

#include "events.h"

#define GAUGE_UNKNOWN UINT64_MAX

/* The size of the buffer that the ETR last ran with, or GAUGE_UNKNOWN. */
uint64_t gauge_size(const struct events *events, const struct spec_route *route);

/* The address of that buffer. It is GAUGE_UNKNOWN for other sinks, and for a buffer of scattered pages. */
uint64_t gauge_base(const struct events *events, const struct spec_route *route);

/* The bytes that a running ETR has taken since it started, modulo its size, or GAUGE_UNKNOWN. */
uint64_t gauge_level(const struct events *events, const struct spec_route *route, uint64_t base);
