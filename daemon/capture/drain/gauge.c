/* SPDX-License-Identifier: MIT */
#include "gauge.h"

#include "fileio.h"
#include "units.h"

#define AXICTL_SCATTER_GATHER (1U << 7)

static uint64_t read_register(const struct events *events, const struct spec_route *route, const char *name)
{
	char path[PATH_MAX], text[32];
	uint64_t value;

	(void)snprintf(path, sizeof(path), "%s/bus/coresight/devices/%s/mgmt/%s", events->sysfs_root,
		       route->sink, name);
	if (route->kind != DEVICE_ETR || read_text_at(AT_FDCWD, path, text, sizeof(text)) < 0 ||
	    parse_u64(text, &value) < 0)
		return GAUGE_UNKNOWN;
	return value;
}

uint64_t gauge_size(const struct events *events, const struct spec_route *route)
{
	uint64_t words = read_register(events, route, "rsz");

	return words == 0 || words == GAUGE_UNKNOWN ? GAUGE_UNKNOWN : words * sizeof(uint32_t);
}

uint64_t gauge_base(const struct events *events, const struct spec_route *route)
{
	uint64_t control = read_register(events, route, "axictl");

	if (control == GAUGE_UNKNOWN || (control & AXICTL_SCATTER_GATHER))
		return GAUGE_UNKNOWN;
	return read_register(events, route, "dba");
}

uint64_t gauge_level(const struct events *events, const struct spec_route *route, uint64_t base)
{
	uint64_t pointer = base == GAUGE_UNKNOWN ? base : read_register(events, route, "rwp");

	return pointer == GAUGE_UNKNOWN || pointer < base ? GAUGE_UNKNOWN : pointer - base;
}
