/* SPDX-License-Identifier: MIT */
#include "describe.h"

#include <inttypes.h>
#include <limits.h>
#include <pwd.h>

#include "clock.h"
#include "message.h"
#include "text.h"

#define SINKS_SHOWN_MAX 4

const char *describe_user(uid_t uid, char buffer[static DESCRIPTION_MAX])
{
	const struct passwd *user = getpwuid(uid);

	if (user)
		return text_escape(buffer, DESCRIPTION_MAX, user->pw_name);
	(void)snprintf(buffer, DESCRIPTION_MAX, "%u", uid);
	return buffer;
}

const char *describe_sinks(const struct sinkd_lease_info *lease, char buffer[static DESCRIPTION_MAX])
{
	char list[DESCRIPTION_MAX] = "";

	for (size_t i = 0; i < MIN(lease->n_sinks, SINKS_SHOWN_MAX); i++)
		text_append_item(list, sizeof(list), lease->sinks[i]);
	if (lease->n_sinks > SINKS_SHOWN_MAX)
		text_append(list, sizeof(list), " and %zu more", lease->n_sinks - SINKS_SHOWN_MAX);
	return text_escape(buffer, DESCRIPTION_MAX, list);
}

const char *describe_state(const struct sinkd_lease_info *lease, char buffer[static DESCRIPTION_MAX])
{
	(void)snprintf(buffer, DESCRIPTION_MAX, "%s", sinkd_state_name(lease->state));
	if (lease->state == SINKD_STATE_ENDED)
		text_append(buffer, DESCRIPTION_MAX, " (%s)", sinkd_reason_name(lease->reason));
	else if (lease->position > 0)
		text_append(buffer, DESCRIPTION_MAX, " (position %" PRIu32 ")", lease->position);
	return buffer;
}

const char *describe_time(uint64_t realtime_usec, char buffer[static DESCRIPTION_MAX])
{
	time_t then = (time_t)(realtime_usec / USEC_PER_SEC), now = time(NULL);
	struct tm local, today;

	if (realtime_usec == 0 || !localtime_r(&then, &local) || !localtime_r(&now, &today))
		return "-";

	bool is_today = local.tm_year == today.tm_year && local.tm_yday == today.tm_yday;
	return strftime(buffer, DESCRIPTION_MAX, is_today ? "%T" : "%F %T", &local) > 0 ? buffer : "-";
}

const char *describe_lease(const struct sinkd_lease_info *lease, char buffer[static DESCRIPTION_MAX])
{
	char text[DESCRIPTION_MAX] = "";

	text_append(text, sizeof(text), "lease %" PRIu64, lease->id);
	if (*lease->name)
		text_append(text, sizeof(text), " \"%s\"", lease->name);
	text_append(text, sizeof(text), " of %s: %s", DESCRIBE(user, lease->uid), DESCRIBE(state, lease));
	if (lease->state != SINKD_STATE_ENDED) {
		text_append(text, sizeof(text), " since %s", DESCRIBE(time, lease->since_usec));
		if (lease->deadline_usec > 0)
			text_append(text, sizeof(text), ", until %s", DESCRIBE(time, lease->deadline_usec));
		if (lease->priority != SINKD_PRIORITY_NORMAL)
			text_append(text, sizeof(text), ", %s priority",
				    sinkd_priority_name(lease->priority));
	}
	return text_escape(buffer, DESCRIPTION_MAX, text);
}

json_t *json_from_members(const struct json_member *members, size_t n_members)
{
	json_auto_t *object = json_object();
	bool whole = true;

	for (size_t i = 0; i < n_members; i++)
		if (json_object_set_new(object, members[i].key, members[i].value) < 0)
			whole = false;
	return whole ? json_incref(object) : NULL;
}

json_t *json_text(const char *text)
{
	char printable[4 * PATH_MAX];

	return json_string(text_escape(printable, sizeof(printable), text));
}

json_t *json_if_said(const char *text)
{
	return *text ? json_text(text) : json_null();
}

json_t *json_count(uint64_t value)
{
	return json_integer((json_int_t)MIN(value, INT64_MAX));
}

json_t *json_if_known(uint64_t value)
{
	return value > 0 ? json_count(value) : json_null();
}

json_t *json_gap_counts(const uint64_t by_cause[static SINKD_GAP_CAUSE_SLOTS])
{
	json_auto_t *counts = json_object();

	for (unsigned cause = 0; cause < SINKD_GAP_CAUSE_SLOTS; cause++) {
		const char *name = sinkd_gap_cause_name((enum sinkd_gap_cause)cause);
		/* All the causes that this version does not know are named "unknown", so add them up. */
		uint64_t count =
			by_cause[cause] + (uint64_t)json_integer_value(json_object_get(counts, name));

		if (count > 0 && json_object_set_new(counts, name, json_count(count)) < 0)
			return NULL;
	}
	return json_incref(counts);
}

static json_t *json_from_names(const char *const *names, size_t n_names)
{
	return JSON_ARRAY_OF(i, n_names, json_text(names[i]));
}

static json_t *json_from_ids(const uint64_t *ids, size_t n_ids)
{
	return JSON_ARRAY_OF(i, n_ids, json_count(ids[i]));
}

json_t *json_from_lease(const struct sinkd_lease_info *lease)
{
	const struct json_member members[] = {
		{"id", json_count(lease->id)},
		{"name", json_if_said(lease->name)},
		{"uid", json_count(lease->uid)},
		{"user", json_string(DESCRIBE(user, lease->uid))},
		{"state", json_string(sinkd_state_name(lease->state))},
		{"started", json_boolean(lease->started)},
		{"reason", lease->reason != SINKD_REASON_NONE ? json_string(sinkd_reason_name(lease->reason))
							      : json_null()},
		{"position", json_count(lease->position)},
		{"priority", json_string(sinkd_priority_name(lease->priority))},
		{"detached", json_boolean(lease->detached)},
		{"sinks", json_from_names(lease->sinks, lease->n_sinks)},
		{"since_usec", json_count(lease->since_usec)},
		{"deadline_usec", json_if_known(lease->deadline_usec)},
	};

	return json_from_members(members, ELEMENTSOF(members));
}

static json_t *json_from_path(const struct sinkd_path *path)
{
	return json_pack("{so so}", "cpu", json_count(path->cpu), "devices",
			 json_from_names(path->devices, path->n_devices));
}

json_t *json_from_sink(const struct sinkd_sink_info *sink)
{
	const struct json_member members[] = {
		{"name", json_text(sink->name)},
		{"kind", json_text(sink->kind)},
		{"cpus", json_text(sink->cpus)},
		{"state", json_text(sink->state)},
		{"holders", json_from_ids(sink->holders, sink->n_holders)},
		{"waiters", json_from_ids(sink->waiters, sink->n_waiters)},
		{"paths", JSON_ARRAY_OF(i, sink->n_paths, json_from_path(sink->paths[i]))},
	};

	return json_from_members(members, ELEMENTSOF(members));
}

int json_print(json_t *value, size_t flags)
{
	if (!value) {
		say_error("out of memory");
		return STATUS_FAILED;
	}
	/* main checks standard output once, at the end. */
	(void)json_dumpf(value, stdout, flags);
	(void)putchar('\n');
	json_decref(value);
	return STATUS_OK;
}
