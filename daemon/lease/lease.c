/* SPDX-License-Identifier: MIT */
/* The lease's state machine. transition() alone changes the phase, and does what entering a phase takes. */
#include "lease.h"

#include <assert.h>

#include "admission.h"
#include "audit.h"
#include "busy-reason.h"
#include "loop.h"
#include "phase.h"
#include "units.h"

#define BACK_OFF_USEC (500 * USEC_PER_MSEC)

/* The furthest that a lease has come. */
enum progress {
	PROGRESS_NEW,
	PROGRESS_QUEUED, /* it has had to wait, so polkit's answers to its request may be out of date */
	PROGRESS_READY,
	PROGRESS_TRACED,
};

struct lease {
	const struct host *host;
	uint64_t id;
	struct session *session;
	struct listing listing;
	struct operations operations;
	struct charges charges;
	struct claim claim;
	struct ticket *ticket;
	struct caller_watch owner_watch; /* unless detached */
	struct event *target_event;

	enum phase phase;
	enum progress progress;
	bool started;
	bool owes_yield_gap; /* it was started while it had yielded, and the log does not say so yet */
	struct event *timer; /* times out a waiter, and has one that backs off try again */
	uint64_t phase_began;
	uint64_t waited_usec;   /* in all the phases before this one, but the granted ones */
	uint64_t empty_since;   /* when a grant first found its unit without a process, or 0 */
	uint64_t duration_usec; /* counts from when it is first ready */

	struct grant *grant; /* while opening, granted, yielding or ending */
	struct grant_listener grant_listener;
	struct ending ending;
};

static struct audit_lease for_audit(const struct lease *lease)
{
	return (struct audit_lease){lease->id, lease_uid(lease), lease_terms(lease)->name,
				    &lease->session->spec, lease->host->topology};
}

/* When a lease that is not granted gives up. One that has traced, or that set no limit, never does. */
static uint64_t time_out_of(const struct lease *lease)
{
	uint64_t limit = lease_terms(lease)->wait_usec;

	if (limit == 0 || limit == USEC_INFINITY || lease->progress == PROGRESS_TRACED)
		return USEC_INFINITY;
	return add_saturating(lease->phase_began, limit - MIN(limit, lease->waited_usec));
}

/* Only without a grant. A lease that still waits for its target's exec has lost nothing by yielding. */
static void report_yield(struct lease *lease)
{
	if (!lease->owes_yield_gap || session_awaits_exec(lease->session))
		return;
	lease->owes_yield_gap = false;
	ending_write_gap(&lease->ending, lease->session, (struct gap){.cause = SINKD_GAP_YIELDED});
}

static void enter_waiting(struct lease *lease)
{
	ticket_yielded(lease->ticket);
	timer_set(lease->timer, usec_until(time_out_of(lease)));
	/*
	 * A new worker finds children only through their parent. So if the lease has outlived its target to
	 * follow the children, the pidfd's event fires again and ends it.
	 */
	if (lease->target_event)
		(void)event_add(lease->target_event, NULL);
}

static void enter_opening(struct lease *lease)
{
	unsigned stale_rights = lease->progress > PROGRESS_NEW ? lease->session->permit.rights : 0;

	lease->grant = grant_new(lease->session, stale_rights, &lease->grant_listener);
}

static void enter_granted(struct lease *lease)
{
	/* Opening the events can take longer than a short lease lasts, so that time does not count. */
	if (lease->progress < PROGRESS_READY)
		ticket_set_duration(lease->ticket, lease->duration_usec, now_usec(CLOCK_MONOTONIC));
	lease->progress = MAX(lease->progress, lease->started ? PROGRESS_TRACED : PROGRESS_READY);
	lease->empty_since = 0;
	audit_grant(for_audit(lease));
	if (lease->started)
		grant_set_tracing(lease->grant, true);
	if (session_awaits_exec(lease->session))
		lease->owes_yield_gap = false;
}

