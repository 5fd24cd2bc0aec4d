/* SPDX-License-Identifier: MIT */
/* sinkd's names on the bus, its errors, and reading its messages. */
#pragma once

#include <systemd/sd-bus.h>

#include "arena.h"
#include "cleanup.h"
#include "error.h"

#define BUS_NAME "io.sinkd1"
#define BUS_ROOT "/io/sinkd1"
#define BUS_LEASES BUS_ROOT "/lease"
#define BUS_MANAGER "io.sinkd1.Manager"
#define BUS_SINK "io.sinkd1.Sink"
#define BUS_LEASE "io.sinkd1.Lease"
#define BUS_DRIVER "org.freedesktop.DBus"
#define BUS_PROPERTIES "org.freedesktop.DBus.Properties"
#define BUS_OBJECT_MANAGER "org.freedesktop.DBus.ObjectManager"

#define BUS_NAME_MAX 256

#define _cleanup_message_ _cleanup_(sd_bus_message_unrefp)

/* Whom a call was for, which decides what a missing peer or object means. */
enum bus_callee {
	CALLEE_SERVICE, /* whoever has sinkd's name */
	CALLEE_LEASE,   /* a lease of one run of the daemon */
};

int bus_report_error(struct sinkd_error *error, const sd_bus_error *bus_error, enum bus_callee callee);
/* For a failure of sd-bus itself. */
int bus_report_errno(struct sinkd_error *error, int code);
int bus_report_death(struct sinkd_error *error);
/* The kind and the code that stand for an error's name. */
enum sinkd_error_kind bus_error_kind(const char *name);
int bus_error_code(enum sinkd_error_kind kind);

/* Check this for every signal: anyone can send one straight to a connection, which bypasses its matches. */
bool bus_sent_by(sd_bus_message *message, const char *sender);
void bus_copy_sender(sd_bus_message *message, char ret[static BUS_NAME_MAX]);

/* One value of an a{sv}. The message is inside its variant. */
struct bus_entry {
	sd_bus_message *message;
	const char *key;
	const char *signature;
};

/* Reads the value, or leaves it to be skipped. */
typedef int (*bus_entry_fn)(const struct bus_entry *entry, void *userdata);

int bus_read_dictionary(sd_bus_message *message, bus_entry_fn read, void *userdata);
bool bus_entry_is(const struct bus_entry *entry, const char *key, const char *signature);

int bus_read_bool(sd_bus_message *message, bool *ret);
int bus_read_string(sd_bus_message *message, struct arena *arena, const char **ret);
int bus_read_strings(sd_bus_message *message, struct arena *arena, const char *const **ret,
		     size_t *ret_count);

/* -EINVAL if the path is not a lease's. */
int bus_lease_id(const char *path, uint64_t *ret);
