/* SPDX-License-Identifier: MIT */
/* The lease's state machine: the one function that changes the phase, and what entering each phase takes. */
#include <assert.h>

#include "lease-private.h"
#include "loop.h"

#define BACK_OFF_USEC (500 * USEC_PER_MSEC)

uint64_t lease_time_out(const struct lease *lease)
{
	uint64_t limit = lease_terms(lease)->wait_usec;

	if (limit == 0 || limit == USEC_INFINITY || lease->progress == PROGRESS_TRACED)
		return USEC_INFINITY;
	return add_saturating(lease->phase_began, limit - MIN(limit, lease->waited_usec));
}

static struct audit_lease for_audit(const struct lease *lease)
{
	return (struct audit_lease){lease->id, lease_uid(lease), lease_terms(lease)->name,
				    &lease->session->spec, lease->host->topology};
}

void lease_await_time_out(struct lease *lease)
{
	timer_set(lease->timer, usec_until(lease_time_out(lease)));
}

void lease_report_gap(struct lease *lease)
{
	struct gap gap = {.cause = lease->interrupted_nsec > 0 ? SINKD_GAP_RESTART : SINKD_GAP_YIELDED,
			  .since_nsec = lease->interrupted_nsec};

	/* The gap of a suspended lease is left to the next run, which knows how long it was. */
	if (!lease->owes_gap || (lease->suspended && lease->started && lease_is_live(lease)) ||
	    session_awaits_exec(lease->session))
		return;
	lease->owes_gap = false;
	lease->interrupted_nsec = 0;
	ending_write_gap(&lease->ending, lease->session, gap);
}

static void enter_waiting(struct lease *lease)
{
	ticket_yielded(lease->ticket);
	lease_await_time_out(lease);
	/*
	 * A new worker cannot start without the target itself. So if the lease has outlived its target to
	 * follow the children, the pidfd's event fires again and ends it.
	 */
	if (lease->target_event)
		(void)event_add(lease->target_event, NULL);
}

static void enter_opening(struct lease *lease)
{
	const struct permit *permit = &lease->session->permit;
	unsigned rights = permit->rights | (permit->may_brake ? RIGHT_TRACE_GAPLESS : 0);
	unsigned stale_rights = lease->progress > PROGRESS_NEW ? rights : 0;

	lease->grant = grant_new(lease->session, stale_rights, &lease->grant_listener);
}

static void enter_granted(struct lease *lease)
{
	uint64_t now = now_usec(CLOCK_MONOTONIC);

	/* Opening the events can take longer than a short lease lasts, so that time does not count. */
	if (lease->progress < PROGRESS_READY)
		ticket_set_duration(lease->ticket, lease->duration_usec, now);
	ticket_ready(lease->ticket, now);
	lease->progress = MAX(lease->progress, lease->started ? PROGRESS_TRACED : PROGRESS_READY);
	lease->empty_since = 0;
	audit_grant(for_audit(lease));
	if (lease->started)
		grant_set_tracing(lease->grant, true);
	if (session_awaits_exec(lease->session)) {
		lease->owes_gap = false;
		lease->interrupted_nsec = 0;
	}
}

/* The worker is gone, and with it the events, so the sinks can go to the next in line. */
static void enter_ended(struct lease *lease)
{
	const struct log *log = lease->session->delivery.log;

	lease_report_gap(lease);
	ending_conclude(&lease->ending, lease->session, lease->started);
	lease->ticket = ticket_free(lease->ticket);
	event_freep(&lease->target_event);
	session_let_go_of_target(lease->session);
	charges_keep_log(&lease->charges, log_memory(log));
	listing_begin_retention(&lease->listing, lease->phase_began);
	audit_end(for_audit(lease), &lease->usage, lease->ending.reason, lease->ending.cause.message,
		  log_head(log).totals.bytes, delivery_completeness(&lease->session->delivery));
}

void lease_transition(struct lease *lease, enum input input)
{
	enum phase from = lease->phase, to = phase_after(from, input);
	uint64_t now = now_usec(CLOCK_MONOTONIC), spent = now - lease->phase_began;

	assert(to != PHASE_NONE);
	host_unsettle(lease->host);
	if (to == from || to == PHASE_NONE)
		return;
	if (from != PHASE_GRANTED)
		lease->waited_usec += spent;
	if (from == PHASE_WAITING || from == PHASE_BACKING_OFF)
		lease->usage.waited_usec += spent;
	else
		lease->usage.held_usec += spent;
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
	lease_save(lease);
}

void lease_end(struct lease *lease, enum sinkd_reason reason, const struct failure *cause)
{
	assert(reason != SINKD_REASON_NONE);
	if (lease->ending.reason == SINKD_REASON_NONE)
		lease->ending = ending_for(lease->session, reason, cause,
					   (struct circumstances){lease_has_traced(lease), lease->started,
								  ticket_is_contested(lease->ticket)});
	lease->ending.released |= reason == SINKD_REASON_RELEASED;
	lease_transition(lease, INPUT_END);
}
