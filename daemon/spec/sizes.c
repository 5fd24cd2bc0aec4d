/* SPDX-License-Identifier: MIT */
/* How large a session's rings are. */
#include "steps.h"

#include <unistd.h>

#include "units.h"

#define AUX_DEFAULT_MAX (4 * MIB)
#define AUX_DEFAULT_MIN (128 * KIB)
#define DATA_SIZE_MIN (64 * KIB)

/*
 * The kernel clears every ring before a session starts, so on many CPUs they shrink, though not below an
 * ETR's buffer.
 */
#define AUX_COMFORTABLE_TOTAL (384 * MIB)
#define AUX_COMFORTABLE_MIN MIB

/*
 * A TRBE's driver needs two pages. Where it works round the errata of Neoverse N2 and Cortex-A710, it also
 * skips to a new page at each start and keeps the last one free, which leaves nothing of so small a ring.
 */
#define AUX_PAGES_MIN 2
#define TRBE_PAGES_MIN 16

static uint64_t round_ring(uint64_t bytes, uint64_t min_pages)
{
	uint64_t size = min_pages * (uint64_t)getpagesize();

	while (size < bytes)
		size *= 2;
	return size;
}

static uint64_t default_aux_size(unsigned n_cpus, uint64_t budget)
{
	uint64_t size = AUX_DEFAULT_MAX;

	while ((size > AUX_COMFORTABLE_MIN && size * n_cpus > AUX_COMFORTABLE_TOTAL) ||
	       (size > AUX_DEFAULT_MIN && size * n_cpus > budget))
		size /= 2;
	return size;
}

static bool uses_trbe(const struct spec *spec)
{
	CPUSET_FOREACH(cpu, &spec->cpus)
		if (spec->routes[cpu].kind == DEVICE_TRBE)
			return true;
	return false;
}

int resolve_sizes(const struct request *request, const struct topology *topology, uint64_t ring_budget,
		  struct spec *spec, struct failure *failure)
{
	if (request->aux_size > AUX_SIZE_MAX)
		return fail(failure, -EINVAL, "a trace ring is at most %s for each CPU",
			    SIZE_TEXT(AUX_SIZE_MAX));
	if (request->flight_size > LOG_SIZE_MAX)
		return fail(failure, -EINVAL, "a flight recorder keeps at most %s", SIZE_TEXT(LOG_SIZE_MAX));

	spec->aux_size =
		round_ring(request->aux_size ?: default_aux_size(cpuset_count(&spec->cpus), ring_budget),
			   uses_trbe(spec) ? TRBE_PAGES_MIN : AUX_PAGES_MIN);
	spec->flight_size = request->flight_size;

	uint64_t data_size = default_aux_size(spec_count_data_rings(spec, topology), ring_budget) /
			     (spec->n_samples > 0 ? 8 : 16);
	spec->data_size = round_ring(MAX(data_size, DATA_SIZE_MIN), 1);
	return 0;
}