/* The worker is gone, and with it the events, so the sinks can go to the next in line. */
static void enter_ended(struct lease *lease)
{
	const struct log *log = lease->session->delivery.log;

	report_yield(lease);
	ending_conclude(&lease->ending, lease->session, lease->started);
	lease->ticket = ticket_free(lease->ticket);
	event_freep(&lease->target_event);
	session_let_go_of_target(lease->session);
	charges_keep_log(&lease->charges, log_memory(log));
	listing_begin_retention(&lease->listing);
	audit_end(for_audit(lease), lease->ending.reason, lease->ending.cause.message,
		  log_head(log).totals.bytes, delivery_completeness(&lease->session->delivery));
}

static void transition(struct lease *lease, enum input input)
{
	enum phase from = lease->phase, to = phase_after(from, input);
	uint64_t now = now_usec(CLOCK_MONOTONIC), spent = now - lease->phase_began;

	assert(to != PHASE_NONE);
	host_unsettle(lease->host);
	if (to == from || to == PHASE_NONE)
		return;
	if (from != PHASE_GRANTED)
		lease->waited_usec += spent;
	if (to == PHASE_WAITING || to == PHASE_BACKING_OFF)
		lease->progress = MAX(lease->progress, PROGRESS_QUEUED);
	lease->phase = to;
	lease->phase_began = now;
	timer_set(lease->timer, USEC_INFINITY);

	switch (to) {
	case PHASE_WAITING:
		enter_waiting(lease);
		break;
	case PHASE_OPENING:
		enter_opening(lease);
		break;
	case PHASE_BACKING_OFF:
		/*
		 * A lease that was tracing loses trace while it waits, so the time that it was granted counts
		 * as rest.
		 */
		timer_set(lease->timer,
			  BACK_OFF_USEC - (from == PHASE_GRANTED ? MIN(spent, BACK_OFF_USEC) : 0));
		break;
	case PHASE_GRANTED:
		enter_granted(lease);
		break;
	case PHASE_YIELDING:
		grant_yield(lease->grant);
		break;
	case PHASE_ENDING:
		ticket_close(lease->ticket);
		if (lease->grant)
			grant_close(lease->grant);
		break;
	default:
		enter_ended(lease);
	}
}

void lease_end(struct lease *lease, enum sinkd_reason reason, const struct failure *cause)
{
	assert(reason != SINKD_REASON_NONE);
	if (lease->ending.reason == SINKD_REASON_NONE)
		lease->ending = ending_for(lease->session, reason, cause,
					   (struct circumstances){lease_has_traced(lease), lease->started,
								  ticket_is_contested(lease->ticket)});
	lease->ending.released |= reason == SINKD_REASON_RELEASED;
	transition(lease, INPUT_END);
}

static void end_with_words(struct lease *lease, enum sinkd_reason reason, const char *words,
			   const char *quantity)
{
	struct failure cause;

	failure_set(&cause, 0, "%s%s", words, quantity);
	lease_end(lease, reason, &cause);
}

static void time_out(struct lease *lease)
{
	struct device_set sinks = spec_sinks(&lease->session->spec);
	struct failure cause;

	failure_set(&cause, -EBUSY, "%s did not come free within %s; 'sinkctl leases' shows who is ahead",
		    DEVICES_TEXT(lease->host->topology, &sinks),
		    DURATION_TEXT(lease_terms(lease)->wait_usec));
	lease_end(lease, SINKD_REASON_TIMED_OUT, &cause);
}

static void expire(struct lease *lease)
{
	if (ticket_is_contested(lease->ticket))
		end_with_words(lease, SINKD_REASON_EXPIRED, "another user had waited for its sink for ",
			       DURATION_TEXT(ticket_contested_usec(lease->ticket)));
	else
		end_with_words(lease, SINKD_REASON_EXPIRED,
			       lease_terms(lease)->duration_usec > 0 ? "it ran for its duration of "
								     : "it was not renewed within ",
			       DURATION_TEXT(lease->duration_usec));
}

