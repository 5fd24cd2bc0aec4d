/* SPDX-License-Identifier: MIT */
#include "firing.h"

#include <inttypes.h>

#include "clock.h"
#include "text.h"
#include "units.h"

#define NAME_SHOWN_MAX 300

const char *describe_firing(const struct sinkd_kept_snapshot *snapshot, char buffer[static DESCRIPTION_MAX])
{
	const char *signal = snapshot->signal > 0 ? sigabbrev_np((int)snapshot->signal) : NULL;

	text_escape(buffer, NAME_SHOWN_MAX, snapshot->trigger);
	if (signal)
		text_append(buffer, DESCRIPTION_MAX, " (SIG%s)", signal);
	if (snapshot->duration_usec > 0)
		text_append(buffer, DESCRIPTION_MAX, " (took %s)", DURATION_TEXT(snapshot->duration_usec));
	text_append(buffer, DESCRIPTION_MAX, " in thread %" PRIu32 " of process %" PRIu32, snapshot->tid,
		    snapshot->pid);
	if (snapshot->time_usec > 0)
		text_append(buffer, DESCRIPTION_MAX, " at %s.%06" PRIu64, DESCRIBE(time, snapshot->time_usec),
			    snapshot->time_usec % USEC_PER_SEC);
	return buffer;
}

json_t *json_from_firing(const struct sinkd_kept_snapshot *snapshot)
{
	const struct json_member members[] = {
		{"number", json_count(snapshot->number)},
		{"kind", json_string(sinkd_trigger_kind_name(snapshot->kind))},
		{"name", json_text(snapshot->trigger)},
		{"pid", json_count(snapshot->pid)},
		{"tid", json_count(snapshot->tid)},
		{"signal", json_if_known(snapshot->signal)},
		{"time_usec", json_if_known(snapshot->time_usec)},
		{"duration_usec", json_if_known(snapshot->duration_usec)},
	};

	return json_from_members(members, ELEMENTSOF(members));
}
