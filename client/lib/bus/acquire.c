/* SPDX-License-Identifier: MIT */
/* Acquiring a lease, finding one, and waiting for its grant. */
#include <inttypes.h>

#include "clock.h"
#include "lease.h"
#include "request.h"
#include "units.h"

static int on_acquired_details(struct sinkd_call *call, sd_bus_message *reply)
{
	int r = details_take(call, reply);
	if (r < 0)
		return r;

	if (call->details->shared)
		call->lease->role = ROLE_SHARER;
	return call_complete(call);
}

static int on_acquired_properties(struct sinkd_call *call, sd_bus_message *reply)
{
	int r = lease_take_properties(call, reply);
	if (r < 0)
		return r;

	if (!call->may_queue)
		call->lease->was_granted = true;
	return call->may_share ? lease_send(call, "GetDetails", on_acquired_details) : call_complete(call);
}

static int on_acquired(struct sinkd_call *call, sd_bus_message *reply)
{
	char daemon[BUS_NAME_MAX];
	const char *path;

	int r = sd_bus_message_read(reply, "o", &path);
	if (r < 0)
		return r;

	/*
	 * Only a connection's first handle may discard the lease. The daemon cannot tell the handles apart.
	 */
	enum lease_role role = lease_is_owned(call->client, path) ? ROLE_SHARER : ROLE_OWNER;
	bus_copy_sender(reply, daemon);
	if (!call->abandoned)
		return lease_follow(call, daemon, path, role, on_acquired_properties);
	if (role == ROLE_OWNER)
		lease_send_discard(call->client, daemon, path);
	return 0;
}

static int send_request(struct sinkd_call *call, const char *member, const struct sinkd_request *request,
			call_step_fn step)
{
	_cleanup_message_ sd_bus_message *message = NULL;

	int r = request_get_error(request, &call->error);
	if (r >= 0)
		r = connection_new_message(&call->client->connection, BUS_NAME, BUS_ROOT, BUS_MANAGER, member,
					   &message);
	if (r >= 0)
		r = request_append(request, message);
	return r < 0 ? r : call_send(call, message, step);
}

struct sinkd_call *sinkd_acquire_async(struct sinkd_client *client, const struct sinkd_request *request)
{
	struct sinkd_call *call = request ? call_new(client, YIELD_LEASE) : NULL;
	if (!call)
		return NULL;

	call->may_share = request_may_share(request);
	call->may_queue = request_may_queue(request);
	call->step_if_abandoned = on_acquired;
	return call_started(call, send_request(call, "Acquire", request, on_acquired));
}

int sinkd_acquire(struct sinkd_client *client, const struct sinkd_request *request, struct sinkd_lease **ret,
		  struct sinkd_error *error)
{
	return sinkd_call_finish_lease(sinkd_acquire_async(client, request), ret, error);
}

struct sinkd_call *sinkd_check_async(struct sinkd_client *client, const struct sinkd_request *request)
{
	struct sinkd_call *call = call_new(client, YIELD_NOTHING);

	return call ? call_started(call, send_request(call, "Check", request, NULL)) : NULL;
}

int sinkd_check(struct sinkd_client *client, const struct sinkd_request *request, struct sinkd_error *error)
{
	return sinkd_call_finish(sinkd_check_async(client, request), error);
}

static bool is_sought(const struct sinkd_lease_info *lease, const char *sought)
{
	uint64_t id;

	if (sought[strspn(sought, "0123456789")] != '\0')
		return streq(lease->name, sought);
	return parse_u64(sought, &id) >= 0 && id == lease->id;
}

/* Chooses the live lease, or else the newest. It looks at one user's, or at everyone's if uid is NULL. */
static int choose(const struct object_list *list, const char *sought, const uid_t *uid,
		  const struct object **ret)
{
	const struct object *best = NULL;

	for (size_t i = 0; i < list->count; i++) {
		const struct object *object = list->items[i];

		if (object->kind != OBJECT_LEASE || !is_sought(&object->lease, sought) ||
		    (uid && object->lease.uid != *uid))
			continue;
		if (best && best->lease.uid != object->lease.uid)
			return -ENOTUNIQ;
		if (!best || best->lease.state == SINKD_STATE_ENDED)
			best = object;
	}
	*ret = best;
	return best ? 0 : -ENOENT;
}

static int on_found_properties(struct sinkd_call *call, sd_bus_message *reply)
{
	int r = lease_take_properties(call, reply);

	return r < 0 ? r : call_complete(call);
}

