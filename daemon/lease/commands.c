/* SPDX-License-Identifier: MIT */
/* What a client can tell a lease to do. */
#include "clock.h"
#include "lease-private.h"
#include "names.h"

void lease_discard(struct lease *lease)
{
	listing_shorten_stay(&lease->listing, STAY_DISCARDED);
	lease_end(lease, SINKD_REASON_RELEASED, NULL);
}

void lease_discard_kept(struct lease *lease, struct snapshot *snapshot)
{
	delivery_discard_kept(&lease->session->delivery, snapshot);
	lease_save(lease);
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
	lease->owes_gap |= started && lease->progress >= PROGRESS_READY;
	lease_report_gap(lease);
	lease->owes_gap &= started;
	if (lease->ending.reason != SINKD_REASON_NONE)
		lease_transition(lease, INPUT_END);
}

void lease_flush(struct lease *lease)
{
	if (lease->phase == PHASE_GRANTED)
		grant_flush(lease->grant);
}
