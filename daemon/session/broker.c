/* SPDX-License-Identifier: MIT */
#include "internal.h"
#include "units.h"

/* How long readers get to take what was captured, once every lease has ended. */
#define SHUTDOWN_GRACE_USEC (5 * USEC_PER_SEC)

void broker_unsettle(struct broker *broker)
{
	if (!broker->unsettled)
		event_active(broker->settle_event, EV_TIMEOUT, 0);
	broker->unsettled = true;
}

static void act(const struct action *action)
{
	struct lease *lease = action->lease;
	char sinks[SINKS_TEXT_MAX];
	struct failure failure;

	switch (action->kind) {
	case ACTION_GRANT:
		lease_open(lease);
		break;
	case ACTION_YIELD:
		lease_yield(lease);
		break;
	case ACTION_TIME_OUT:
		lease_format_sinks(lease, sinks, sizeof(sinks));
		failure_set(&failure, -EBUSY,
			    "%s did not come free within %s; 'sinkctl leases' shows who is ahead", sinks,
			    DURATION_TEXT(lease->terms.wait_usec));
		lease_end(lease, SINKD_REASON_TIMED_OUT, &failure);
		break;
	case ACTION_EXPIRE:
		lease_end(lease, SINKD_REASON_EXPIRED, NULL);
		break;
	}
}

static void continue_shutdown(struct broker *broker)
{
	struct reader_census census = {0};
	const struct lease *lease;

	TAILQ_FOREACH(lease, &broker->leases, link) {
		if (lease->phase != PHASE_ENDED)
			return;
		delivery_count(&lease->delivery, NULL, &census);
	}
	if (census.unsent == 0)
		(void)event_base_loopexit(broker->setup.loop, NULL);
	else if (!evtimer_pending(broker->shutdown_timer, NULL))
		timer_set(broker->shutdown_timer, SHUTDOWN_GRACE_USEC);
}

static void on_settle(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct broker *broker = userdata;
	struct action action;

	do {
		broker->unsettled = false;
		while (arbiter_next_action(broker->arbiter, now_usec(CLOCK_MONOTONIC), &action))
			act(&action);

		TAILQ_FOREACH_SAFE(lease, &broker->leases, link) {
			if (lease->phase == PHASE_WAITING && !lease->rights_are_stale)
				lease->rights_are_stale = ticket_is_blocked(lease->ticket);
			lease_run_operations(lease);
			lease_announce(lease);
			if (lease_is_finished(lease)) {
				TAILQ_REMOVE(&broker->leases, lease, link);
				lease_free(lease);
			}
		}
	} while (broker->unsettled);

	/* That also cancels the wakeups that the loop above has already served. */
	(void)event_del(broker->settle_event);
	timer_set(broker->settle_event, usec_until(arbiter_next_wakeup(broker->arbiter)));
	if (broker->stopping)
		continue_shutdown(broker);
}

static void on_grace_over(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	const struct broker *broker = userdata;

	(void)event_base_loopexit(broker->setup.loop, NULL);
}

void broker_shut_down(struct broker *broker)
{
	struct lease *lease;

	broker->stopping = true;
	TAILQ_FOREACH(lease, &broker->leases, link)
		lease_end(lease, SINKD_REASON_SHUTDOWN, NULL);
	broker_unsettle(broker);
}

DEFINE_CLEANUP(struct broker *, broker_free)

int broker_new(const struct broker_setup *setup, struct broker **ret)
{
	_cleanup_(broker_freep) struct broker *broker = malloc(sizeof(*broker));
	if (!broker)
		return -ENOMEM;

	*broker = (struct broker){
		.setup = *setup,
		.settle_event = evtimer_new(setup->loop, on_settle, broker),
		.shutdown_timer = evtimer_new(setup->loop, on_grace_over, broker),
	};
	TAILQ_INIT(&broker->leases);
	ids_init(&broker->ids, setup->state_directory);
	if (!broker->settle_event || !broker->shutdown_timer || arbiter_new(&broker->arbiter) < 0 ||
	    ledger_new(&broker->ledger) < 0)
		return -ENOMEM;
	*ret = TAKE_PTR(broker);
	return 0;
}

struct broker *broker_free(struct broker *broker)
{
	if (!broker)
		return NULL;
	TAILQ_FOREACH_SAFE(lease, &broker->leases, link)
		lease_free(lease);
	arbiter_free(broker->arbiter);
	ledger_free(broker->ledger);
	ids_done(&broker->ids);
	event_freep(&broker->settle_event);
	event_freep(&broker->shutdown_timer);
	free(broker);
	return NULL;
}

void broker_observe(struct broker *broker, struct broker_observer *observer)
{
	broker->observer = observer;
}

const struct limits *broker_limits(const struct broker *broker, uid_t uid, bool exempt)
{
	static const struct limits none = {
		.leases = UINT64_MAX,
		.readers = UINT64_MAX,
		.memory = UINT64_MAX,
		.detached_usec = USEC_INFINITY,
	};

	return exempt ? &none : policy_limits(broker->setup.policy, uid);
}

struct lease *broker_next_lease(const struct broker *broker, const struct lease *previous)
{
	struct lease *lease = previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&broker->leases);

	while (lease && lease->listing == LISTING_REMOVED)
		lease = TAILQ_NEXT(lease, link);
	return lease;
}

struct lease *broker_find_lease(const struct broker *broker, uint64_t id)
{
	struct lease *lease = NULL;

	do
		lease = broker_next_lease(broker, lease);
	while (lease && lease->id != id);
	return lease;
}
