/* SPDX-License-Identifier: MIT */
/* Calls that must wait for a lease's worker, taken one at a time. */
#include "internal.h"

void lease_enqueue(struct lease *lease, struct operation *operation)
{
	operation->lease = lease;
	operation->begun = false;
	TAILQ_INSERT_TAIL(&lease->operations, operation, link);
	broker_unsettle(lease->broker);
}

void operation_withdraw(struct operation *operation)
{
	struct lease *lease = TAKE_PTR(operation->lease);

	if (!lease)
		return;
	TAILQ_REMOVE(&lease->operations, operation, link);
	broker_unsettle(lease->broker);
}

/* Whether the lease is in a step that ends by itself, and soon. */
static bool is_in_motion(const struct lease *lease)
{
	switch (lease->phase) {
	case PHASE_WAITING:
	case PHASE_BACKING_OFF:
	case PHASE_ENDED:
		return false;
	case PHASE_GRANTED:
		return worker_is_busy(lease->worker);
	default:
		return true;
	}
}

static int fail_ended(const struct lease *lease, struct failure *failure)
{
	return fail(failure, -EALREADY, "the lease has ended (%s)%s%s", reason_name(lease->reason),
		    *lease->cause.message ? ": " : "", lease->cause.message);
}

static int set_started(struct lease *lease, bool started, struct failure *failure)
{
	if (lease->phase == PHASE_ENDED)
		return fail_ended(lease, failure);
	if (lease->started == started)
		return 0;

	lease->started = started;
	if (lease->phase == PHASE_GRANTED)
		lease_sync_tracing(lease);
	else if (lease->generation > 0)
		lease_note_yield_gap(lease);
	return 0;
}

static int begin(struct lease *lease, const struct operation *operation, struct failure *failure)
{
	if (operation->kind == OPERATION_START || operation->kind == OPERATION_STOP)
		return set_started(lease, operation->kind == OPERATION_START, failure);
	if (operation->kind == OPERATION_FLUSH && lease->phase == PHASE_GRANTED && lease->tracing)
		worker_send(lease->worker, CAPTURE_FLUSH);
	return 0;
}

/* Once the lease has come to rest. -EINPROGRESS if the operation must go on waiting. */
static int outcome(const struct lease *lease, const struct operation *operation, struct failure *failure)
{
	bool ended = lease->phase == PHASE_ENDED;

	switch (operation->kind) {
	case OPERATION_AWAIT_GRANT:
		if (lease->phase == PHASE_WAITING && lease->generation == 0 &&
		    !ticket_is_blocked(lease->ticket))
			return -EINPROGRESS;
		/* One that has traced, however briefly, has a log to collect. */
		if (!ended || lease->has_traced)
			return 0;
		if (lease->cause.error < 0)
			return fail(failure, lease->cause.error, "%s", lease->cause.message);
		if (lease->reason == SINKD_REASON_TARGET_EXITED)
			return fail(failure, -ESRCH, "process %d has exited", lease->spec.target.tid);
		return fail_ended(lease, failure);
	case OPERATION_START:
		return ended ? fail_ended(lease, failure) : 0;
	case OPERATION_STOP:
		return ended && lease->cause.error < 0 ? fail_ended(lease, failure) : 0;
	default:
		return 0;
	}
}

void lease_run_operations(struct lease *lease)
{
	for (struct operation *operation;
	     !is_in_motion(lease) && (operation = TAILQ_FIRST(&lease->operations));) {
		struct failure failure;
		int r;

		if (operation->begun) {
			r = outcome(lease, operation, &failure);
			if (r == -EINPROGRESS)
				return;
		} else {
			operation->begun = true;
			r = begin(lease, operation, &failure);
			if (r == 0)
				continue;
		}

		/* A client that has the reply has already been sent the signal. */
		lease_announce(lease);
		operation_withdraw(operation);
		operation->done(operation, lease, r < 0 ? &failure : NULL);
	}
}
