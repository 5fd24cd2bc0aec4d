/* SPDX-License-Identifier: MIT */
/* Shared by the files that each implement one interface. */
#pragma once

#include "cleanup.h"
#include "flood.h"
#include "setup.h"

#define ROOT_PATH "/io/sinkd1"
#define SINK_PATH ROOT_PATH "/sink"
#define LEASE_PATH ROOT_PATH "/lease"
#define LEASE_PATH_MAX 48

#define MANAGER_INTERFACE BUS_NAME ".Manager"
#define SINK_INTERFACE BUS_NAME ".Sink"
#define LEASE_INTERFACE BUS_NAME ".Lease"

#define SERVER_SLOTS 6

struct server {
	struct server_setup setup;
	struct lease_observer observer;
	sd_bus_slot *slots[SERVER_SLOTS];
	struct flood_gate flood_gate;
	TAILQ_HEAD(, call) calls;
	struct device_set announced_sinks;
};

/* Defines a property getter, whose many parameters are otherwise mostly unused. */
#define PROPERTY_GETTER(function)                                                                            \
	static int function(_unused_ sd_bus *bus, _unused_ const char *path, _unused_ const char *interface, \
			    _unused_ const char *property, sd_bus_message *reply, _unused_ void *userdata,   \
			    _unused_ sd_bus_error *error)

/* The server that the method or property being dispatched belongs to. */
static inline struct server *server_of(sd_bus *bus)
{
	return sd_bus_slot_get_userdata(sd_bus_get_current_slot(bus));
}

/* A NULL-terminated list of object paths, as sd-bus wants from an enumerator. Takes the path. */
int paths_append(char ***paths, size_t *count, char *path);

extern const sd_bus_vtable manager_vtable[];

extern const sd_bus_vtable sink_vtable[];
int sink_find(sd_bus *bus, const char *path, const char *interface, void *userdata, void **ret,
	      sd_bus_error *error);
int sink_enumerate(sd_bus *bus, const char *prefix, void *userdata, char ***ret, sd_bus_error *error);
/* Follows hardware that came or went, and tells the bus. */
void sinks_refresh(struct server *server);
void sinks_emit_presence(struct server *server);
void sinks_emit_changed(struct server *server, const struct lease *lease);

extern const sd_bus_vtable lease_vtable[];
int lease_find(sd_bus *bus, const char *path, const char *interface, void *userdata, void **ret,
	       sd_bus_error *error);
int lease_enumerate(sd_bus *bus, const char *prefix, void *userdata, char ***ret, sd_bus_error *error);
const char *lease_path(const struct lease *lease, char buffer[static LEASE_PATH_MAX]);
struct lease *lease_at_path(const struct server *server, const char *path);
void lease_emit_changed(struct server *server, const struct lease *lease, const struct lease_status *before);
void lease_emit_snapshot_kept(struct server *server, const struct lease *lease, uint64_t number);

int details_append(sd_bus_message *reply, const struct lease *lease, const struct caller *caller);