static int on_candidates(struct sinkd_call *call, sd_bus_message *reply)
{
	_cleanup_(object_list_done) struct object_list list = {0};
	const struct object *found;
	char daemon[BUS_NAME_MAX];
	uid_t uid = geteuid();

	int r = object_list_read(&list, reply);
	if (r < 0)
		return r;

	r = choose(&list, call->sought, &uid, &found);
	if (r < 0)
		r = choose(&list, call->sought, NULL, &found);
	if (r == -ENOTUNIQ)
		return report(
			&call->error, SINKD_ERROR_NO_LEASE, -ENOENT,
			"several users have a lease named '%s'; give its id, which 'sinkctl leases' shows",
			call->sought);
	if (r < 0)
		return report(&call->error, SINKD_ERROR_NO_LEASE, -ENOENT,
			      "there is no lease '%s'; 'sinkctl leases' lists them", call->sought);

	bus_copy_sender(reply, daemon);
	return lease_follow(call, daemon, found->path, ROLE_VISITOR, on_found_properties);
}

struct sinkd_call *sinkd_find_lease_async(struct sinkd_client *client, const char *id_or_name)
{
	struct sinkd_call *call = call_new(client, YIELD_LEASE);
	if (!call)
		return NULL;

	call->sought = strdup(id_or_name ? id_or_name : "");
	return call_started(call, call->sought ? call_get_objects(call, on_candidates) : -ENOMEM);
}

int sinkd_find_lease(struct sinkd_client *client, const char *id_or_name, struct sinkd_lease **ret,
		     struct sinkd_error *error)
{
	return sinkd_call_finish_lease(sinkd_find_lease_async(client, id_or_name), ret, error);
}

static enum sinkd_error_kind kind_of_reason(enum sinkd_reason reason)
{
	switch (reason) {
	case SINKD_REASON_TIMED_OUT:
		return SINKD_ERROR_BUSY;
	case SINKD_REASON_ACCESS_LOST:
		return SINKD_ERROR_DENIED;
	case SINKD_REASON_TARGET_EXITED:
		return SINKD_ERROR_NO_TARGET;
	case SINKD_REASON_SHUTDOWN:
		return SINKD_ERROR_DAEMON_DIED;
	case SINKD_REASON_FAILED:
		return SINKD_ERROR_FAILED;
	default:
		return SINKD_ERROR_WRONG_STATE;
	}
}

static int report_never_granted(struct sinkd_call *call, enum sinkd_error_kind kind, const char *why)
{
	const struct sinkd_lease_info *info = &call->lease->now->lease;

	if (kind == SINKD_ERROR_NONE)
		kind = kind_of_reason(info->reason);
	return report(&call->error, kind, bus_error_code(kind),
		      "lease %" PRIu64 " ended in the queue (%s)%s%s", info->id,
		      sinkd_reason_name(info->reason), why[0] ? ": " : "", why);
}

static int on_ended_details(struct sinkd_call *call, sd_bus_message *reply)
{
	int r = details_take(call, reply);
	if (r < 0)
		return r;
	if (call->details->chunks > 0) /* it was granted and ended before this client looked */
		return call_complete(call);
	return report_never_granted(call, call->details->error, call->details->message);
}

static int poll_ready(struct sinkd_call *call)
{
	const struct sinkd_lease *lease = call->lease;
	enum sinkd_state state = lease->now->lease.state;

	if (state == SINKD_STATE_QUEUED || state == SINKD_STATE_UNKNOWN)
		return 0;
	if (lease->fate == FATE_DAEMON_GONE)
		return bus_report_death(&call->error);
	if (lease->was_granted)
		return call_complete(call);
	if (lease->fate == FATE_REMOVED)
		return report_never_granted(call, SINKD_ERROR_NONE, "");

	call->poll = NULL;
	return lease_send(call, "GetDetails", on_ended_details);
}

struct sinkd_call *sinkd_lease_wait_ready_async(struct sinkd_lease *lease)
{
	struct sinkd_call *call = lease_call_new(lease, YIELD_NOTHING);
	if (!call)
		return NULL;

	call->poll = poll_ready;
	return call_started(call, poll_ready(call));
}

int sinkd_lease_wait_ready(struct sinkd_lease *lease, uint64_t timeout_usec, struct sinkd_error *error)
{
	struct sinkd_call *call = sinkd_lease_wait_ready_async(lease);

	int r = call ? call_wait(call, add_saturating(now_usec(CLOCK_MONOTONIC), timeout_usec)) : 0;
	if (r >= 0 || !call->poll) /* out of the queue, only one reply is awaited: wait for it */
		return sinkd_call_finish(call, error);

	sinkd_call_cancel(call);
	return report(error, SINKD_ERROR_AGAIN, r, "the lease is still queued");
}
