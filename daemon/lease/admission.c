/* SPDX-License-Identifier: MIT */
#include "admission.h"

#include <inttypes.h>

#include "units.h"

/* Even an empty, ended lease is charged this much, which bounds how many a uid can leave behind. */
#define LEASE_MEMORY_MIN MIB

static const struct limits *limits_of(const struct host *host, const struct application *application)
{
	return policy_enforced_limits(host->policy, caller_uid(application->caller), application->exempt);
}

struct delivery_setup admission_plan_log(const struct host *host, const struct application *application)
{
	const struct limits *defaults = policy_limits(host->policy, caller_uid(application->caller));
	const struct lease_terms *terms = application->terms;
	uint64_t flight = application->spec->flight_size;
	/* In a smaller log, a reader could lose a whole ring before it had the chance to read it. */
	uint64_t least = 2 * application->spec->aux_size;

	if (flight > 0)
		return (struct delivery_setup){RETAIN_FLIGHT,
					       MAX(terms->log_size, flight + MAX(flight, least)), flight};
	return (struct delivery_setup){
		.retention = terms->detach ? RETAIN_BACKLOG : RETAIN_UNREAD,
		.capacity = MAX(terms->log_size ?: defaults->log_size, least),
	};
}

static uint64_t ring_memory(const struct host *host, const struct application *application)
{
	return spec_ring_bytes(application->spec, host->topology);
}

static uint64_t log_memory_max(const struct host *host, const struct application *application)
{
	struct delivery_setup log = admission_plan_log(host, application);

	return delivery_memory_max(&log);
}

static int check_memory(const struct host *host, const struct application *application, bool alone,
			struct failure *failure)
{
	uint64_t rings = ring_memory(host, application), log = log_memory_max(host, application);
	uint64_t used = quotas_usage(host->quotas, caller_uid(application->caller), RESOURCE_MEMORY);
	uint64_t limit = limits_of(host, application)->memory;

	if (rings + log + (alone ? 0 : used) <= limit)
		return 0;
	return fail(
		failure, -EDQUOT,
		"this needs %s for rings and %s for its log, and you have %s of your %s in use; ask for less, "
		"discard ended leases, or have \"memory\" raised in sinkd.json",
		SIZE_TEXT(rings), SIZE_TEXT(log), SIZE_TEXT(used), SIZE_TEXT(limit));
}

int admission_vet(const struct host *host, const struct application *application, struct failure *failure)
{
	const struct limits *limits = limits_of(host, application);
	const struct lease_terms *terms = application->terms;

	if (limits->leases == 0)
		return fail(failure, -EDQUOT, "your limit is 0 leases; have \"leases\" raised in sinkd.json");
	if (terms->detach && terms->duration_usec > limits->detached_usec)
		return fail(
			failure, -EDQUOT,
			"a detached lease lasts at most %s; renew it as it runs, or have \"detached-time\" raised in "
			"sinkd.json",
			DURATION_TEXT(limits->detached_usec));
	return check_memory(host, application, true, failure);
}

int admission_charge(const struct host *host, const struct application *application, struct charges *ret,
		     struct failure *failure)
{
	const struct limits *limits = limits_of(host, application);
	uid_t uid = caller_uid(application->caller);

	int r = quotas_charge(host->quotas, uid, RESOURCE_LEASES, 1, limits->leases, &ret->lease);
	if (r == -EDQUOT)
		return fail(failure, r,
			    "you have %" PRIu64
			    " leases, which is your limit; release one, or have \"leases\" raised in "
			    "sinkd.json",
			    limits->leases);
	if (check_memory(host, application, false, failure) < 0)
		return failure->error;
	if (r == 0)
		r = quotas_charge(host->quotas, uid, RESOURCE_MEMORY, ring_memory(host, application),
				  limits->memory, &ret->rings);
	if (r == 0)
		r = quotas_charge(host->quotas, uid, RESOURCE_MEMORY, log_memory_max(host, application),
				  limits->memory, &ret->log);
	return r < 0 ? fail_oom(failure) : 0;
}

void charges_keep_log(struct charges *charges, uint64_t log_memory)
{
	charge_refund(&charges->lease);
	charge_refund(&charges->rings);
	charge_shrink(&charges->log, MAX(log_memory, LEASE_MEMORY_MIN));
}

void charges_refund(struct charges *charges)
{
	charges_keep_log(charges, 0);
	charge_refund(&charges->log);
}
