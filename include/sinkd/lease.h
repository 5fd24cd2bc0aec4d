/* SPDX-License-Identifier: MIT */
/* Leases. Include <sinkd/sinkd.h>. */
#ifndef SINKD_LEASE_H
#define SINKD_LEASE_H

#include <sinkd/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A snapshot that a trigger has kept, and that waits in the daemon. Since 1.1. */
struct sinkd_kept_snapshot {
	uint64_t number; /* from 1 on in each lease */
	enum sinkd_trigger_kind kind;
	const char *trigger; /* its name */
	uint32_t pid;
	uint32_t tid;
	uint32_t signal;        /* of a crash */
	uint64_t time_usec;     /* CLOCK_REALTIME */
	uint64_t duration_usec; /* of a slow call */
	uint64_t bytes;         /* of trace */
};

/* What only a lease's owner, its sharers and an admin may see. */
struct sinkd_details {
	enum sinkd_scope scope;
	pid_t pid; /* 0 unless the target is one process or thread */
	const char *cpus;
	bool kernel;
	bool shared; /* this client joined as a sharer */
	enum sinkd_drain drain;
	uint64_t aux_size;
	uint64_t log_size;
	uint64_t flight_size;
	uint64_t bytes;
	uint64_t chunks;
	uint32_t readers;
	enum sinkd_completeness completeness;
	uint64_t gaps_by_cause[SINKD_GAP_CAUSE_SLOTS];
	const char *message;         /* why it ended */
	enum sinkd_error_kind error; /* SINKD_ERROR_NONE unless it failed, timed out or lost access */

	/* Since 1.1. Each is empty where it does not apply. */
	const char *cgroup; /* its path */
	const char *unit;
	const pid_t *pids; /* of a target that is several processes */
	size_t n_pids;
	const char *const *triggers; /* their names */
	size_t n_triggers;
	const struct sinkd_kept_snapshot *const *snapshots; /* the oldest first */
	size_t n_snapshots;
	uint64_t missed; /* how often a trigger fired, and a limit let it keep no snapshot */
};

enum sinkd_from {
	SINKD_FROM_OLDEST = 0,
	SINKD_FROM_NOW = 1,
};

/* The lease is ready or running, unless the request may wait: then it may be queued. */
SINKD_PUBLIC int sinkd_acquire(struct sinkd_client *client, const struct sinkd_request *request,
			       struct sinkd_lease **ret, struct sinkd_error *error);

/*
 * Finds a lease by its id, in decimal, or by its name. A name means the caller's own lease: the live one,
 * else the newest. Failing that it means another user's, if only one user has that name.
 */
SINKD_PUBLIC int sinkd_find_lease(struct sinkd_client *client, const char *id_or_name,
				  struct sinkd_lease **ret, struct sinkd_error *error);

/*
 * Never blocks. A lease from sinkd_acquire is discarded, unless it is detached or was joined as a sharer.
 * Its open readers still get the rest of their streams.
 */
SINKD_PUBLIC void sinkd_lease_free(struct sinkd_lease *lease);

/*
 * The properties as last heard, valid until this is next called on the lease. A lease whose daemon died
 * is ended, as SINKD_REASON_FAILED. If it is detached, sinkd_find_lease finds it in the daemon's next run.
 */
SINKD_PUBLIC const struct sinkd_lease_info *sinkd_lease_get_info(struct sinkd_lease *lease);
/* Whether sinkd_acquire joined another's session, which it can only read. */
SINKD_PUBLIC bool sinkd_lease_is_shared(const struct sinkd_lease *lease);
/* Reports LEASE_CHANGED and SNAPSHOT_KEPT, and at last LEASE_REMOVED or DAEMON_GONE. NULL stops it. */
SINKD_PUBLIC void sinkd_lease_set_callback(struct sinkd_lease *lease, sinkd_change_fn callback,
					   void *userdata);

/*
 * Waits until the lease has been granted, even if it has ended since. If it ends in the queue, the error
 * says why. SINKD_ERROR_AGAIN means that the time ran out or a signal was handled.
 */
