/* SPDX-License-Identifier: MIT */
#include "ending.h"

static bool target_is_gone(const struct session *session)
{
	struct task_status status;

	return spec_has_one_target(&session->spec) &&
	       (task_read_status(&session->target, &status) < 0 || status.exiting);
}

static bool is_unasked(const struct session *session, enum sinkd_reason reason,
		       struct circumstances circumstances)
{
	switch (reason) {
	case SINKD_REASON_REVOKED:
	case SINKD_REASON_ACCESS_LOST:
	case SINKD_REASON_FAILED:
	case SINKD_REASON_SHUTDOWN:
		return true;
	case SINKD_REASON_EXPIRED:
		return circumstances.contested ||
		       (circumstances.started && session->terms.duration_usec == 0);
	case SINKD_REASON_OWNER_EXITED:
		/*
		 * A program that traces itself leaves the bus a moment before its pidfd says that it has
		 * exited.
		 */
		return circumstances.started && !target_is_gone(session);
	default:
		return false;
	}
}

struct ending ending_for(const struct session *session, enum sinkd_reason reason, const struct failure *cause,
			 struct circumstances circumstances)
{
	return (struct ending){
		.reason = reason,
		.cause = cause ? *cause : (struct failure){0},
		.cut_short = circumstances.has_traced && is_unasked(session, reason, circumstances),
	};
}

void ending_write_gap(struct ending *ending, struct session *session, struct gap gap)
{
	int r = log_append_gap(session->delivery.log, &gap);

	delivery_update(&session->delivery);
	if (r < 0) {
		ending->reason = SINKD_REASON_FAILED;
		failure_set(&ending->cause, r, "cannot record a gap (%s): %m", gap_cause_name(gap.cause));
	}
}

void ending_account_for_grant(struct ending *ending, struct session *session,
			      const struct grant_outcome *outcome)
{
	struct gap gap = {.text = outcome->cause.message};

	if (!outcome->was_tracing)
		return;
	if (outcome->reason != SINKD_REASON_NONE) {
		/*
		 * This costs the last trace, so it outranks the reason for an end that is already under way.
		 */
		if (ending->reason != SINKD_REASON_ACCESS_LOST)
			*ending = (struct ending){.reason = outcome->reason, .cause = outcome->cause};
		ending->cut_short = false;
		gap.cause = outcome->reason == SINKD_REASON_ACCESS_LOST ? SINKD_GAP_WITHHELD
									: SINKD_GAP_CAPTURE_FAILED;
	} else if (outcome->outdated != SINKD_GAP_UNKNOWN) {
		gap.cause = outcome->outdated;
	} else if (outcome->tasks_alive && session->spec.inherit &&
		   ending->reason == SINKD_REASON_TARGET_EXITED && !ending->released && !outcome->yielded) {
		/* After a yield, that gap says the same, whether the exit was noticed before it or after. */
		gap.cause = SINKD_GAP_CHILDREN_ALIVE;
	} else {
		return;
	}
	ending_write_gap(ending, session, gap);
}

void ending_conclude(struct ending *ending, struct session *session, bool started)
{
	bool by_owner = ending->reason == SINKD_REASON_RELEASED || ending->reason == SINKD_REASON_EXPIRED;

	/* A stopped lease has lost only the windows that its user might yet have asked for. */
	if (ending->cut_short)
		ending_write_gap(ending, session,
				 (struct gap){.cause = SINKD_GAP_CUT_SHORT,
					      .text = ending->cause.message,
					      .possible = !started});
	else if (started && by_owner)
		sharers_cut_short(&session->sharers, ending->reason);
	delivery_close(&session->delivery, ending->reason, ending->cause.message);
}
