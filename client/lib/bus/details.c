/* SPDX-License-Identifier: MIT */
/* GetDetails, and its reply. */
#include <inttypes.h>

#include "array.h"
#include "enums.h"
#include "lease.h"
#include "names.h"

struct details {
	struct sinkd_details public;
	struct arena arena;
};

void sinkd_details_free(struct sinkd_details *public)
{
	struct details *details = (struct details *)public;

	if (!details)
		return;
	arena_done(&details->arena);
	free(details);
}

static int read_gaps(sd_bus_message *message, struct sinkd_details *details)
{
	const char *cause;
	uint64_t count;

	int r = sd_bus_message_enter_container(message, 'a', "{st}");
	while (r >= 0 && (r = sd_bus_message_read(message, "{st}", &cause, &count)) > 0)
		details->gaps_by_cause[gap_cause_from_name(cause)] += count;
	return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_pids(sd_bus_message *message, struct details *details)
{
	const void *pids;
	size_t size;

	int r = sd_bus_message_read_array(message, 'u', &pids, &size);
	if (r < 0)
		return r;

	details->public.n_pids = size / sizeof(pid_t);
	details->public.pids = arena_copy(&details->arena, pids, details->public.n_pids, sizeof(pid_t));
	return details->public.pids ? 0 : -ENOMEM;
}

struct snapshot_reading {
	struct arena *arena;
	struct sinkd_kept_snapshot snapshot;
};

static int read_snapshot_entry(const struct bus_entry *entry, void *userdata)
{
	struct snapshot_reading *reading = userdata;
	struct sinkd_kept_snapshot *snapshot = &reading->snapshot;
	const struct {
		const char *key;
		const char *signature;
		void *value;
	} numbers[] = {
		{"number", "t", &snapshot->number},
		{"pid", "u", &snapshot->pid},
		{"tid", "u", &snapshot->tid},
		{"signal", "u", &snapshot->signal},
		{"time-usec", "t", &snapshot->time_usec},
		{"duration-usec", "t", &snapshot->duration_usec},
		{"bytes", "t", &snapshot->bytes},
	};
	const char *kind = "";

	FOREACH_ELEMENT(number, numbers)
		if (bus_entry_is(entry, number->key, number->signature))
			return sd_bus_message_read_basic(entry->message, *number->signature, number->value);
	if (bus_entry_is(entry, "trigger", "s"))
		return bus_read_string(entry->message, reading->arena, &snapshot->trigger);
	if (!bus_entry_is(entry, "kind", "s"))
		return 0;

	int r = sd_bus_message_read(entry->message, "s", &kind);
	snapshot->kind = trigger_kind_from_name(kind);
	return r;
}

static int read_snapshots(sd_bus_message *message, struct details *details)
{
	_cleanup_buffer_ struct buffer list = {0};

	int r = sd_bus_message_enter_container(message, 'a', "a{sv}");
	while (r >= 0 && (r = sd_bus_message_at_end(message, false)) == 0) {
		struct snapshot_reading reading = {&details->arena, {.trigger = ""}};

		r = bus_read_dictionary(message, read_snapshot_entry, &reading);
		const struct sinkd_kept_snapshot *copy =
			arena_copy(&details->arena, &reading.snapshot, 1, sizeof(reading.snapshot));
		array_append_pointer(&list, copy);
		if (!copy || list.error < 0)
			return -ENOMEM;
	}
	if (r >= 0 && list.size > 0) {
		details->public.n_snapshots = ARRAY_COUNT(struct sinkd_kept_snapshot *, &list);
		details->public.snapshots = (const struct sinkd_kept_snapshot *const *)arena_copy(
			&details->arena, list.data, 1, list.size);
		r = details->public.snapshots ? 0 : -ENOMEM;
	}
	return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_word(const struct bus_entry *entry, struct details *details)
{
	const char *word;

	int r = bus_read_string(entry->message, &details->arena, &word);
	if (r < 0)
		return r;

	if (streq(entry->key, "scope"))
		details->public.scope = scope_from_name(word);
	else if (streq(entry->key, "cpus"))
		details->public.cpus = word;
	else if (streq(entry->key, "cgroup"))
		details->public.cgroup = word;
	else if (streq(entry->key, "unit"))
		details->public.unit = word;
	else if (streq(entry->key, "drain"))
		details->public.drain = drain_from_name(word);
	else if (streq(entry->key, "completeness"))
		details->public.completeness = completeness_from_name(word);
	else if (streq(entry->key, "message"))
		details->public.message = word;
	else if (streq(entry->key, "error") && word[0] != '\0')
		details->public.error = bus_error_kind(word);
	return 0;
}

static int read_detail(const struct bus_entry *entry, void *userdata)
{
	struct details *details = userdata;
	struct sinkd_details *public = &details->public;
	const struct {
		const char *key;
		uint64_t *value;
	} numbers[] = {
		{"aux-size", &public->aux_size},       {"log-size", &public->log_size},
		{"flight-size", &public->flight_size}, {"bytes", &public->bytes},
		{"chunks", &public->chunks},           {"missed", &public->missed},
	};

	FOREACH_ELEMENT(number, numbers)
		if (bus_entry_is(entry, number->key, "t"))
			return sd_bus_message_read(entry->message, "t", number->value);
	if (bus_entry_is(entry, "pid", "u"))
		return sd_bus_message_read(entry->message, "u", &public->pid);
	if (bus_entry_is(entry, "readers", "u"))
		return sd_bus_message_read(entry->message, "u", &public->readers);
	if (bus_entry_is(entry, "kernel", "b"))
		return bus_read_bool(entry->message, &public->kernel);
	if (bus_entry_is(entry, "shared", "b"))
		return bus_read_bool(entry->message, &public->shared);
	if (bus_entry_is(entry, "pids", "au"))
		return read_pids(entry->message, details);
	if (bus_entry_is(entry, "triggers", "as"))
		return bus_read_strings(entry->message, &details->arena, &public->triggers,
					&public->n_triggers);
	if (bus_entry_is(entry, "snapshots", "aa{sv}"))
		return read_snapshots(entry->message, details);
	if (bus_entry_is(entry, "gaps", "a{st}"))
		return read_gaps(entry->message, public);
	return streq(entry->signature, "s") ? read_word(entry, details) : 0;
}

int details_take(struct sinkd_call *call, sd_bus_message *reply)
{
	struct details *details = malloc(sizeof(*details));
	if (!details)
		return -ENOMEM;

	*details = (struct details){.public = {.cpus = "", .message = "", .cgroup = "", .unit = ""}};
	call->details = &details->public;
	return bus_read_dictionary(reply, read_detail, details);
}

static int on_details(struct sinkd_call *call, sd_bus_message *reply)
{
	int r = details_take(call, reply);

	return r < 0 ? r : call_complete(call);
}

struct sinkd_call *sinkd_lease_get_details_async(struct sinkd_lease *lease)
{
	struct sinkd_call *call = lease_call_new(lease, YIELD_DETAILS);

	return call ? call_started(call, lease_send(call, "GetDetails", on_details)) : NULL;
}

int sinkd_lease_get_details(struct sinkd_lease *lease, struct sinkd_details **ret, struct sinkd_error *error)
{
	return sinkd_call_finish_details(sinkd_lease_get_details_async(lease), ret, error);
}

struct sinkd_call *sinkd_get_details_async(struct sinkd_client *client, uint64_t lease_id)
{
	_cleanup_message_ sd_bus_message *message = NULL;
	char path[64];
	struct sinkd_call *call = call_new(client, YIELD_DETAILS);
	if (!call)
		return NULL;

	(void)snprintf(path, sizeof(path), BUS_LEASES "/%" PRIu64, lease_id);
	int r = connection_new_message(&client->connection, BUS_NAME, path, BUS_LEASE, "GetDetails",
				       &message);
	return call_started(call, r < 0 ? r : call_send(call, message, on_details));
}

int sinkd_get_details(struct sinkd_client *client, uint64_t lease_id, struct sinkd_details **ret,
		      struct sinkd_error *error)
{
	return sinkd_call_finish_details(sinkd_get_details_async(client, lease_id), ret, error);
}
