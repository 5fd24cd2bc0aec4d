/* SPDX-License-Identifier: MIT */
#include "broker.h"

#include <inttypes.h>

#include "admission.h"
#include "audit.h"
#include "ids.h"
#include "loop.h"
#include "operation.h"
#include "worker.h"

/* How long readers get to take what was captured, once every lease has ended. */
#define SHUTDOWN_GRACE_USEC (5 * USEC_PER_SEC)

/*
 * dbus-daemon stops reading from us while 64 of our fds wait in its queues, so clients that do not read
 * their socket could stall everyone. Half of what we allow is kept for uids that have none waiting.
 */
#define UNRECEIVED_MAX 48U
#define UNRECEIVED_PER_UID_MAX 12U
#define UNRECEIVED_PER_CONNECTION_MAX 8U

struct entry {
	uint64_t id;
	struct lease *lease;
};

struct broker {
	struct host host;
	struct ids ids;
	struct entry *entries; /* by id, which is also by age */
	size_t n_entries;
	struct event *arbiter_timer;
	struct event *shutdown_timer;
	bool stopping;
};

static struct reader_census count_readers(const struct broker *broker, const struct caller *caller)
{
	struct reader_census census = {0};

	for (size_t i = 0; i < broker->n_entries; i++)
		delivery_count(&lease_session(broker->entries[i].lease)->delivery, caller, &census);
	return census;
}

static void continue_shutdown(struct broker *broker)
{
	for (size_t i = 0; i < broker->n_entries; i++)
		if (!lease_is_at_rest(broker->entries[i].lease))
			return;
	if (count_readers(broker, NULL).unsent == 0)
		(void)event_base_loopexit(broker->host.loop, NULL);
	else if (!evtimer_pending(broker->shutdown_timer, NULL))
		timer_set(broker->shutdown_timer, SHUTDOWN_GRACE_USEC);
}

static void on_settle(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct broker *broker = userdata;
	struct action action;

	while (!broker->stopping &&
	       arbiter_next_action(broker->host.arbiter, now_usec(CLOCK_MONOTONIC), &action))
		lease_obey(action.lease, action.kind);

	for (size_t i = 0; i < broker->n_entries;) {
		struct entry *entry = &broker->entries[i];

		operations_run(entry->lease);
		if (!lease_settle(entry->lease)) {
			i++;
			continue;
		}
		lease_free(entry->lease);
		memmove(entry, entry + 1, (--broker->n_entries - i) * sizeof(*entry));
	}

	if (broker->stopping)
		continue_shutdown(broker);
	else
		timer_set(broker->arbiter_timer, usec_until(arbiter_next_wakeup(broker->host.arbiter)));
}

static void on_grace_over(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	(void)event_base_loopexit(userdata, NULL);
}

void broker_shut_down(struct broker *broker, enum shutdown_kind kind)
{
	static const struct failure cause = {.message = "sinkd was stopped or restarted"};

	broker->stopping = true;
	for (size_t i = 0; i < broker->n_entries; i++) {
		struct lease *lease = broker->entries[i].lease;

		if (kind == SHUTDOWN_FOR_RESTART && lease_suspend(lease))
			continue;
		lease_stop_saving(lease);
		lease_end(lease, SINKD_REASON_SHUTDOWN, &cause);
	}
	host_unsettle(&broker->host);
}

static int reserve_entry(struct broker *broker, struct failure *failure)
{
	struct entry *entries = reallocarray(broker->entries, broker->n_entries + 1, sizeof(*entries));
	if (!entries)
		return fail_oom(failure);
	broker->entries = entries;
	return 0;
}

static void restore_leases(struct broker *broker, struct fd_store *store)
{
	struct failure failure;
	struct lease *lease;

	if (fd_store_count_strays(store) > 0)
		audit_note(LOG_ERR, "Dropped %u fds from the fd store, whose names this sinkd does not know",
			   fd_store_count_strays(store));
	for (struct shelf *shelf; (shelf = fd_store_next_inherited(store));) {
		uint64_t id = shelf_id(shelf);

		ids_skip(&broker->ids, id);
		if (reserve_entry(broker, &failure) == 0 &&
		    lease_restore(&broker->host, shelf, &lease, &failure) == 0) {
			broker->entries[broker->n_entries++] = (struct entry){id, lease};
			continue;
		}
		audit_note(LOG_ERR,
			   "Lease %" PRIu64 " did not survive the restart, and its trace is lost: %s", id,
			   failure.message);
		shelf_clear(shelf);
	}
	if (broker->n_entries > 0)
		audit_note(LOG_INFO, "Leases that survived the restart: %zu", broker->n_entries);
	host_unsettle(&broker->host);
}

DEFINE_CLEANUP(struct broker *, broker_free)