/*
 * Whether to try a new grant, after one that has gone without being asked to. If not, the outcome says why.
 */
static bool deserves_retry(struct lease *lease, struct grant_outcome *outcome)
{
	bool was_ready = lease->progress >= PROGRESS_READY;
	uint64_t now = now_usec(CLOCK_MONOTONIC);

	if (outcome->outdated != SINKD_GAP_UNKNOWN && outcome->reason == SINKD_REASON_NONE) {
		outcome->reason = SINKD_REASON_ACCESS_LOST;
		outcome->cause.error = -EPERM;
		return was_ready;
	}
	if (lease->phase != PHASE_OPENING)
		return false;
	if (outcome->reason == SINKD_REASON_TARGET_EXITED && was_ready && *lease->session->spec.group.unit) {
		lease->empty_since = lease->empty_since ?: now;
		return now - lease->empty_since < UNIT_RESTART_WAIT_USEC;
	}
	if (outcome->cause.error != -EBUSY || (lease_terms(lease)->wait_usec == 0 && !was_ready))
		return false;
	outcome->reason = SINKD_REASON_TIMED_OUT;
	return now < time_out_of(lease);
}

static void on_grant_closed(struct grant_listener *listener, struct grant_outcome outcome)
{
	struct lease *lease = container_of(listener, struct lease, grant_listener);
	bool was_asked = lease->phase == PHASE_YIELDING || lease->phase == PHASE_ENDING;

	lease->grant = grant_free(lease->grant);
	ending_account_for_grant(&lease->ending, lease->session, &outcome);
	lease->owes_yield_gap |= outcome.yielded && outcome.was_tracing;
	report_yield(lease);

	if (lease->ending.reason != SINKD_REASON_NONE) {
		transition(lease, INPUT_END);
	} else if (!was_asked && deserves_retry(lease, &outcome)) {
		transition(lease, INPUT_BLOCKED);
		return;
	} else if (!was_asked || outcome.reason == SINKD_REASON_ACCESS_LOST) {
		/*
		 * Any other failure of a worker that was stepping aside has cost no trace, and does not end
		 * the lease.
		 */
		lease_end(lease, outcome.reason, &outcome.cause);
	}
	transition(lease, INPUT_CLOSED);
}

static void open_grant(struct lease *lease, enum input input)
{
	report_yield(lease);
	transition(lease, lease->ending.reason == SINKD_REASON_NONE ? input : INPUT_END);
	if (lease->phase == PHASE_OPENING && !lease->grant)
		on_grant_closed(&lease->grant_listener,
				(struct grant_outcome){.reason = SINKD_REASON_FAILED,
						       .cause = {-ENOMEM, "out of memory"}});
}

static void on_grant_ready(struct grant_listener *listener)
{
	transition(container_of(listener, struct lease, grant_listener), INPUT_READY);
}

static void on_grant_captured(struct grant_listener *listener)
{
	struct lease *lease = container_of(listener, struct lease, grant_listener);
	uint64_t budget = lease_terms(lease)->max_bytes;

	if (budget > 0 && log_head(lease->session->delivery.log).totals.bytes >= budget)
		end_with_words(lease, SINKD_REASON_BUDGET, "it captured its budget of ", SIZE_TEXT(budget));
}

static void on_grant_idle(struct grant_listener *listener, enum sinkd_reason reason,
			  const struct failure *cause)
{
	lease_end(container_of(listener, struct lease, grant_listener), reason, cause);
}

static void on_target_exit(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct lease *lease = userdata;

	/* The grant says when the last of the children has gone. */
	if (!lease_terms(lease)->wait_children || lease->phase != PHASE_GRANTED)
		lease_end(lease, SINKD_REASON_TARGET_EXITED, NULL);
}

static void on_owner_changed(struct caller_watch *watch)
{
	struct lease *lease = container_of(watch, struct lease, owner_watch);

	/* The watch also fires when an owner that was unknown has been identified. */
	if (caller_state(watch->caller) != CALLER_GONE)
		return;
	caller_unwatch(watch);
	listing_shorten_stay(&lease->listing, STAY_UNTIL_READ);
	end_with_words(lease, SINKD_REASON_OWNER_EXITED, "the program that held the lease has gone", "");
}