SINKD_PUBLIC int sinkd_lease_wait_ready(struct sinkd_lease *lease, uint64_t timeout_usec,
					struct sinkd_error *error);

/* On a granted lease, Start returns once tracing is live, and Stop once the trace is in the log. */
SINKD_PUBLIC int sinkd_lease_start(struct sinkd_lease *lease, struct sinkd_error *error);
SINKD_PUBLIC int sinkd_lease_stop(struct sinkd_lease *lease, struct sinkd_error *error);
SINKD_PUBLIC int sinkd_lease_renew(struct sinkd_lease *lease, struct sinkd_error *error);
/* Ends the lease, and returns once its sinks are free. The log stays. */
SINKD_PUBLIC int sinkd_lease_release(struct sinkd_lease *lease, struct sinkd_error *error);
SINKD_PUBLIC int sinkd_lease_discard(struct sinkd_lease *lease, struct sinkd_error *error);
SINKD_PUBLIC int sinkd_lease_revoke(struct sinkd_lease *lease, struct sinkd_error *error);
/* Drains, then ends this client's streams of the lease with END. The lease goes on. */
SINKD_PUBLIC int sinkd_lease_leave(struct sinkd_lease *lease, struct sinkd_error *error);

/* The stream until the lease ends, or the log as it stands. Readers start out blocking. */
SINKD_PUBLIC int sinkd_lease_open_stream(struct sinkd_lease *lease, enum sinkd_from from,
					 struct sinkd_reader **ret, struct sinkd_error *error);
SINKD_PUBLIC int sinkd_lease_snapshot(struct sinkd_lease *lease, struct sinkd_reader **ret,
				      struct sinkd_error *error);

/*
 * A kept snapshot stays, and counts against its owner's memory, until it or its lease is discarded. A number
 * that is not there is SINKD_ERROR_WRONG_STATE. Since 1.1.
 */
SINKD_PUBLIC int sinkd_lease_open_kept(struct sinkd_lease *lease, uint64_t number, struct sinkd_reader **ret,
				       struct sinkd_error *error);
SINKD_PUBLIC int sinkd_lease_discard_kept(struct sinkd_lease *lease, uint64_t number,
					  struct sinkd_error *error);

SINKD_PUBLIC int sinkd_lease_get_details(struct sinkd_lease *lease, struct sinkd_details **ret,
					 struct sinkd_error *error);
/* The same for a lease of which only the id is at hand, as from sinkd_get_status. Since 1.1. */
SINKD_PUBLIC int sinkd_get_details(struct sinkd_client *client, uint64_t lease_id, struct sinkd_details **ret,
				   struct sinkd_error *error);
SINKD_PUBLIC void sinkd_details_free(struct sinkd_details *details);

/* The twins that never block: see <sinkd/client.h>. */
SINKD_PUBLIC struct sinkd_call *sinkd_acquire_async(struct sinkd_client *client,
						    const struct sinkd_request *request);
SINKD_PUBLIC struct sinkd_call *sinkd_find_lease_async(struct sinkd_client *client, const char *id_or_name);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_wait_ready_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_start_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_stop_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_renew_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_release_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_discard_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_revoke_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_leave_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_open_stream_async(struct sinkd_lease *lease,
							      enum sinkd_from from);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_snapshot_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_open_kept_async(struct sinkd_lease *lease, uint64_t number);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_discard_kept_async(struct sinkd_lease *lease, uint64_t number);
SINKD_PUBLIC struct sinkd_call *sinkd_lease_get_details_async(struct sinkd_lease *lease);
SINKD_PUBLIC struct sinkd_call *sinkd_get_details_async(struct sinkd_client *client, uint64_t lease_id);

SINKD_PUBLIC int sinkd_call_finish_lease(struct sinkd_call *call, struct sinkd_lease **ret,
					 struct sinkd_error *error);
SINKD_PUBLIC int sinkd_call_finish_reader(struct sinkd_call *call, struct sinkd_reader **ret,
					  struct sinkd_error *error);
SINKD_PUBLIC int sinkd_call_finish_details(struct sinkd_call *call, struct sinkd_details **ret,
					   struct sinkd_error *error);

#ifdef __cplusplus
}
#endif

#endif
