/* SPDX-License-Identifier: MIT */
/* The connection to sinkd, calls in progress, and what anyone may see. Include <sinkd/sinkd.h>. */
#ifndef SINKD_CLIENT_H
#define SINKD_CLIENT_H

#include <sinkd/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A lease's public properties. */
struct sinkd_lease_info {
	uint64_t id;
	const char *name;
	uid_t uid;
	enum sinkd_priority priority;
	bool detached;
	bool started;
	enum sinkd_state state;
	enum sinkd_reason reason;
	uint32_t position;      /* 1 for the next in line; 0 when not waiting */
	uint64_t since_usec;    /* CLOCK_REALTIME */
	uint64_t deadline_usec; /* likewise; 0 for none */
	const char *const *sinks;
	size_t n_sinks;
};

/* The devices from one CPU's tracer to a sink, both included. */
struct sinkd_path {
	uint32_t cpu;
	const char *const *devices;
	size_t n_devices;
};

struct sinkd_sink_info {
	const char *name;
	const char *kind;  /* "etr", "etf", "etb" or "trbe" */
	const char *cpus;  /* a list such as "0-3" */
	const char *state; /* "free", "leased" or "foreign" */
	const struct sinkd_path *const *paths;
	size_t n_paths;
	const uint64_t *holders; /* lease ids */
	size_t n_holders;
	const uint64_t *waiters;
	size_t n_waiters;
};

/* The daemon, its sinks and its leases. */
struct sinkd_status {
	const char *version;
	const char *const *features; /* the Acquire options that it knows */
	size_t n_features;
	const struct sinkd_sink_info *const *sinks; /* by name */
	size_t n_sinks;
	const struct sinkd_lease_info *const *leases; /* by id */
	size_t n_leases;
};

enum sinkd_change_type {
	SINKD_CHANGE_LEASE_ADDED = 1,
	SINKD_CHANGE_LEASE_CHANGED = 2,
	SINKD_CHANGE_LEASE_REMOVED = 3,
	SINKD_CHANGE_SINK_ADDED = 4,
	SINKD_CHANGE_SINK_CHANGED = 5,
	SINKD_CHANGE_SINK_REMOVED = 6,
	SINKD_CHANGE_DAEMON_GONE = 7,
	SINKD_CHANGE_DAEMON_BACK = 8,
	SINKD_CHANGE_SNAPSHOT_KEPT = 9, /* only for a lease of the caller's own uid; since 1.1 */
};

/* Holds the object as it was just after the change, and lasts until the callback returns. */
struct sinkd_change {
	enum sinkd_change_type type;
	const struct sinkd_lease_info *lease; /* or NULL */
	const struct sinkd_sink_info *sink;   /* or NULL */
};

/* Callbacks run only inside sinkd_client_dispatch. They may call anything but that, and free anything. */
typedef void (*sinkd_change_fn)(const struct sinkd_change *change, void *userdata);
typedef void (*sinkd_call_fn)(struct sinkd_call *call, void *userdata);

/* Connects to the system bus, or to $DBUS_SYSTEM_BUS_ADDRESS, without waiting for it or for sinkd. */
SINKD_PUBLIC int sinkd_client_new(struct sinkd_client **ret, struct sinkd_error *error);
/* The connection closes once its leases and calls are freed too. */
SINKD_PUBLIC void sinkd_client_free(struct sinkd_client *client);

/* Whether polkit may prompt for this client's calls. By default it may not. */
SINKD_PUBLIC void sinkd_client_set_interactive(struct sinkd_client *client, bool interactive);

/* Readable whenever dispatch has work, timeouts included. It is the client's, and never changes. */
SINKD_PUBLIC int sinkd_client_get_fd(const struct sinkd_client *client);
/* Runs the callbacks that are due, and never blocks. Fails, after running them, once the bus is lost. */
SINKD_PUBLIC int sinkd_client_dispatch(struct sinkd_client *client, struct sinkd_error *error);

SINKD_PUBLIC int sinkd_get_status(struct sinkd_client *client, struct sinkd_status **ret,
				  struct sinkd_error *error);
SINKD_PUBLIC void sinkd_status_free(struct sinkd_status *status);

/* Reports every sink and lease as added, then each change, across restarts of the daemon. NULL stops it. */
SINKD_PUBLIC int sinkd_monitor(struct sinkd_client *client, sinkd_change_fn callback, void *userdata,
			       struct sinkd_error *error);

/* Validates and authorises a request, without a prompt, and takes nothing. */
SINKD_PUBLIC int sinkd_check(struct sinkd_client *client, const struct sinkd_request *request,
			     struct sinkd_error *error);

/*
 * Every function that waits for the daemon has an _async twin, which returns a call at once. Any failure
 * is the call's result; NULL stands for a call that ran out of memory, and is accepted everywhere.
 *
 * Each call goes to exactly one sinkd_call_finish function, or to sinkd_call_cancel, which frees it.
 * Finishing blocks, through signals, unless the call is done. Plain sinkd_call_finish suits any call, and
 * drops what it yields.
 */
SINKD_PUBLIC struct sinkd_call *sinkd_get_status_async(struct sinkd_client *client);
SINKD_PUBLIC struct sinkd_call *sinkd_monitor_async(struct sinkd_client *client, sinkd_change_fn callback,
						    void *userdata);
SINKD_PUBLIC struct sinkd_call *sinkd_check_async(struct sinkd_client *client,
						  const struct sinkd_request *request);

/* Runs once, when the call is done, and usually finishes it. Fails only for a NULL call. */
SINKD_PUBLIC int sinkd_call_set_callback(struct sinkd_call *call, sinkd_call_fn callback, void *userdata);
SINKD_PUBLIC bool sinkd_call_is_done(const struct sinkd_call *call);
SINKD_PUBLIC int sinkd_call_finish(struct sinkd_call *call, struct sinkd_error *error);
SINKD_PUBLIC int sinkd_call_finish_status(struct sinkd_call *call, struct sinkd_status **ret,
					  struct sinkd_error *error);
/* The daemon may still act on it. A lease that a cancelled Acquire makes is discarded when it arrives. */
SINKD_PUBLIC void sinkd_call_cancel(struct sinkd_call *call);

#ifdef __cplusplus
}
#endif

#endif
