/* SPDX-License-Identifier: MIT */
/*
 * A sink's or a lease's properties at one moment. A change makes a new object, so that a queued
 * notification, or a caller, can keep the old one.
 */
#pragma once

#include "buffer.h"
#include "bus.h"

enum object_kind {
	OBJECT_SINK,
	OBJECT_LEASE,
};

struct object {
	unsigned refs;
	enum object_kind kind;
	const char *path;
	struct arena arena;
	union {
		struct sinkd_sink_info sink;
		struct sinkd_lease_info lease;
	};
};

struct object *object_ref(struct object *object);
void object_unref(struct object *object);
DEFINE_CLEANUP(struct object *, object_unref)
#define _cleanup_object_ _cleanup_(object_unrefp)

/* NULL without memory. */
struct object *object_copy(const struct object *object);

/* From an a{sv} of properties. */
int object_read(sd_bus_message *message, enum object_kind kind, const char *path, struct object **ret);
/* From an "oa{sa{sv}}". Gives NULL for what is neither a sink nor a lease. */
int object_read_interfaces(sd_bus_message *message, struct object **ret);
/* From a PropertiesChanged signal. Gives NULL if that is about another interface. */
int object_read_change(sd_bus_message *message, const struct object *old, struct object **ret);

/* Sinks by name, then leases by id. */
struct object_list {
	struct object **items;
	size_t count;
};

/* Adds a reference. */
int object_list_add(struct object_list *list, struct object *object);
struct object **object_list_find(const struct object_list *list, const char *path);
void object_list_remove(struct object_list *list, struct object **item);
/* From the reply to GetManagedObjects. */
int object_list_read(struct object_list *list, sd_bus_message *message);
void object_list_done(struct object_list *list);
