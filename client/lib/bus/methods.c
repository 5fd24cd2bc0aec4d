/* SPDX-License-Identifier: MIT */
/* The methods of io.sinkd1.Lease. */
#include <inttypes.h>

#include "enums.h"
#include "lease.h"
#include "names.h"
#include "reader.h"

static struct sinkd_call *call_method(struct sinkd_lease *lease, const char *member)
{
	struct sinkd_call *call = lease_call_new(lease, YIELD_NOTHING);

	return call ? call_started(call, lease_send(call, member, NULL)) : NULL;
}

#define DEFINE_METHOD(name, member)                                                  \
	struct sinkd_call *sinkd_lease_##name##_async(struct sinkd_lease *lease)     \
	{                                                                            \
		return call_method(lease, member);                                   \
	}                                                                            \
	int sinkd_lease_##name(struct sinkd_lease *lease, struct sinkd_error *error) \
	{                                                                            \
		return sinkd_call_finish(call_method(lease, member), error);         \
	}

DEFINE_METHOD(renew, "Renew")
DEFINE_METHOD(release, "Release")
DEFINE_METHOD(discard, "Discard")
DEFINE_METHOD(revoke, "Revoke")
DEFINE_METHOD(leave, "Leave")

struct sinkd_call *sinkd_lease_start_async(struct sinkd_lease *lease)
{
	return call_method(lease, "Start");
}

struct sinkd_call *sinkd_lease_stop_async(struct sinkd_lease *lease)
{
	return call_method(lease, "Stop");
}

/*
 * What runs between Start's reply and Stop's call lands in the trace of a program that traces itself. So
 * these two wait for their reply alone, and leave other messages queued.
 */
static int call_directly(struct sinkd_lease *lease, const char *member, sd_bus_message *made_ahead,
			 struct sinkd_error *error)
{
	_cleanup_(sd_bus_error_free) sd_bus_error failure = SD_BUS_ERROR_NULL;
	int r;

	do { /* both methods are idempotent */
		_cleanup_message_ sd_bus_message *message = TAKE_PTR(made_ahead);

		sd_bus_error_free(&failure);
		r = message ? 0 : lease_new_message(lease, member, &message);
		if (r >= 0)
			r = sd_bus_call(lease->client->connection.bus, message,
					connection_timeout_usec(message), &failure, NULL);
	} while (r == -EINTR);

	if (r >= 0)
		return 0;
	if (!sd_bus_error_is_set(&failure) || sd_bus_is_open(lease->client->connection.bus) <= 0)
		return bus_report_errno(error, r);
	return bus_report_error(error, &failure, CALLEE_LEASE);
}

int sinkd_lease_start(struct sinkd_lease *lease, struct sinkd_error *error)
{
	if (!lease->next_stop)
		(void)lease_new_message(lease, "Stop", &lease->next_stop);
	connection_wake(&lease->client->connection);
	return call_directly(lease, "Start", NULL, error);
}

int sinkd_lease_stop(struct sinkd_lease *lease, struct sinkd_error *error)
{
	int r = call_directly(lease, "Stop", TAKE_PTR(lease->next_stop), error);

	client_process(lease->client);
	client_rearm(lease->client);
	return r;
}

static int on_stream(struct sinkd_call *call, sd_bus_message *reply)
{
	int fd;

	int r = sd_bus_message_read(reply, "h", &fd);
	if (r >= 0)
		r = sinkd_reader_new(fd, &call->reader, &call->error);
	if (r >= 0)
		r = sinkd_reader_set_nonblocking(call->reader, false, &call->error);
	if (r < 0)
		return r;

	call->reader->local = true;
	return call_complete(call);
}

static struct sinkd_call *call_for_stream(struct sinkd_lease *lease, const char *member, enum sinkd_from from)
{
	_cleanup_message_ sd_bus_message *message = NULL;
	struct sinkd_call *call = lease_call_new(lease, YIELD_READER);
	if (!call)
		return NULL;
	if (from != SINKD_FROM_OLDEST && from != SINKD_FROM_NOW)
		return call_started(
			call, report_invalid(&call->error, "a stream starts from the oldest or from now"));

	int r = lease_new_message(lease, member, &message);
	if (r >= 0 && from == SINKD_FROM_NOW)
		r = sd_bus_message_append(message, "a{sv}", 1, "from", "s", "now");
	else if (r >= 0)
		r = sd_bus_message_append(message, "a{sv}", 0);
	return call_started(call, r < 0 ? r : call_send(call, message, on_stream));
}

struct sinkd_call *sinkd_lease_open_stream_async(struct sinkd_lease *lease, enum sinkd_from from)
{
	return call_for_stream(lease, "OpenStream", from);
}

int sinkd_lease_open_stream(struct sinkd_lease *lease, enum sinkd_from from, struct sinkd_reader **ret,
			    struct sinkd_error *error)
{
	return sinkd_call_finish_reader(sinkd_lease_open_stream_async(lease, from), ret, error);
}

struct sinkd_call *sinkd_lease_snapshot_async(struct sinkd_lease *lease)
{
	return call_for_stream(lease, "Snapshot", SINKD_FROM_OLDEST);
}

int sinkd_lease_snapshot(struct sinkd_lease *lease, struct sinkd_reader **ret, struct sinkd_error *error)
{
	return sinkd_call_finish_reader(sinkd_lease_snapshot_async(lease), ret, error);
}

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
		{"chunks", &public->chunks},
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
