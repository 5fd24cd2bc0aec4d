/* SPDX-License-Identifier: MIT */
/* Makes a lease, puts it in the queue, and frees it. */
#include "busy-reason.h"
#include "lease-private.h"
#include "loop.h"

static int explain_busy(const struct lease *lease, const struct lease *blocker, struct failure *failure)
{
	uint64_t now = now_usec(CLOCK_REALTIME);
	bool is_waiter = blocker->phase == PHASE_WAITING;
	bool would_contest = !is_waiter && lease_uid(lease) != lease_uid(blocker) &&
			     lease_terms(lease)->priority != PRIORITY_BACKGROUND;
	struct obstacle obstacle = {
		.claim = &blocker->claim,
		.spec = &blocker->session->spec,
		.id = blocker->id,
		.uid = lease_uid(blocker),
		.name = lease_terms(blocker)->name,
		.is_waiter = is_waiter,
		.takes_turns = lease_terms(blocker)->priority == PRIORITY_BACKGROUND &&
			       session_limits(blocker->session)->slice_usec != USEC_INFINITY,
		.age_usec = now - MIN(now, lease_status(blocker)->since_usec),
		.left_usec = is_waiter ? USEC_INFINITY : usec_until(ticket_deadline(blocker->ticket)),
		.left_if_queued_usec = would_contest ? ticket_contested_usec(blocker->ticket) : USEC_INFINITY,
	};

	return busy_explain(lease->host->topology, &lease->claim, &obstacle, failure);
}

struct ticket_request lease_ticket_request(struct lease *lease)
{
	return (struct ticket_request){
		.lease = lease,
		.claim = &lease->claim,
		.uid = lease_uid(lease),
		.priority = lease_terms(lease)->priority,
		.wait_usec = lease_terms(lease)->wait_usec,
		.duration_usec = USEC_INFINITY, /* until it is ready */
		.contested_usec = session_limits(lease->session)->contested_usec,
		.slice_usec = session_limits(lease->session)->slice_usec,
		.planned_usec = lease_terms(lease)->duration_usec,
	};
}

static int join_queue(struct lease *lease, const struct task *target, struct failure *failure)
{
	struct task_id lineage[LINEAGE_MAX];
	struct lease *blocker = NULL;
	struct ticket_request request = lease_ticket_request(lease);

	claim_init(&lease->claim, &lease->session->spec, lease->host->topology, lineage,
		   target ? task_read_lineage(target, lineage, LINEAGE_MAX) : 0);
	if (target)
		(void)task_read_cgroup(target, lease->claim.cgroup);
	int r = arbiter_submit(lease->host->arbiter, &request, lease->phase_began, &lease->ticket, &blocker);
	if (r == -EBUSY)
		return explain_busy(lease, blocker, failure);
	if (r == -EDQUOT)
		return fail(failure, -ENOBUFS,
			    "sinkd has %u leases, which is all that it can hold; try later", TICKETS_MAX);
	return r < 0 ? fail_oom(failure) : 0;
}

DEFINE_CLEANUP(struct lease *, lease_free)

int lease_make(const struct host *host, const struct application *application, uint64_t id,
	       struct lease **ret, struct failure *failure)
{
	const struct lease_terms *terms = application->terms;
	struct delivery_setup log = admission_plan_log(host, application);

	_cleanup_(lease_freep) struct lease *lease = malloc(sizeof(*lease));
	if (!lease)
		return fail_oom(failure);
	*lease = (struct lease){
		.host = host,
		.id = id,
		.phase = PHASE_WAITING,
		.phase_began = now_usec(CLOCK_MONOTONIC),
		.started = terms->start,
		.state_cell = CELL_NONE,
	};
	TAILQ_INIT(&lease->operations);

	int r = session_new(host, application, &log, &lease->session);
	if (r < 0)
		return fail(failure, r, "cannot make a lease: %m");
	if (lease_listen(lease) < 0 || listing_init(&lease->listing, lease, lease->session) < 0)
		return fail_oom(failure);
	lease->duration_usec = terms->duration_usec
				       ?: terms->detach ? session_limits(lease->session)->detached_usec
							: USEC_INFINITY;
	if (application->first)
		(void)task_read_name(application->first, lease->usage.task_name);

	r = admission_charge(host, application, &lease->charges, failure);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(lease);
	return 0;
}

int lease_new(const struct host *host, const struct application *application, uint64_t id, struct lease **ret,
	      struct failure *failure)
{
	_cleanup_(lease_freep) struct lease *lease = NULL;

	int r = lease_make(host, application, id, &lease, failure)
			?: join_queue(lease, application->first, failure);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(lease);
	return 0;
}

struct lease *lease_free(struct lease *lease)
{
	if (!lease)
		return NULL;
	grant_free(lease->grant);
	ticket_free(lease->ticket);
	charges_refund(&lease->charges);
	caller_unwatch(&lease->owner_watch);
	event_freep(&lease->target_event);
	event_freep(&lease->timer);
	cell_done(&lease->state_cell);
	listing_done(&lease->listing);
	session_free(lease->session);
	free(lease);
	return NULL;
}
