/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "clock.h"
#include "commands.h"
#include "connection.h"
#include "describe.h"
#include "text.h"

static const char *change_name(enum sinkd_change_type type)
{
	static const char *const names[] = {
		[SINKD_CHANGE_LEASE_ADDED] = "lease-added",
		[SINKD_CHANGE_LEASE_CHANGED] = "lease-changed",
		[SINKD_CHANGE_LEASE_REMOVED] = "lease-removed",
		[SINKD_CHANGE_SINK_ADDED] = "sink-added",
		[SINKD_CHANGE_SINK_CHANGED] = "sink-changed",
		[SINKD_CHANGE_SINK_REMOVED] = "sink-removed",
		[SINKD_CHANGE_DAEMON_GONE] = "daemon-gone",
		[SINKD_CHANGE_DAEMON_BACK] = "daemon-back",
	};

	return (size_t)type < ELEMENTSOF(names) && names[type] ? names[type] : "unknown";
}

static void print_json(const struct sinkd_change *change, _unused_ void *userdata)
{
	const struct json_member members[] = {
		{"time_usec", json_count(now_usec(CLOCK_REALTIME))},
		{"event", json_string(change_name(change->type))},
		{"lease", change->lease ? json_from_lease(change->lease) : json_null()},
		{"sink", change->sink ? json_from_sink(change->sink) : json_null()},
	};

	(void)json_print(json_from_members(members, ELEMENTSOF(members)), JSON_COMPACT);
}

static void print_text(const struct sinkd_change *change, _unused_ void *userdata)
{
	char raw[DESCRIPTION_MAX] = "", line[DESCRIPTION_MAX];

	text_append(raw, sizeof(raw), "%s %s", DESCRIBE(time, now_usec(CLOCK_REALTIME)),
		    change_name(change->type));
	if (change->lease)
		text_append(raw, sizeof(raw), " %s", DESCRIBE(lease, change->lease));
	if (change->sink)
		text_append(raw, sizeof(raw), " %s: %s", change->sink->name, change->sink->state);
	if (change->sink && change->sink->n_waiters > 0)
		text_append(raw, sizeof(raw), ", %zu waiting", change->sink->n_waiters);
	(void)puts(text_escape(line, sizeof(line), raw));
}

int command_monitor(const struct options *options)
{
	_cleanup_(connection_done) struct connection connection = {0};
	struct sinkd_error error;

	int r = connection_open(&connection, options, &error);
	if (r >= 0)
		r = connection_complete(
			&connection,
			sinkd_monitor_async(connection.client, options->json ? print_json : print_text, NULL),
			&error);
	while (r >= 0 && fflush(stdout) == 0)
		r = connection_step(&connection, USEC_INFINITY, &error);

	/* A signal is how monitoring ends, and so is a reader such as head that has seen enough. */
	if (r >= 0 && errno == EPIPE)
		clearerr(stdout);
	return r >= 0 || connection.interrupted_by > 0 ? STATUS_OK : report_error(&error);
}
