/* SPDX-License-Identifier: MIT */
#include "listing.h"

#include "loop.h"

static void on_retention_over(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct listing *listing = userdata;
	struct session *session = listing->session;

	/*
	 * Once nobody keeps a lease, another user's stuck reader must not hold its owner's memory for ever.
	 */
	if (listing->stay > STAY_KEPT)
		delivery_cut_others(&session->delivery, caller_uid(session->owner));
	else if (session->terms.detach)
		listing->stay = STAY_UNTIL_READ;
	timer_set(listing->retention_timer, MAX(session_limits(session)->retention_usec, USEC_PER_MINUTE));
	host_unsettle(session->host);
}

int listing_init(struct listing *listing, const struct lease *lease, struct session *session)
{
	*listing = (struct listing){
		.lease = lease,
		.session = session,
		.retention_timer = evtimer_new(session->host->loop, on_retention_over, listing),
		.status = {.started = session->terms.start, .since_usec = now_usec(CLOCK_REALTIME)},
		.deadline = USEC_INFINITY,
	};
	return listing->retention_timer ? 0 : -ENOMEM;
}

void listing_done(struct listing *listing)
{
	event_freep(&listing->retention_timer);
}

void listing_announce(struct listing *listing, struct lease_status status, uint64_t deadline)
{
	struct lease_observer *observer = listing->session->host->observer;
	const struct lease_status before = listing->status;
	uint64_t now = now_usec(CLOCK_REALTIME);
	bool moved = status.state != LEASE_ENDED &&
		     (status.state == LEASE_QUEUED) != (before.state == LEASE_QUEUED);

	status.since_usec = moved ? now : before.since_usec;
	/*
	 * Converting between the clocks gives a slightly new time at each try, which would look like a
	 * change.
	 */
	status.deadline_usec = deadline == listing->deadline ? before.deadline_usec
			       : deadline == USEC_INFINITY   ? 0
							     : add_saturating(now, usec_until(deadline));
	listing->status = status;
	listing->deadline = deadline;
	if (observer && listing->stay != STAY_OVER)
		observer->changed(observer, listing->lease, &before);
}

void listing_shorten_stay(struct listing *listing, enum stay stay)
{
	listing->stay = MAX(listing->stay, stay);
}

void listing_begin_retention(struct listing *listing, uint64_t ended_at)
{
	timer_set(listing->retention_timer,
		  usec_until(add_saturating(ended_at, session_limits(listing->session)->retention_usec)));
}

void listing_resume(struct listing *listing, uint64_t since_usec, uint64_t deadline_usec, uint64_t deadline)
{
	listing->status.since_usec = since_usec;
	listing->status.deadline_usec = deadline_usec;
	listing->deadline = deadline;
}

bool listing_retire(struct listing *listing)
{
	struct lease_observer *observer = listing->session->host->observer;
	bool unread = !TAILQ_EMPTY(&listing->session->delivery.readers);

	if (listing->status.state != LEASE_ENDED)
		return false;
	if (listing->stay == STAY_DISCARDED || (listing->stay == STAY_UNTIL_READ && !unread)) {
		if (observer)
			observer->removing(observer, listing->lease);
		listing->stay = STAY_OVER;
	}
	return listing->stay == STAY_OVER && !unread;
}

const char *lease_state_name(enum lease_state state)
{
	static const char *const names[] = {
		[LEASE_QUEUED] = "queued",
		[LEASE_READY] = "ready",
		[LEASE_RUNNING] = "running",
		[LEASE_ENDED] = "ended",
	};

	return names[state];
}
