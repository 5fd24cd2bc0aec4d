/* SPDX-License-Identifier: MIT */
#include "operation.h"

void operation_enqueue(struct operation *operation, struct lease *lease)
{
	operation->lease = lease;
	operation->begun = false;
	TAILQ_INSERT_TAIL(lease_operations(lease), operation, link);
	host_unsettle(lease_session(lease)->host);
}

void operation_withdraw(struct operation *operation)
{
	struct lease *lease = TAKE_PTR(operation->lease);

	if (!lease)
		return;
	TAILQ_REMOVE(lease_operations(lease), operation, link);
	host_unsettle(lease_session(lease)->host);
}

static int fail_ended(const struct lease *lease, struct failure *failure)
{
	const struct ending *ending = lease_ending(lease);

	return fail(failure, -EALREADY, "the lease has ended (%s)%s%s", reason_name(ending->reason),
		    *ending->cause.message ? ": " : "", ending->cause.message);
}

static int begin(struct lease *lease, const struct operation *operation, struct failure *failure)
{
	if (operation->kind == OPERATION_FLUSH)
		lease_flush(lease);
	if (operation->kind != OPERATION_START && operation->kind != OPERATION_STOP)
		return 0;
	if (!lease_is_live(lease))
		return fail_ended(lease, failure);
	lease_set_started(lease, operation->kind == OPERATION_START);
	return 0;
}

/* For a lease that is not busy. -EINPROGRESS if the operation must go on waiting. */
static int outcome(const struct lease *lease, const struct operation *operation, struct failure *failure)
{
	const struct ending *ending = lease_ending(lease);
	bool ended = !lease_is_live(lease);

	switch (operation->kind) {
	case OPERATION_AWAIT_GRANT:
		if (lease_is_next(lease))
			return -EINPROGRESS;
		/* A lease that has traced, however briefly, has a log for its caller to collect. */
		if (!ended || lease_has_traced(lease))
			return 0;
		if (ending->cause.error < 0)
			return fail(failure, ending->cause.error, "%s", ending->cause.message);
		if (ending->reason == SINKD_REASON_TARGET_EXITED &&
		    spec_is_group(&lease_session(lease)->spec))
			return fail(failure, -ESRCH, "the target has no process left");
		if (ending->reason == SINKD_REASON_TARGET_EXITED)
			return fail(failure, -ESRCH, "process %d has exited",
				    lease_session(lease)->spec.target.tid);
		return fail_ended(lease, failure);
	case OPERATION_START:
		return ended ? fail_ended(lease, failure) : 0;
	case OPERATION_STOP:
		return ended && ending->cause.error < 0 ? fail_ended(lease, failure) : 0;
	default:
		return 0;
	}
}

void operations_run(struct lease *lease)
{
	for (struct operation *operation;
	     !lease_is_busy(lease) && (operation = TAILQ_FIRST(lease_operations(lease)));) {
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

		/* The signal goes first, so that a client which has the reply also knows the new state. */
		lease_announce(lease);
		operation_withdraw(operation);
		operation->done(operation, lease, r < 0 ? &failure : NULL);
	}
}
