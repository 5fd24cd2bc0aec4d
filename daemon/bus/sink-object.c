/* SPDX-License-Identifier: MIT */
/* io.sinkd1.Sink */
#include "objects.h"

/* NULL if out of memory. */
static char *sink_path(const struct device *sink)
{
	char *path = NULL;

	(void)sd_bus_path_encode(SINK_PATH, sink->name, &path);
	return path;
}

int sink_find(_unused_ sd_bus *bus, const char *path, _unused_ const char *interface, void *userdata,
	      void **ret, _unused_ sd_bus_error *error)
{
	const struct server *server = userdata;
	_cleanup_free_ char *name = NULL;

	int r = sd_bus_path_decode(path, SINK_PATH, &name);
	if (r <= 0)
		return r;
	*ret = (void *)topology_find_sink(server->setup.topology, name);
	return *ret != NULL;
}

int sink_enumerate(_unused_ sd_bus *bus, _unused_ const char *prefix, void *userdata, char ***ret,
		   _unused_ sd_bus_error *error)
{
	struct server *server = userdata;
	const struct topology *topology = server->setup.topology;
	size_t count = 0;
	int r = 0;

	sinks_refresh(server);
	*ret = NULL;
	for (unsigned i = 0; r == 0 && i < topology_n_devices(topology); i++)
		if (topology_device(topology, i)->is_sink)
			r = paths_append(ret, &count, sink_path(topology_device(topology, i)));
	return r;
}

void sinks_emit_presence(struct server *server)
{
	const struct topology *topology = server->setup.topology;
	struct device_set present = {0};

	for (unsigned i = 0; i < topology_n_devices(topology); i++) {
		const struct device *device = topology_device(topology, i);
		bool announced = device_set_has(&server->announced_sinks, i);
		_cleanup_free_ char *path = device->is_sink || announced ? sink_path(device) : NULL;

		if (!path)
			continue;
		if (!device->is_sink) {
			(void)sd_bus_emit_interfaces_removed(server->setup.bus, path, SINK_INTERFACE, NULL);
			continue;
		}
		device_set_add(&present, i);
		if (announced)
			(void)sd_bus_emit_properties_changed(server->setup.bus, path, SINK_INTERFACE, "Cpus",
							     "Paths", NULL);
		else
			(void)sd_bus_emit_interfaces_added(server->setup.bus, path, SINK_INTERFACE, NULL);
	}
	server->announced_sinks = present;
}

void sinks_refresh(struct server *server)
{
	if (topology_refresh(server->setup.topology) > 0)
		sinks_emit_presence(server);
}

void sinks_emit_changed(struct server *server, const struct lease *lease)
{
	const struct topology *topology = server->setup.topology;

	for (unsigned i = 0; i < topology_n_devices(topology); i++) {
		_cleanup_free_ char *path = device_set_has(&lease_claim(lease)->sinks, i)
						    ? sink_path(topology_device(topology, i))
						    : NULL;

		if (path)
			(void)sd_bus_emit_properties_changed(server->setup.bus, path, SINK_INTERFACE, "State",
							     "Holders", "Waiters", NULL);
	}
}

/* The next lease that holds the sink, or that waits for it. */
static const struct lease *next_user(const struct server *server, const struct device *sink, bool waiting,
				     size_t *cursor)
{
	const struct lease *lease;

	while ((lease = broker_next_lease(server->setup.broker, cursor))) {
		enum lease_state state = lease_status(lease)->state;

		if (state != LEASE_ENDED && (state == LEASE_QUEUED) == waiting &&
		    device_set_has(&lease_claim(lease)->sinks, sink->index))
			break;
	}
	return lease;
}

PROPERTY_GETTER(get_name)
{
	const struct device *sink = userdata;

	return sd_bus_message_append(reply, "s", sink->name);
}

PROPERTY_GETTER(get_kind)
{
	const struct device *sink = userdata;

	return sd_bus_message_append(reply, "s", device_kind_name(sink->kind));
}

PROPERTY_GETTER(get_cpus)
{
	const struct device *sink = userdata;

	return sd_bus_message_append(reply, "s", CPUSET_TEXT(&sink->cpus));
}

static int append_route(sd_bus_message *reply, unsigned cpu, const struct path *route)
{
	const char *names[PATH_DEVICES_MAX + 1] = {0};

	for (size_t i = 0; i < route->length; i++)
		names[i] = route->devices[i]->name;

	int r = sd_bus_message_open_container(reply, 'r', "uas");
	if (r >= 0)
		r = sd_bus_message_append(reply, "u", cpu);
	if (r >= 0)
		r = sd_bus_message_append_strv(reply, (char **)names);
	return r < 0 ? r : sd_bus_message_close_container(reply);
}

PROPERTY_GETTER(get_paths)
{
	const struct device *sink = userdata;
	struct path route;

	int r = sd_bus_message_open_container(reply, 'a', "(uas)");
	CPUSET_FOREACH(cpu, &sink->cpus)
		if (r >= 0 && topology_path(server_of(bus)->setup.topology, cpu, sink, &route) == 0)
			r = append_route(reply, cpu, &route);
	return r < 0 ? r : sd_bus_message_close_container(reply);
}

PROPERTY_GETTER(get_state)
{
	const struct server *server = server_of(bus);

	if (next_user(server, userdata, false, &(size_t){0}))
		return sd_bus_message_append(reply, "s", "leased");
	return sd_bus_message_append(
		reply, "s", topology_enabled_by_sysfs(server->setup.topology, userdata) ? "foreign" : "free");
}

PROPERTY_GETTER(get_users)
{
	const struct server *server = server_of(bus);
	bool waiting = streq(property, "Waiters");
	char buffer[LEASE_PATH_MAX];
	size_t cursor = 0;

	int r = sd_bus_message_open_container(reply, 'a', "o");
	for (const struct lease *lease; r >= 0 && (lease = next_user(server, userdata, waiting, &cursor));)
		r = sd_bus_message_append(reply, "o", lease_path(lease, buffer));
	return r < 0 ? r : sd_bus_message_close_container(reply);
}

const sd_bus_vtable sink_vtable[] = {
	SD_BUS_VTABLE_START(0),
	SD_BUS_PROPERTY("Name", "s", get_name, 0, SD_BUS_VTABLE_PROPERTY_CONST),
	SD_BUS_PROPERTY("Kind", "s", get_kind, 0, SD_BUS_VTABLE_PROPERTY_CONST),
	SD_BUS_PROPERTY("Cpus", "s", get_cpus, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
	SD_BUS_PROPERTY("Paths", "a(uas)", get_paths, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
	SD_BUS_PROPERTY("State", "s", get_state, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
	SD_BUS_PROPERTY("Holders", "ao", get_users, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
	SD_BUS_PROPERTY("Waiters", "ao", get_users, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
	SD_BUS_VTABLE_END,
};
