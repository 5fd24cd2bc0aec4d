/* SPDX-License-Identifier: MIT */
#include "busy-reason.h"

#include <inttypes.h>
#include <stdio.h>

#include "clock.h"
#include "text.h"
#include "units.h"
#include "users.h"

#define HOW_TO_WAIT "to queue for it, use --wait"

static void describe(const struct obstacle *obstacle, char *buffer, size_t size)
{
	(void)snprintf(buffer, size, "%s (lease %" PRIu64, USER_NAME(obstacle->uid), obstacle->id);
	if (*obstacle->name)
		text_append(buffer, size, " '%s'", obstacle->name);
	text_append(buffer, size, ", for %s", DURATION_TEXT(obstacle->age_usec));
	if (obstacle->left_usec != USEC_INFINITY)
		text_append(buffer, size, ", at most %s more", DURATION_TEXT(obstacle->left_usec));
	text_append(buffer, size, ")");
}

static const char *explain(enum conflict conflict)
{
	switch (conflict) {
	case CONFLICT_CLASS:
		return ", and the kernel cannot trace per task and CPU-wide at once";
	case CONFLICT_CPU:
		return ", for some of the same CPUs";
	case CONFLICT_TASK:
		return ", for some of the same tasks";
	default:
		return ", whose trace takes the same path";
	}
}

int busy_explain(const struct topology *topology, const struct claim *wanted, const struct obstacle *obstacle,
		 struct failure *failure)
{
	enum conflict conflict = claim_conflict(wanted, obstacle->claim);
	bool same_sink =
		conflict == CONFLICT_DEVICE && device_set_overlaps(&wanted->sinks, &obstacle->claim->sinks);
	struct device_set sinks = same_sink ? obstacle->claim->sinks : spec_sinks(obstacle->spec);
	char holder[256], promise[128] = "";

	if (same_sink)
		device_set_intersect(&sinks, &wanted->sinks);
	describe(obstacle, holder, sizeof(holder));
	if (obstacle->takes_turns)
		text_append(promise, sizeof(promise), ", and the background leases will take turns");
	else if (obstacle->left_if_queued_usec < obstacle->left_usec)
		text_append(promise, sizeof(promise), ", which leaves the holder at most %s",
			    DURATION_TEXT(obstacle->left_if_queued_usec));

	const char *names = DEVICES_TEXT(topology, &sinks);
	return fail(failure, -EBUSY, "%s %s %s by %s%s; " HOW_TO_WAIT "%s", names,
		    strchr(names, ',') ? "are" : "is", obstacle->is_waiter ? "awaited" : "held", holder,
		    same_sink ? "" : explain(conflict), promise);
}

int busy_check_sysfs(const struct topology *topology, const struct spec *spec, struct failure *failure)
{
	struct device_set taken = {0};
	struct claim claim;

	claim_init(&claim, spec, topology, NULL, 0);
	for (unsigned i = 0; i < topology_n_devices(topology); i++) {
		const struct device *device = topology_device(topology, i);
		bool needed = device->kind == DEVICE_TRACER ? cpuset_overlaps(&device->cpus, &spec->cpus)
							    : device_set_has(&claim.sinks, i);

		if (needed && topology_enabled_by_sysfs(topology, device))
			device_set_add(&taken, i);
	}

	const char *names = DEVICES_TEXT(topology, &taken);
	if (*names == '\0')
		return 0;
	return fail(
		failure, -EBUSY,
		"a sysfs user outside sinkd holds %s; root can write 0 to enable_source and enable_sink there, "
		"or, " HOW_TO_WAIT,
		names);
}
