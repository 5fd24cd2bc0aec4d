/* SPDX-License-Identifier: MIT */
/* What others can learn about a lease, and the status that it announces. */
#include "lease-private.h"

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
	return lease->phase == PHASE_WAITING && lease->progress < PROGRESS_READY && !lease->suspended &&
	       !ticket_is_blocked(lease->ticket);
}

bool lease_is_at_rest(const struct lease *lease)
{
	return lease_status(lease)->state == LEASE_ENDED ||
	       (lease->suspended && lease->phase == PHASE_WAITING);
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
		return MIN(lease_time_out(lease), ticket_deadline(lease->ticket));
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
	/* Holders pass through the queue on their way out, which costs no waiter its place. */
	if (lease->suspended && status.state == LEASE_QUEUED)
		status.position = lease_status(lease)->position;
	listing_announce(&lease->listing, status, deadline_of(lease));
	lease_save(lease);
}

bool lease_settle(struct lease *lease)
{
	if (lease->progress == PROGRESS_NEW && lease->phase == PHASE_WAITING && !lease_is_next(lease))
		lease->progress = PROGRESS_QUEUED;
	lease_announce(lease);
	if (lease->suspended && lease->phase == PHASE_WAITING)
		delivery_finish(
			&lease->session->delivery, NULL,
			&(struct stream_end){SINKD_REASON_SHUTDOWN,
					     "sinkd is restarting; the lease goes on, so attach to it again",
					     lease->started && lease_has_traced(lease)});
	return TAILQ_EMPTY(&lease->operations) && listing_retire(&lease->listing);
}