static void on_timer(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct lease *lease = userdata;

	if (lease->phase == PHASE_WAITING)
		time_out(lease);
	else
		open_grant(lease, INPUT_RETRY);
}

void lease_obey(struct lease *lease, enum action_kind action)
{
	switch (action) {
	case ACTION_GRANT:
		open_grant(lease, INPUT_GRANT);
		break;
	case ACTION_YIELD:
		transition(lease, INPUT_YIELD);
		break;
	case ACTION_TIME_OUT:
		time_out(lease);
		break;
	case ACTION_EXPIRE:
		expire(lease);
		break;
	}
}

void lease_discard(struct lease *lease)
{
	listing_shorten_stay(&lease->listing, STAY_DISCARDED);
	lease_end(lease, SINKD_REASON_RELEASED, NULL);
}

int lease_renew(struct lease *lease, struct failure *failure)
{
	if (!lease_is_live(lease))
		return fail(failure, -EALREADY, "the lease has ended (%s); acquire a new one",
			    reason_name(lease->ending.reason));

	ticket_renew(lease->ticket, now_usec(CLOCK_MONOTONIC));
	lease_announce(lease);
	host_unsettle(lease->host);
	return 0;
}

void lease_set_started(struct lease *lease, bool started)
{
	if (lease->started == started)
		return;
	lease->started = started;
	if (lease->phase == PHASE_GRANTED) {
		lease->progress = PROGRESS_TRACED;
		grant_set_tracing(lease->grant, started);
		return;
	}
	lease->owes_yield_gap |= started && lease->progress >= PROGRESS_READY;
	report_yield(lease);
	lease->owes_yield_gap &= started;
	if (lease->ending.reason != SINKD_REASON_NONE)
		transition(lease, INPUT_END);
}

void lease_flush(struct lease *lease)
{
	if (lease->phase == PHASE_GRANTED)
		grant_flush(lease->grant);
}

bool lease_is_busy(const struct lease *lease)
{
	return lease->grant && (lease->phase != PHASE_GRANTED || grant_is_busy(lease->grant));
}

/* While it is busy between two public states, a lease goes on showing the first. */
static enum lease_state public_state(const struct lease *lease)
{
	if (lease_is_busy(lease) && lease->phase != PHASE_OPENING)
		return lease_status(lease)->state;
	if (lease->phase == PHASE_GRANTED)
		return lease->started ? LEASE_RUNNING : LEASE_READY;
	return lease->phase == PHASE_ENDED ? LEASE_ENDED : LEASE_QUEUED;
}

static uint64_t deadline_of(const struct lease *lease)
{
	switch (lease->phase) {
	case PHASE_WAITING:
	case PHASE_OPENING:
	case PHASE_BACKING_OFF:
		return MIN(time_out_of(lease), ticket_deadline(lease->ticket));
	case PHASE_ENDING:
		return lease->listing.deadline;
	case PHASE_ENDED:
		return USEC_INFINITY;
	default:
		return ticket_deadline(lease->ticket);
	}
}

void lease_announce(struct lease *lease)
{
	struct lease_status status = {.state = public_state(lease)};

	status.started = status.state == LEASE_QUEUED ? lease->started : status.state == LEASE_RUNNING;
	status.reason = status.state == LEASE_ENDED ? lease->ending.reason : SINKD_REASON_NONE;
	status.position = lease->phase == PHASE_WAITING ? ticket_position(lease->ticket)
							: lease->phase == PHASE_BACKING_OFF;
	listing_announce(&lease->listing, status, deadline_of(lease));
}

