/* SPDX-License-Identifier: MIT */
#include "server.h"

#include "call.h"

/* A lease is one of its sinks' holders, one of their waiters, or neither. */
static enum lease_state role_of(enum lease_state state)
{
	return state == LEASE_RUNNING ? LEASE_READY : state;
}

static void on_lease_added(struct lease_observer *observer, const struct lease *lease)
{
	struct server *server = container_of(observer, struct server, observer);
	char path[LEASE_PATH_MAX];

	(void)sd_bus_emit_interfaces_added(server->setup.bus, lease_path(lease, path), LEASE_INTERFACE, NULL);
	sinks_emit_changed(server, lease);
}

static void on_lease_changed(struct lease_observer *observer, const struct lease *lease,
			     const struct lease_status *before)
{
	struct server *server = container_of(observer, struct server, observer);

	lease_emit_changed(server, lease, before);
	if (role_of(before->state) != role_of(lease_status(lease)->state))
		sinks_emit_changed(server, lease);
}

static void on_snapshot_kept(struct lease_observer *observer, const struct lease *lease, uint64_t number)
{
	lease_emit_snapshot_kept(container_of(observer, struct server, observer), lease, number);
}

static void on_lease_removing(struct lease_observer *observer, const struct lease *lease)
{
	struct server *server = container_of(observer, struct server, observer);
	char path[LEASE_PATH_MAX];

	(void)sd_bus_emit_interfaces_removed(server->setup.bus, lease_path(lease, path), LEASE_INTERFACE,
					     NULL);
}

static int register_objects(struct server *server)
{
	sd_bus *bus = server->setup.bus;
	sd_bus_slot **slot = server->slots;

	int r = sd_bus_add_object_manager(bus, slot++, ROOT_PATH);
	if (r >= 0)
		r = sd_bus_add_object_vtable(bus, slot++, ROOT_PATH, MANAGER_INTERFACE, manager_vtable,
					     server);
	if (r >= 0)
		r = sd_bus_add_fallback_vtable(bus, slot++, SINK_PATH, SINK_INTERFACE, sink_vtable, sink_find,
					       server);
	if (r >= 0)
		r = sd_bus_add_node_enumerator(bus, slot++, SINK_PATH, sink_enumerate, server);
	if (r >= 0)
		r = sd_bus_add_fallback_vtable(bus, slot++, LEASE_PATH, LEASE_INTERFACE, lease_vtable,
					       lease_find, server);
	if (r >= 0)
		r = sd_bus_add_node_enumerator(bus, slot, LEASE_PATH, lease_enumerate, server);
	return r;
}

DEFINE_CLEANUP(struct server *, server_free)

int server_new(const struct server_setup *setup, struct server **ret)
{
	_cleanup_(server_freep) struct server *server = malloc(sizeof(*server));
	if (!server)
		return -ENOMEM;
	*server = (struct server){
		.setup = *setup,
		.observer = {.added = on_lease_added,
			     .changed = on_lease_changed,
			     .kept = on_snapshot_kept,
			     .removing = on_lease_removing},
	};
	TAILQ_INIT(&server->calls);
	broker_observe(setup->broker, &server->observer);

	int r = flood_gate_init(&server->flood_gate, setup->bus);
	if (r < 0)
		return r;
	r = register_objects(server);
	if (r < 0)
		return r;
	sinks_emit_presence(server);
	r = sd_bus_request_name(setup->bus, BUS_NAME, 0);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(server);
	return 0;
}

struct server *server_free(struct server *server)
{
	if (!server)
		return NULL;
	TAILQ_FOREACH_SAFE(call, &server->calls, link)
		call_abandon(call);
	broker_observe(server->setup.broker, NULL);
	FOREACH_ELEMENT(slot, server->slots)
		sd_bus_slot_unref(*slot);
	flood_gate_done(&server->flood_gate);
	free(server);
	return NULL;
}
