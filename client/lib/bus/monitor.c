/* SPDX-License-Identifier: MIT */
/* Keeps a copy of every sink and lease, so that each change can be reported with the whole object. */
#include "monitor.h"

#include "call.h"

struct monitor {
	struct watcher watcher;
	struct sinkd_client *client;
	sd_bus_slot *match;
	sd_bus_slot *listing;      /* of a daemon that has come back */
	char daemon[BUS_NAME_MAX]; /* "" while there is none */
	bool listed;
	struct object_list objects;
};

void monitor_stop(struct sinkd_client *client)
{
	struct monitor *monitor = TAKE_PTR(client->monitor);
	if (!monitor)
		return;

	LIST_REMOVE(&monitor->watcher, link);
	connection_drop_notices(&client->connection, &monitor->watcher);
	sd_bus_slot_unref(monitor->match);
	sd_bus_slot_unref(monitor->listing);
	object_list_done(&monitor->objects);
	free(monitor);
}

static void notify(struct monitor *monitor, struct object *object, enum sinkd_change_type for_sink,
		   enum sinkd_change_type for_lease)
{
	connection_notify(&monitor->client->connection, &monitor->watcher,
			  object->kind == OBJECT_SINK ? for_sink : for_lease, object);
}

static int add(struct monitor *monitor, struct object *object)
{
	if (object_list_find(&monitor->objects, object->path))
		return 0;

	notify(monitor, object, SINKD_CHANGE_SINK_ADDED, SINKD_CHANGE_LEASE_ADDED);
	return object_list_add(&monitor->objects, object);
}

static int add_all(struct monitor *monitor, sd_bus_message *reply)
{
	_cleanup_(object_list_done) struct object_list list = {0};

	int r = object_list_read(&list, reply);
	for (size_t i = 0; r >= 0 && i < list.count; i++)
		r = add(monitor, list.items[i]);
	return r;
}

static int handle_added(struct monitor *monitor, sd_bus_message *message)
{
	_cleanup_object_ struct object *object = NULL;

	int r = object_read_interfaces(message, &object);
	return object ? add(monitor, object) : r;
}

static int handle_removed(struct monitor *monitor, sd_bus_message *message)
{
	const char *path;

	int r = sd_bus_message_read(message, "o", &path);
	if (r < 0)
		return r;

	struct object **item = object_list_find(&monitor->objects, path);
	if (item) {
		notify(monitor, *item, SINKD_CHANGE_SINK_REMOVED, SINKD_CHANGE_LEASE_REMOVED);
		object_list_remove(&monitor->objects, item);
	}
	return 0;
}

static int handle_changed(struct monitor *monitor, sd_bus_message *message)
{
	struct object **item = object_list_find(&monitor->objects, sd_bus_message_get_path(message));
	struct object *changed = NULL;

	int r = item ? object_read_change(message, *item, &changed) : 0;
	if (!changed)
		return r;

	object_unref(*item);
	*item = changed;
	notify(monitor, changed, SINKD_CHANGE_SINK_CHANGED, SINKD_CHANGE_LEASE_CHANGED);
	return 0;
}

static int on_signal(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
	struct monitor *monitor = userdata;
	int r = 0;

	if (!bus_sent_by(message, monitor->daemon))
		return 0;

	if (sd_bus_message_is_signal(message, BUS_PROPERTIES, "PropertiesChanged") > 0)
		r = handle_changed(monitor, message);
	else if (sd_bus_message_is_signal(message, BUS_OBJECT_MANAGER, "InterfacesAdded") > 0)
		r = handle_added(monitor, message);
	else if (sd_bus_message_is_signal(message, BUS_OBJECT_MANAGER, "InterfacesRemoved") > 0)
		r = handle_removed(monitor, message);
	if (r < 0)
		connection_abort(&monitor->client->connection);
	return 0;
}

static int on_relisted(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
	struct monitor *monitor = userdata;

	/* An error means that this daemon has gone too, which is about to be reported. */
	if (!sd_bus_message_get_error(reply) && add_all(monitor, reply) < 0)
		connection_abort(&monitor->client->connection);
	return 0;
}

static void on_owner_changed(struct watcher *watcher, _unused_ const char *old_owner, const char *new_owner)
{
	struct monitor *monitor = (struct monitor *)watcher;
	struct sinkd_client *client = monitor->client;

	if (!monitor->listed)
		return;
	if (monitor->daemon[0] != '\0')
		connection_notify(&client->connection, watcher, SINKD_CHANGE_DAEMON_GONE, NULL);

	object_list_done(&monitor->objects);
	monitor->listing = sd_bus_slot_unref(monitor->listing);
	(void)snprintf(monitor->daemon, sizeof(monitor->daemon), "%s", new_owner);
	if (new_owner[0] == '\0')
		return;

	connection_notify(&client->connection, watcher, SINKD_CHANGE_DAEMON_BACK, NULL);
	if (sd_bus_call_method_async(client->connection.bus, &monitor->listing, new_owner, BUS_ROOT,
				     BUS_OBJECT_MANAGER, "GetManagedObjects", on_relisted, monitor, NULL) < 0)
		connection_abort(&client->connection);
}

static int on_listed(struct sinkd_call *call, sd_bus_message *reply)
{
	struct monitor *monitor = call->client->monitor;

	if (!monitor)
		return call_complete(call);

	monitor->listed = true;
	bus_copy_sender(reply, monitor->daemon);
	int r = add_all(monitor, reply);
	return r < 0 ? r : call_complete(call);
}

static int monitor_start(struct sinkd_call *call, sinkd_change_fn callback, void *userdata)
{
	struct sinkd_client *client = call->client;
	struct monitor *monitor = malloc(sizeof(*monitor));
	if (!monitor)
		return -ENOMEM;

	*monitor = (struct monitor){
		.watcher = {.callback = callback, .userdata = userdata, .owner_changed = on_owner_changed},
		.client = client,
	};
	LIST_INSERT_HEAD(&client->connection.watchers, &monitor->watcher, link);
	client->monitor = monitor;

	int r = sd_bus_add_match_async(client->connection.bus, &monitor->match,
				       "type='signal',sender='" BUS_NAME "',path_namespace='" BUS_ROOT "'",
				       on_signal, NULL, monitor);
	return r < 0 ? r : call_get_objects(call, on_listed);
}

struct sinkd_call *sinkd_monitor_async(struct sinkd_client *client, sinkd_change_fn callback, void *userdata)
{
	struct sinkd_call *call = call_new(client, YIELD_NOTHING);
	if (!call)
		return NULL;

	monitor_stop(client);
	return call_started(call, callback ? monitor_start(call, callback, userdata) : call_complete(call));
}

int sinkd_monitor(struct sinkd_client *client, sinkd_change_fn callback, void *userdata,
		  struct sinkd_error *error)
{
	return sinkd_call_finish(sinkd_monitor_async(client, callback, userdata), error);
}
