/* SPDX-License-Identifier: MIT */
/* How a lease reacts to the arbiter, to its grant and its timer, and to the end of its target or owner. */
#include "lease-private.h"
#include "loop.h"
#include "units.h"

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
	return now < lease_time_out(lease);
}

static void on_grant_closed(struct grant_listener *listener, struct grant_outcome outcome)
{
	struct lease *lease = container_of(listener, struct lease, grant_listener);
	bool was_asked = lease->phase == PHASE_YIELDING || lease->phase == PHASE_ENDING;

	lease->grant = grant_free(lease->grant);
	ending_account_for_grant(&lease->ending, lease->session, &outcome);
	lease->owes_gap |= outcome.yielded && outcome.was_tracing;
	lease_report_gap(lease);

	if (lease->ending.reason != SINKD_REASON_NONE) {
		lease_transition(lease, INPUT_END);
	} else if (!was_asked && deserves_retry(lease, &outcome)) {
		lease_transition(lease, INPUT_BLOCKED);
		return;
	} else if (!was_asked || outcome.reason == SINKD_REASON_ACCESS_LOST) {
		/*
		 * Any other failure of a worker that was stepping aside has cost no trace, and does not end
		 * the lease.
		 */
		lease_end(lease, outcome.reason, &outcome.cause);
	}
	lease_transition(lease, INPUT_CLOSED);
}

static void open_grant(struct lease *lease, enum input input)
{
	lease_report_gap(lease);
	lease_transition(lease, lease->ending.reason == SINKD_REASON_NONE ? input : INPUT_END);
	if (lease->phase == PHASE_OPENING && !lease->grant)
		on_grant_closed(&lease->grant_listener,
				(struct grant_outcome){.reason = SINKD_REASON_FAILED,
						       .cause = {-ENOMEM, "out of memory"}});
}

static void on_grant_ready(struct grant_listener *listener)
{
	lease_transition(container_of(listener, struct lease, grant_listener), INPUT_READY);
}

static void on_grant_captured(struct grant_listener *listener)
{
	struct lease *lease = container_of(listener, struct lease, grant_listener);
	const struct spec *spec = &lease->session->spec;
	uint64_t budget = lease_terms(lease)->max_bytes;

	/* A command gets its name at its exec, and may be gone from /proc before we could look there. */
	if (spec_has_one_target(spec))
		log_find_task_name(lease->session->delivery.log, spec->pid, spec->target.tid,
				   lease->usage.task_name, sizeof(lease->usage.task_name));
	if (budget > 0 && log_head(lease->session->delivery.log).totals.bytes >= budget)
		end_with_words(lease, SINKD_REASON_BUDGET, "it captured its budget of ", SIZE_TEXT(budget));
}

static void on_grant_kept(struct grant_listener *listener, uint64_t number)
{
	struct lease *lease = container_of(listener, struct lease, grant_listener);
	struct lease_observer *observer = lease->host->observer;

	lease_save(lease);
	if (observer)
		observer->kept(observer, lease, number);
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
		lease_transition(lease, INPUT_YIELD);
		break;
	case ACTION_TIME_OUT:
		time_out(lease);
		break;
	case ACTION_EXPIRE:
		expire(lease);
		break;
	}
}

int lease_listen(struct lease *lease)
{
	struct session *session = lease->session;

	lease->grant_listener = (struct grant_listener){on_grant_ready, on_grant_captured, on_grant_kept,
							on_grant_idle, on_grant_closed};
	lease->timer = evtimer_new(lease->host->loop, on_timer, lease);
	if (!lease->timer)
		return -ENOMEM;
	if (session->target.pidfd >= 0) {
		lease->target_event =
			event_watch(lease->host->loop, session->target.pidfd, EV_READ, on_target_exit, lease);
		if (!lease->target_event)
			return -ENOMEM;
	}
	if (!session->terms.detach)
		caller_watch(session->owner, &lease->owner_watch, on_owner_changed);
	return 0;
}
