/* SPDX-License-Identifier: MIT */
/* Every perf_event_attr that a worker opens. A client's request reaches only the fields set here. */
#pragma once

#include <linux/perf_event.h>

#include "spec.h"

enum role {
	ROLE_TRACKING, /* names and mappings; on even while stopped, since later trace needs them */
	ROLE_SWITCHES, /* tells where the target runs, on CPUs without trace too */
	ROLE_CRASH,    /* fatal signals, for the crash trigger; on CPUs without trace too */
	ROLE_SAMPLE,   /* plus the sampling event's index */
	ROLE_TRACE = ROLE_SAMPLE + SAMPLES_MAX,
	ROLES,
};

/* `words` gives access to config3, which the headers before Linux 6.3 lack. */
union attr {
	struct perf_event_attr perf;
	uint64_t words[17];
};

bool role_is_used(const struct spec *spec, enum role role);

/* Without a route, the attr is the one that readers get, which stands for every CPU. */
union attr attr_build(const struct spec *spec, enum role role, const struct spec_route *route);

/* A disabled breakpoint on the instruction at this address. Its samples have the link and stack registers. */
union attr attr_build_breakpoint(const struct spec *spec, uint64_t address);

/* The trace event of an exact drain's anchor, and the address filter that leaves it nothing to trace. */
union attr attr_build_anchor(const struct spec *spec);
#define ANCHOR_FILTER "filter 0/4@/proc/self/exe" /* the start of the ELF header */

#define FILTER_TEXT_MAX (FILTERS_MAX * 80)

/* For PERF_EVENT_IOC_SET_FILTER. Filter N's file is open as first_fd + N. */
void attr_format_filters(const struct spec *spec, int first_fd, char buffer[static FILTER_TEXT_MAX]);
