/* SPDX-License-Identifier: MIT */
/* Telling the loser who has the sink. Only what is public goes in: never the holder's target. */
#include <inttypes.h>

#include "audit.h"
#include "internal.h"
#include "text.h"
#include "units.h"

#define SINKS_LISTED_MAX 4
#define HOW_TO_WAIT "to queue for it, use --wait (wait-usec on the bus)"

/* The sinks that are in both sets, as "a, b and 140 more". */
static void format_common(const struct topology *topology, const struct device_set *a,
			  const struct device_set *b, char *buffer, size_t size)
{
	unsigned count = 0;

	buffer[0] = '\0';
	for (unsigned i = 0; i < topology_n_devices(topology); i++)
		if (device_set_has(a, i) && device_set_has(b, i) && ++count <= SINKS_LISTED_MAX)
			text_append_item(buffer, size, topology_device(topology, i)->name);
	if (count > SINKS_LISTED_MAX)
		text_append(buffer, size, " and %u more", count - SINKS_LISTED_MAX);
}

void lease_format_sinks(const struct lease *lease, char *buffer, size_t size)
{
	struct device_set sinks = lease_sinks(lease);

	format_common(lease->broker->setup.topology, &sinks, &sinks, buffer, size);
}

static void describe_lease(const struct lease *lease, char *buffer, size_t size)
{
	uint64_t now = now_usec(CLOCK_REALTIME), deadline = ticket_deadline(lease->ticket);
	char user[USER_NAME_MAX];

	(void)snprintf(buffer, size, "%s (lease %" PRIu64, user_name(lease_uid(lease), user), lease->id);
	if (*lease->terms.name)
		text_append(buffer, size, " '%s'", lease->terms.name);
	text_append(buffer, size, ", for %s", DURATION_TEXT(now - MIN(now, lease->status.since_usec)));
	if (deadline != USEC_INFINITY && lease->phase != PHASE_WAITING)
		text_append(buffer, size, ", at most %s more", DURATION_TEXT(usec_until(deadline)));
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

int blame_lease(const struct lease *lease, const struct lease *blocker, struct failure *failure)
{
	enum conflict conflict = claim_conflict(&lease->claim, &blocker->claim);
	char sinks[SINKS_TEXT_MAX] = "", holder[256];

	if (conflict == CONFLICT_DEVICE)
		format_common(lease->broker->setup.topology, &lease->claim.sinks, &blocker->claim.sinks,
			      sinks, sizeof(sinks));
	bool same_sink = *sinks != '\0';
	if (!same_sink)
		lease_format_sinks(blocker, sinks, sizeof(sinks));

	describe_lease(blocker, holder, sizeof(holder));
	return fail(failure, -EBUSY, "%s %s %s by %s%s; " HOW_TO_WAIT, sinks,
		    strchr(sinks, ',') ? "are" : "is", blocker->phase == PHASE_WAITING ? "awaited" : "held",
		    holder, same_sink ? "" : explain(conflict));
}

static bool is_needed(const struct lease *lease, const struct device *device)
{
	if (device->kind == DEVICE_TRACER)
		return cpuset_overlaps(&device->cpus, &lease->spec.cpus);
	return device_set_has(&lease->claim.sinks, device->index);
}

int blame_sysfs_user(const struct lease *lease, struct failure *failure)
{
	const struct topology *topology = lease->broker->setup.topology;
	char devices[SINKS_TEXT_MAX] = "";

	for (unsigned i = 0; i < topology_n_devices(topology); i++) {
		const struct device *device = topology_device(topology, i);

		if (is_needed(lease, device) && topology_enabled_by_sysfs(topology, device))
			text_append_item(devices, sizeof(devices), device->name);
	}
	if (*devices == '\0')
		return 0;
	return fail(
		failure, -EBUSY,
		"a sysfs user outside sinkd holds %s; root can write 0 to enable_source and enable_sink there, "
		"or, " HOW_TO_WAIT,
		devices);
}
