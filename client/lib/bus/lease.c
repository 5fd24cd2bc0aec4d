/* SPDX-License-Identifier: MIT */
/* A lease's handle, and following its state. */
#include "lease.h"

static void update(struct sinkd_lease *lease, struct object *changed)
{
	object_unref(lease->now);
	lease->now = changed;
	if (changed->lease.state == SINKD_STATE_READY || changed->lease.state == SINKD_STATE_RUNNING)
		lease->was_granted = true;
	connection_notify(&lease->client->connection, &lease->watcher, SINKD_CHANGE_LEASE_CHANGED, changed);
}

/* The daemon will say no more about the lease, so end it here if it has not. */
static void set_fate(struct sinkd_lease *lease, enum lease_fate fate)
{
	if (!lease->now || lease->fate != FATE_PRESENT)
		return;

	lease->fate = fate;
	if (lease->now->lease.state != SINKD_STATE_ENDED) {
		struct object *ended = object_copy(lease->now);
		if (!ended) {
			connection_abort(&lease->client->connection);
			return;
		}
		ended->lease.state = SINKD_STATE_ENDED;
		ended->lease.reason = fate == FATE_REMOVED ? SINKD_REASON_RELEASED : SINKD_REASON_FAILED;
		ended->lease.position = 0;
		update(lease, ended);
	}
	connection_notify(&lease->client->connection, &lease->watcher,
			  fate == FATE_REMOVED ? SINKD_CHANGE_LEASE_REMOVED : SINKD_CHANGE_DAEMON_GONE,
			  lease->now);
}

static void on_owner_changed(struct watcher *watcher, const char *old_owner, _unused_ const char *new_owner)
{
	struct sinkd_lease *lease = (struct sinkd_lease *)watcher;

	if (!old_owner || streq(old_owner, lease->daemon))
		set_fate(lease, FATE_DAEMON_GONE);
}

static int on_changed(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
	struct sinkd_lease *lease = userdata;
	struct object *changed = NULL;

	if (!lease->now || lease->fate != FATE_PRESENT || !bus_sent_by(message, lease->daemon))
		return 0;
	if (object_read_change(message, lease->now, &changed) < 0)
		connection_abort(&lease->client->connection);
	else if (changed)
		update(lease, changed);
	return 0;
}

static int on_removed(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
	struct sinkd_lease *lease = userdata;

	if (bus_sent_by(message, lease->daemon))
		set_fate(lease, FATE_REMOVED);
	return 0;
}

/* This signal is addressed to the connection, so it needs no match in the bus, and a filter sees it. */
static int on_any_message(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
	struct sinkd_lease *lease = userdata;

	if (lease->now && sd_bus_message_is_signal(message, BUS_LEASE, "SnapshotKept") > 0 &&
	    bus_sent_by(message, lease->daemon) && streq(sd_bus_message_get_path(message), lease->path))
		connection_notify(&lease->client->connection, &lease->watcher, SINKD_CHANGE_SNAPSHOT_KEPT,
				  lease->now);
	return 0;
}

static int on_match_added(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
	struct sinkd_lease *lease = userdata;
	const sd_bus_error *failure = sd_bus_message_get_error(reply);

	if (failure)
		(void)bus_report_error(&lease->match_error, failure, CALLEE_SERVICE);
	return 0;
}

/* Matches for this lease alone, so that other users' leases never wake the caller. */
static int add_matches(struct sinkd_lease *lease)
{
	_cleanup_free_ char *removal = NULL;
	sd_bus *bus = lease->client->connection.bus;

	int r = sd_bus_match_signal_async(bus, &lease->change_match, BUS_NAME, lease->path, BUS_PROPERTIES,
					  "PropertiesChanged", on_changed, on_match_added, lease);
	if (r >= 0)
		r = sd_bus_add_filter(bus, &lease->kept_filter, on_any_message, lease);
	if (r < 0)
		return r;

	if (asprintf(&removal,
		     "type='signal',sender='" BUS_NAME "',interface='" BUS_OBJECT_MANAGER "',"
		     "member='InterfacesRemoved',arg0path='%s'",
		     lease->path) < 0)
		return -ENOMEM;
	return sd_bus_add_match_async(bus, &lease->removal_match, removal, on_removed, on_match_added, lease);
}

static void lease_unref(struct sinkd_lease *lease)
{
	if (--lease->refs > 0)
		return;

	LIST_REMOVE(&lease->watcher, link);
	LIST_REMOVE(lease, link);
	sd_bus_slot_unref(lease->change_match);
	sd_bus_slot_unref(lease->removal_match);
	sd_bus_slot_unref(lease->kept_filter);
	sd_bus_message_unref(lease->next_stop);
	object_unref(lease->now);
	object_unref(lease->shown);
	client_rearm(lease->client);
	client_unref(lease->client);
	free(lease->path);
	free(lease);
}