int broker_new(const struct broker_setup *setup, struct broker **ret)
{
	_cleanup_(broker_freep) struct broker *broker = malloc(sizeof(*broker));
	if (!broker)
		return -ENOMEM;

	*broker = (struct broker){
		.host = {.loop = setup->loop,
			 .polkit = setup->polkit,
			 .policy = setup->policy,
			 .topology = setup->topology,
			 .worker_program = worker_program_open(setup->worker_program),
			 .fd_store = setup->fd_store,
			 .settle_event = evtimer_new(setup->loop, on_settle, broker)},
		.arbiter_timer = evtimer_new(setup->loop, on_settle, broker),
		.shutdown_timer = evtimer_new(setup->loop, on_grace_over, setup->loop),
	};
	ids_init(&broker->ids, setup->state_directory);
	if (!broker->host.settle_event || !broker->arbiter_timer || !broker->shutdown_timer ||
	    arbiter_new(&broker->host.arbiter) < 0 || quotas_new(&broker->host.quotas) < 0)
		return -ENOMEM;
	if (setup->fd_store)
		restore_leases(broker, setup->fd_store);
	*ret = TAKE_PTR(broker);
	return 0;
}

struct broker *broker_free(struct broker *broker)
{
	if (!broker)
		return NULL;
	for (size_t i = 0; i < broker->n_entries; i++)
		lease_free(broker->entries[i].lease);
	free(broker->entries);
	arbiter_free(broker->host.arbiter);
	quotas_free(broker->host.quotas);
	ids_done(&broker->ids);
	closep(&broker->host.worker_program.fd);
	event_freep(&broker->host.settle_event);
	event_freep(&broker->arbiter_timer);
	event_freep(&broker->shutdown_timer);
	free(broker);
	return NULL;
}

void broker_observe(struct broker *broker, struct lease_observer *observer)
{
	broker->host.observer = observer;
}

int broker_vet(const struct broker *broker, const struct application *application, struct failure *failure)
{
	return admission_vet(&broker->host, application, failure);
}

static int check_name(const struct broker *broker, const struct application *application,
		      struct failure *failure)
{
	const char *name = application->terms->name;

	for (size_t i = 0; *name && i < broker->n_entries; i++) {
		const struct lease *lease = broker->entries[i].lease;

		if (lease_is_live(lease) && lease_uid(lease) == caller_uid(application->caller) &&
		    streq(lease_terms(lease)->name, name))
			return fail(failure, -EEXIST,
				    "your lease %" PRIu64
				    " is already named '%s'; release it, or choose another name",
				    lease_id(lease), name);
	}
	return 0;
}

static struct lease *find_shared(const struct broker *broker, const struct application *application)
{
	const struct limits *limits = policy_enforced_limits(
		broker->host.policy, caller_uid(application->caller), application->exempt);

	for (size_t i = 0; application->terms->share && limits->leases > 0 && i < broker->n_entries; i++) {
		struct lease *lease = broker->entries[i].lease;

		if (lease_is_joinable(lease) && session_suits(lease_session(lease), application))
			return lease;
	}
	return NULL;
}

int broker_admit(struct broker *broker, const struct application *application, struct lease **ret,
		 struct failure *failure)
{
	if (broker->stopping)
		return fail(failure, -ESHUTDOWN, "sinkd is shutting down; try again once it has restarted");
	if ((*ret = find_shared(broker, application)))
		return session_add_sharer(lease_session(*ret), application) < 0 ? fail_oom(failure) : 0;

	int r = broker_vet(broker, application, failure) ?: check_name(broker, application, failure) ?: reserve_entry(broker, failure);
	if (r == 0)
		r = lease_new(&broker->host, application, broker->ids.next, ret, failure);
	if (r < 0)
		return r;

	broker->entries[broker->n_entries++] = (struct entry){ids_take(&broker->ids), *ret};
	if (broker->host.observer)
		broker->host.observer->added(broker->host.observer, *ret);
	host_unsettle(&broker->host);
	return 0;
}

struct lease *broker_next_lease(const struct broker *broker, size_t *cursor)
{
	while (*cursor < broker->n_entries) {
		struct lease *lease = broker->entries[(*cursor)++].lease;

		if (lease_is_listed(lease))
			return lease;
	}
	return NULL;
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t first = ((const struct entry *)a)->id, second = ((const struct entry *)b)->id;

	return (first > second) - (first < second);
}

struct lease *broker_find_lease(const struct broker *broker, uint64_t id)
{
	if (broker->n_entries == 0)
		return NULL;

	const struct entry *entry = bsearch(&(struct entry){.id = id}, broker->entries, broker->n_entries,
					    sizeof(*entry), compare_ids);
	return entry && lease_is_listed(entry->lease) ? entry->lease : NULL;
}

int broker_check_stream_room(const struct broker *broker, const struct caller *caller,
			     struct failure *failure)
{
	struct reader_census census = count_readers(broker, caller);
	unsigned all_max = census.unreceived_of_uid == 0 ? UNRECEIVED_MAX : UNRECEIVED_MAX / 2;

	if (census.unreceived >= all_max || census.unreceived_of_uid >= UNRECEIVED_PER_UID_MAX ||
	    census.unreceived_of_caller >= UNRECEIVED_PER_CONNECTION_MAX)
		return fail(
			failure, -ENOBUFS,
			"%u streams, %u of them yours, have been opened and never read; read from them or close them",
			census.unreceived, census.unreceived_of_uid);
	return 0;
}
