/* SPDX-License-Identifier: MIT */
/* The methods of io.sinkd1.Lease, but for GetDetails. */
#include "lease.h"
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

struct sinkd_call *sinkd_lease_open_kept_async(struct sinkd_lease *lease, uint64_t number)
{
	_cleanup_message_ sd_bus_message *message = NULL;
	struct sinkd_call *call = lease_call_new(lease, YIELD_READER);
	if (!call)
		return NULL;
	if (number == 0)
		return call_started(call, report_invalid(&call->error, "kept snapshots are numbered from 1"));

	int r = lease_new_message(lease, "Snapshot", &message);
	if (r >= 0)
		r = sd_bus_message_append(message, "a{sv}", 1, "kept", "t", number);
	return call_started(call, r < 0 ? r : call_send(call, message, on_stream));
}

int sinkd_lease_open_kept(struct sinkd_lease *lease, uint64_t number, struct sinkd_reader **ret,
			  struct sinkd_error *error)
{
	return sinkd_call_finish_reader(sinkd_lease_open_kept_async(lease, number), ret, error);
}

struct sinkd_call *sinkd_lease_discard_kept_async(struct sinkd_lease *lease, uint64_t number)
{
	_cleanup_message_ sd_bus_message *message = NULL;
	struct sinkd_call *call = lease_call_new(lease, YIELD_NOTHING);
	if (!call)
		return NULL;

	int r = lease_new_message(lease, "DiscardSnapshot", &message);
	if (r >= 0)
		r = sd_bus_message_append(message, "t", number);
	return call_started(call, r < 0 ? r : call_send(call, message, NULL));
}

int sinkd_lease_discard_kept(struct sinkd_lease *lease, uint64_t number, struct sinkd_error *error)
{
	return sinkd_call_finish(sinkd_lease_discard_kept_async(lease, number), error);
}