bool lease_settle(struct lease *lease)
{
	if (lease->progress == PROGRESS_NEW && lease->phase == PHASE_WAITING && !lease_is_next(lease))
		lease->progress = PROGRESS_QUEUED;
	lease_announce(lease);
	return TAILQ_EMPTY(&lease->operations) && listing_retire(&lease->listing);
}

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
		.age_usec = now - MIN(now, lease_status(blocker)->since_usec),
		.left_usec = is_waiter ? USEC_INFINITY : usec_until(ticket_deadline(blocker->ticket)),
		.left_if_queued_usec = would_contest ? ticket_contested_usec(blocker->ticket) : USEC_INFINITY,
	};

	return busy_explain(lease->host->topology, &lease->claim, &obstacle, failure);
}

static int join_queue(struct lease *lease, const struct task *target, struct failure *failure)
{
	struct task_id lineage[LINEAGE_MAX];
	struct lease *blocker = NULL;
	struct ticket_request request = {
		.lease = lease,
		.claim = &lease->claim,
		.uid = lease_uid(lease),
		.priority = lease_terms(lease)->priority,
		.wait_usec = lease_terms(lease)->wait_usec,
		.duration_usec = USEC_INFINITY, /* until it is ready */
		.contested_usec = session_limits(lease->session)->contested_usec,
	};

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

int lease_new(const struct host *host, const struct application *application, uint64_t id, struct lease **ret,
	      struct failure *failure)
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
		.timer = evtimer_new(host->loop, on_timer, lease),
		.grant_listener = {on_grant_ready, on_grant_captured, on_grant_idle, on_grant_closed},
	};
	TAILQ_INIT(&lease->operations);

	int r = session_new(host, application, &log, &lease->session);
	if (r < 0)
		return fail(failure, r, "cannot make a lease: %m");
	if (application->target)
		lease->target_event =
			event_watch(host->loop, lease->session->target.pidfd, EV_READ, on_target_exit, lease);
	if (!lease->timer || (application->target && !lease->target_event) ||
	    listing_init(&lease->listing, lease, lease->session) < 0)
		return fail_oom(failure);
	lease->duration_usec = terms->duration_usec
				       ?: terms->detach ? session_limits(lease->session)->detached_usec
							: USEC_INFINITY;
	if (!terms->detach)
		caller_watch(application->caller, &lease->owner_watch, on_owner_changed);

	r = admission_charge(host, application, &lease->charges, failure)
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
	listing_done(&lease->listing);
	session_free(lease->session);
	free(lease);
	return NULL;
}

uint64_t lease_id(const struct lease *lease)
{
	return lease->id;
}

uid_t lease_uid(const struct lease *lease)
{
	return caller_uid(lease->session->owner);
}

const struct lease_terms *lease_terms(const struct lease *lease)
{
	return &lease->session->terms;
}

const struct lease_status *lease_status(const struct lease *lease)
{
	return &lease->listing.status;
}

struct session *lease_session(const struct lease *lease)
{
	return lease->session;
}

struct operations *lease_operations(struct lease *lease)
{
	return &lease->operations;
}

const struct claim *lease_claim(const struct lease *lease)
{
	return &lease->claim;
}

const struct ending *lease_ending(const struct lease *lease)
{
	return &lease->ending;
}

bool lease_is_live(const struct lease *lease)
{
	return lease->phase < PHASE_ENDING;
}

bool lease_is_listed(const struct lease *lease)
{
	return lease->listing.stay != STAY_OVER;
}

bool lease_is_joinable(const struct lease *lease)
{
	/* Sharers that set out together meet here, before the first of them has called Start. */
	bool about_to_start = lease_terms(lease)->share && !lease_has_traced(lease);

	return (lease->phase == PHASE_GRANTED || lease->phase == PHASE_OPENING) &&
	       (lease->started || about_to_start);
}

bool lease_has_traced(const struct lease *lease)
{
	return lease->progress == PROGRESS_TRACED;
}

bool lease_is_next(const struct lease *lease)
{
	return lease->phase == PHASE_WAITING && lease->progress < PROGRESS_READY &&
	       !ticket_is_blocked(lease->ticket);
}
