/* SPDX-License-Identifier: MIT */
/* From an authorised request to a lease in the queue: sizes, limits, names. */
#include <inttypes.h>

#include "internal.h"
#include "units.h"

static const struct limits *applicant_limits(const struct broker *broker,
					     const struct application *application)
{
	return broker_limits(broker, caller_uid(application->caller), application->exempt);
}

/* Defaults are the uid's own even when it is exempt from the limits. */
static const struct limits *applicant_defaults(const struct broker *broker,
					       const struct application *application)
{
	return broker_limits(broker, caller_uid(application->caller), false);
}

/* A log holds two full rings at least, or a reader could lose one before it had the chance to read. */
static struct delivery_setup plan_log(const struct broker *broker, const struct application *application)
{
	const struct lease_terms *terms = application->terms;
	uint64_t flight = application->spec->flight_size, least = 2 * application->spec->aux_size;

	if (flight > 0)
		return (struct delivery_setup){RETAIN_FLIGHT,
					       MAX(terms->log_size, flight + MAX(flight, least)), flight};
	return (struct delivery_setup){
		.retention = terms->detach ? RETAIN_BACKLOG : RETAIN_UNREAD,
		.capacity = MAX(terms->log_size ?: applicant_defaults(broker, application)->log_size, least),
	};
}

static int fail_memory(const struct broker *broker, const struct application *application, uint64_t used,
		       struct failure *failure)
{
	struct delivery_setup log = plan_log(broker, application);

	return fail(
		failure, -EDQUOT,
		"this needs %s for rings and %s for its log, and you have %s of your %s in use; ask for less, "
		"discard ended leases, or have \"memory\" raised in sinkd.json",
		SIZE_TEXT(spec_ring_bytes(application->spec, broker->setup.topology)),
		SIZE_TEXT(delivery_memory_max(&log)), SIZE_TEXT(used),
		SIZE_TEXT(applicant_limits(broker, application)->memory));
}

int broker_vet(const struct broker *broker, const struct application *application, struct failure *failure)
{
	const struct limits *limits = applicant_limits(broker, application);
	const struct lease_terms *terms = application->terms;
	struct delivery_setup log = plan_log(broker, application);

	if (limits->leases == 0)
		return fail(failure, -EDQUOT, "your limit is 0 leases; have \"leases\" raised in sinkd.json");
	if (terms->detach && terms->duration_usec > limits->detached_usec)
		return fail(
			failure, -EDQUOT,
			"a detached lease lasts at most %s; renew it as it runs, or have \"detached-time\" raised in "
			"sinkd.json",
			DURATION_TEXT(limits->detached_usec));
	if (spec_ring_bytes(application->spec, broker->setup.topology) + delivery_memory_max(&log) >
	    limits->memory)
		return fail_memory(
			broker, application,
			ledger_usage(broker->ledger, caller_uid(application->caller), RESOURCE_MEMORY),
			failure);
	return 0;
}

static int check_name(const struct broker *broker, const struct application *application,
		      struct failure *failure)
{
	const char *name = application->terms->name;
	const struct lease *lease;

	TAILQ_FOREACH(lease, &broker->leases, link)
		if (*name && lease->phase < PHASE_ENDING &&
		    lease_uid(lease) == caller_uid(application->caller) && streq(lease->terms.name, name))
			return fail(failure, -EEXIST,
				    "your lease %" PRIu64
				    " is already named '%s'; release it, or choose another name",
				    lease->id, name);
	return 0;
}

static int charge(struct lease *lease, const struct application *application, struct failure *failure)
{
	struct broker *broker = lease->broker;
	const struct limits *limits = applicant_limits(broker, application);
	uid_t uid = lease_uid(lease);
	uint64_t used = ledger_usage(broker->ledger, uid, RESOURCE_MEMORY);

	int r = ledger_charge(broker->ledger, uid, RESOURCE_LEASES, 1, limits->leases, &lease->count_charge);
	if (r == -EDQUOT)
		return fail(failure, r,
			    "you have %" PRIu64
			    " leases, which is your limit; release one, or have \"leases\" raised in "
			    "sinkd.json",
			    limits->leases);
	if (r == 0)
		r = ledger_charge(broker->ledger, uid, RESOURCE_MEMORY,
				  spec_ring_bytes(&lease->spec, broker->setup.topology), limits->memory,
				  &lease->ring_charge);
	if (r == 0)
		r = ledger_charge(broker->ledger, uid, RESOURCE_MEMORY,
				  delivery_memory_max(&lease->delivery.setup), limits->memory,
				  &lease->log_charge);
	if (r == -EDQUOT)
		return fail_memory(broker, application, used, failure);
	return r < 0 ? fail_oom(failure) : 0;
}

static int submit(struct lease *lease, const struct application *application, struct failure *failure)
{
	const struct limits *defaults = applicant_defaults(lease->broker, application);
	const struct lease_terms *terms = &lease->terms;
	struct ticket_request request = {
		.lease = lease,
		.claim = &lease->claim,
		.uid = lease_uid(lease),
		.priority = terms->priority,
		.wait_usec = terms->wait_usec,
		.duration_usec = USEC_INFINITY,
		.contested_usec = defaults->contested_usec,
	};
	struct lease *blocker = NULL;

	/* on_ready starts the clock. */
	lease->pending_usec = terms->duration_usec ?: terms->detach ? defaults->detached_usec : USEC_INFINITY;
	int r = arbiter_submit(lease->broker->arbiter, &request, now_usec(CLOCK_MONOTONIC), &lease->ticket,
			       &blocker);
	if (r == -EBUSY)
		return blame_lease(lease, blocker, failure);
	if (r == -EDQUOT)
		return fail(failure, -ENOBUFS,
			    "sinkd has %u leases, which is all that it can hold; try later", TICKETS_MAX);
	if (r < 0)
		return fail_oom(failure);
	return 0;
}

DEFINE_CLEANUP(struct lease *, lease_free)

int broker_admit(struct broker *broker, const struct application *application, struct lease **ret,
		 struct failure *failure)
{
	_cleanup_(lease_freep) struct lease *lease = NULL;

	if (broker->stopping)
		return fail(failure, -ESHUTDOWN, "sinkd is shutting down; try again once it has restarted");
	if (application->terms->share && applicant_limits(broker, application)->leases > 0 &&
	    (*ret = broker_find_shared(broker, application)))
		return lease_add_guest(*ret, application) < 0 ? fail_oom(failure) : 0;

	int r = broker_vet(broker, application, failure);
	if (r < 0)
		return r;
	r = check_name(broker, application, failure);
	if (r < 0)
		return r;

	struct delivery_setup log = plan_log(broker, application);
	r = lease_new(broker, application, &log, &lease);
	if (r < 0)
		return fail(failure, r, "cannot make a lease: %m");
	r = charge(lease, application, failure);
	if (r < 0)
		return r;
	r = submit(lease, application, failure);
	if (r < 0)
		return r;

	lease->id = ids_take(&broker->ids);
	TAILQ_INSERT_TAIL(&broker->leases, lease, link);
	if (broker->observer)
		broker->observer->added(broker->observer, lease);
	broker_unsettle(broker);
	*ret = TAKE_PTR(lease);
	return 0;
}