bool lease_is_owned(const struct sinkd_client *client, const char *path)
{
	const struct sinkd_lease *lease;

	LIST_FOREACH(lease, &client->leases, link)
		if (lease->role == ROLE_OWNER && streq(lease->path, path))
			return true;
	return false;
}

void lease_send_discard(struct sinkd_client *client, const char *daemon, const char *path)
{
	/* If this cannot be sent, the connection is gone, which ends an attached lease as well. */
	(void)sd_bus_call_method_async(client->connection.bus, NULL, daemon, path, BUS_LEASE, "Discard", NULL,
				       NULL, NULL);
}

/* Discards an owner's lease, even a detached one, and lets go of the handle. */
static void lease_abandon(struct sinkd_lease *lease)
{
	if (lease->role == ROLE_OWNER && lease->fate == FATE_PRESENT)
		lease_send_discard(lease->client, lease->daemon, lease->path);
	lease_unref(lease);
}

int lease_follow(struct sinkd_call *call, const char *daemon, const char *path, enum lease_role role,
		 call_step_fn step)
{
	_cleanup_free_ char *own_path = strdup(path);
	struct sinkd_lease *lease = own_path ? malloc(sizeof(*lease)) : NULL;
	if (!lease)
		return -ENOMEM;

	*lease = (struct sinkd_lease){
		.watcher.owner_changed = on_owner_changed,
		.refs = 1,
		.client = client_ref(call->client),
		.path = TAKE_PTR(own_path),
		.role = role,
	};
	(void)snprintf(lease->daemon, sizeof(lease->daemon), "%s", daemon);
	LIST_INSERT_HEAD(&call->client->connection.watchers, &lease->watcher, link);
	LIST_INSERT_HEAD(&call->client->leases, lease, link);
	call->lease = lease;
	call->drop_lease = lease_abandon; /* unless the caller takes it */
	call->callee = CALLEE_LEASE;

	/* The bus has the matches in place before it passes this call on, so no change is missed. */
	int r = add_matches(lease);
	return r < 0 ? r : call_get_properties(call, daemon, path, BUS_LEASE, step);
}

int lease_take_properties(struct sinkd_call *call, sd_bus_message *reply)
{
	struct sinkd_lease *lease = call->lease;
	struct object *object;

	int r = error_forward(&call->error, &lease->match_error);
	if (r >= 0)
		r = object_read(reply, OBJECT_LEASE, lease->path, &object);
	if (r < 0)
		return r;

	update(lease, object);
	return 0;
}

void sinkd_lease_free(struct sinkd_lease *lease)
{
	if (!lease)
		return;

	sinkd_lease_set_callback(lease, NULL, NULL);
	if (lease->now->lease.detached)
		lease_unref(lease);
	else
		lease_abandon(lease);
}

const struct sinkd_lease_info *sinkd_lease_get_info(struct sinkd_lease *lease)
{
	client_process(lease->client);
	client_rearm(lease->client);

	object_unref(lease->shown);
	lease->shown = object_ref(lease->now);
	return &lease->shown->lease;
}

bool sinkd_lease_is_shared(const struct sinkd_lease *lease)
{
	return lease->role == ROLE_SHARER;
}

void sinkd_lease_set_callback(struct sinkd_lease *lease, sinkd_change_fn callback, void *userdata)
{
	lease->watcher.callback = callback;
	lease->watcher.userdata = userdata;
	if (!callback)
		connection_drop_notices(&lease->client->connection, &lease->watcher);
}

struct sinkd_call *lease_call_new(struct sinkd_lease *lease, enum call_yield yield)
{
	struct sinkd_call *call = call_new(lease->client, yield);

	if (call) {
		lease->refs++;
		call->lease = lease;
		call->drop_lease = lease_unref;
		call->callee = CALLEE_LEASE;
	}
	return call;
}

int lease_new_message(struct sinkd_lease *lease, const char *member, sd_bus_message **ret)
{
	return connection_new_message(&lease->client->connection, lease->daemon, lease->path, BUS_LEASE,
				      member, ret);
}

int lease_send(struct sinkd_call *call, const char *member, call_step_fn step)
{
	_cleanup_message_ sd_bus_message *message = NULL;

	int r = lease_new_message(call->lease, member, &message);
	return r < 0 ? r : call_send(call, message, step);
}
