/* SPDX-License-Identifier: MIT */
/* One spell of holding the sinks: from the arbiter's grant, through a worker's life, to its exit. */
#include "audit.h"
#include "internal.h"
#include "units.h"

#define BACK_OFF_USEC (500 * USEC_PER_MSEC)

/* As /proc counts a task's start. */
static uint64_t boot_ticks(void)
{
	return now_usec(CLOCK_BOOTTIME) / (USEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void end_on_failure(struct lease *lease, const struct failure *failure)
{
	if (failure->error == -ESRCH)
		lease_end(lease, SINKD_REASON_TARGET_EXITED, NULL);
	else
		lease_end(lease, SINKD_REASON_FAILED, failure);
}

/* These outrank the reason for an ending that is under way, since they cost its last trace. */
static void abort_lease(struct lease *lease, enum sinkd_reason reason, const struct failure *cause)
{
	if (lease->phase == PHASE_ENDING && lease->reason != SINKD_REASON_ACCESS_LOST) {
		lease->reason = reason;
		lease->cause = *cause;
	}
	lease_end(lease, reason, cause);
}

static int recheck(struct lease *lease, struct failure *failure)
{
	int r = permit_recheck(&lease->permit, &lease->target, failure);

	lease_recheck_guests(lease);
	return r;
}

static void on_open_failed(struct lease *lease, const struct failure *failure)
{
	bool patient = lease->generation > 0 || now_usec(CLOCK_MONOTONIC) < lease->give_up_usec;

	if (failure->error == -EBUSY && patient) {
		lease->phase = PHASE_BACKING_OFF;
		lease->rights_are_stale = true;
		timer_set(lease->timer, BACK_OFF_USEC);
	} else if (failure->error == -EBUSY && lease->terms.wait_usec > 0) {
		lease_end(lease, SINKD_REASON_TIMED_OUT, failure);
	} else {
		end_on_failure(lease, failure);
	}
}

void lease_sync_tracing(struct lease *lease)
{
	if (lease->tracing == lease->started)
		return;
	lease->tracing = lease->started;
	lease->undrained |= lease->tracing;
	lease->has_traced |= lease->tracing;
	worker_send(lease->worker, lease->tracing ? CAPTURE_START : CAPTURE_STOP);
}

static void on_ready(struct lease *lease)
{
	lease->generation++;
	if (lease->phase != PHASE_OPENING)
		return;
	lease->phase = PHASE_GRANTED;
	/* Opening the events can take longer than a short lease lasts, so that time does not count. */
	if (lease->pending_usec > 0)
		ticket_set_duration(lease->ticket, lease->pending_usec, now_usec(CLOCK_MONOTONIC));
	lease->pending_usec = 0;
	audit_grant(lease);
	lease_sync_tracing(lease);
}

/* The kernel takes the events off a task that execs a privileged program, just as if it had exited. */
static void on_target_gone(struct lease *lease)
{
	struct task_status status;
	struct failure failure;

	if (log_count_gaps(lease->delivery.log, SINKD_GAP_PRIVILEGED_EXEC) > 0 &&
	    task_read_status(&lease->target, &status) == 0 && !status.exiting && !status.dumpable) {
		failure_set(&failure, -EPERM,
			    "process %d ran a privileged program, which the kernel does not trace",
			    lease->target.id.tid);
		lease_end(lease, SINKD_REASON_ACCESS_LOST, &failure);
	} else {
		lease_end(lease, SINKD_REASON_TARGET_EXITED, NULL);
	}
}

/* Nothing reaches a reader but through here. */
static bool admit_frames(struct lease *lease, const struct capture_report *report)
{
	struct log *log = lease->delivery.log;
	struct failure failure;

	if (report->log_offset == log_head(log).offset && report->kind == CAPTURE_DONE)
		return true;

	int r = recheck(lease, &failure);
	/* A target that exited while the events were opened may have been anything in between. */
	if (r == -EPERM || (r == -ESRCH && report->kind == CAPTURE_READY)) {
		lease->withholding = true;
		worker_kill(lease->worker, "the target may no longer be traced");
		if (r == -EPERM)
			abort_lease(lease, SINKD_REASON_ACCESS_LOST, &failure);
		else
			end_on_failure(lease, &failure);
		return false;
	}

	r = log_commit(log, report->log_offset);
	delivery_update(&lease->delivery);
	if (r < 0) {
		worker_kill(lease->worker, "the capture worker wrote a malformed frame");
		return false;
	}

	if (lease->terms.max_bytes > 0 && log_head(log).totals.bytes >= lease->terms.max_bytes) {
		failure_set(&failure, 0, "it captured its budget of %s", SIZE_TEXT(lease->terms.max_bytes));
		lease_end(lease, SINKD_REASON_BUDGET, &failure);
	}
	return true;
}

static void on_report(struct lease *lease, const struct capture_report *report)
{
	if (report->kind == CAPTURE_FAILED) {
		/* What it wrote before is whole frames, and may be its last chunk. */
		if (report->log_offset > log_head(lease->delivery.log).offset && lease->undrained)
			(void)admit_frames(lease, report);
		failure_set(&lease->worker_failure, report->failure.error, "%s", report->failure.message);
		return;
	}
	if (!admit_frames(lease, report) || report->kind == CAPTURE_WROTE)
		return;

	if (report->kind == CAPTURE_READY)
		on_ready(lease);
	else if (report->kind == CAPTURE_TARGET_GONE)
		on_target_gone(lease);
	else if (!lease->tracing && !worker_is_busy(lease->worker))
		lease->undrained = false;
	broker_unsettle(lease->broker);
}

static void note_gap(struct lease *lease, enum sinkd_gap_cause cause, const char *text)
{
	struct failure failure;

	int r = log_append_gap(lease->delivery.log, cause, text);
	delivery_update(&lease->delivery);
	/* A loss that cannot be recorded as a gap is recorded as the end. */
	if (r < 0) {
		failure_set(&failure, r, "cannot record a gap (%s): %m", gap_cause_name(cause));
		lease_end(lease, SINKD_REASON_FAILED, &failure);
	}
}

void lease_note_yield_gap(struct lease *lease)
{
	if (lease->started)
		note_gap(lease, SINKD_GAP_YIELDED, NULL);
}

static void requeue(struct lease *lease)
{
	lease->phase = PHASE_WAITING;
	lease->rights_are_stale = true;
	ticket_yielded(lease->ticket);
	if (lease->generation == 0 && lease->terms.wait_usec > 0)
		ticket_undo_grant(lease->ticket, lease->give_up_usec);
}

static void on_worker_exited(struct lease *lease, const char *trouble)
{
	struct failure failure = lease->worker_failure;
	bool was_tracing = lease->undrained;

	if (failure.error == 0 && trouble)
		failure_set(&failure, -EIO, "%s; see 'journalctl -u sinkd'", trouble);
	lease->worker_failure.error = 0;
	lease->tracing = lease->undrained = false;
	log_take_back(lease->delivery.log);
	broker_unsettle(lease->broker);

	/* The worker is still there to keep lease_end from concluding before the gap is in the log. */
	if (was_tracing && lease->withholding) {
		note_gap(lease, SINKD_GAP_WITHHELD, lease->cause.message);
	} else if (was_tracing && failure.error < 0) {
		note_gap(lease, SINKD_GAP_CAPTURE_FAILED, failure.message);
		abort_lease(lease, SINKD_REASON_FAILED, &failure);
	} else if (was_tracing && lease->phase == PHASE_YIELDING) {
		lease_note_yield_gap(lease);
	}
	lease->worker = worker_free(lease->worker);

	if (lease->phase == PHASE_ENDING)
		lease_conclude(lease);
	else if (lease->phase == PHASE_YIELDING)
		requeue(lease);
	else if (lease->phase == PHASE_OPENING)
		on_open_failed(lease, &failure);
	else
		end_on_failure(lease, &failure);
}

static int spawn_worker(struct lease *lease)
{
	static const struct worker_listener listener = {.report = on_report, .exited = on_worker_exited};
	const struct broker_setup *broker = &lease->broker->setup;

	if (lease->generation == 0)
		lease->first_grant_ticks = boot_ticks();
	struct capture_order order = {
		.size = sizeof(order),
		.spec = lease->spec,
		.generation = lease->generation,
		.log_offset = log_head(lease->delivery.log).offset,
		.adopt_since_ticks = lease->first_grant_ticks,
		.restricted = permit_is_restricted(&lease->permit),
		.credentials = lease->permit.credentials,
	};
	order.spec.on_exec &= !lease->has_traced;

	struct worker_setup setup = {
		.program = broker->worker_program,
		.order = &order,
		.log_fd = log_fd(lease->delivery.log),
		.target_fd = lease->target.pidfd,
		.filter_fds = lease->filter_fds,
		.listener = &listener,
		.lease = lease,
	};
	int r = worker_spawn(broker->loop, &setup, &lease->worker);
	if (r >= 0)
		log_lend(lease->delivery.log);
	return r;
}

static void open_events(struct lease *lease)
{
	struct failure failure;

	/* An admin's session now adopts whatever the target has started, whoever that runs as. */
	if (lease->generation > 0 && !permit_is_restricted(&lease->permit))
		lease->permit.ordinary = false;

	int r = recheck(lease, &failure);
	if (r == -EPERM) {
		lease_end(lease, SINKD_REASON_ACCESS_LOST, &failure);
		return;
	}
	if (r == 0 && (r = spawn_worker(lease)) < 0)
		failure_set(&failure, -EIO, "cannot run %s: %s", lease->broker->setup.worker_program,
			    strerror(-r));
	if (r < 0)
		end_on_failure(lease, &failure);
	else
		lease->phase = PHASE_OPENING;
}

static void confirm_next_right(struct lease *lease);

static void on_right_answered(struct question *question, enum answer answer)
{
	struct lease *lease = container_of(question, struct lease, question);
	struct failure failure;

	broker_unsettle(lease->broker);
	if (answer == ANSWER_YES) {
		lease->unconfirmed_rights &= ~(unsigned)question->right;
		confirm_next_right(lease);
		return;
	}
	(void)polkit_refuse(lease->broker->setup.polkit, question->right,
			    answer == ANSWER_FAILED ? answer : ANSWER_NO,
			    permit_why(&lease->permit, question->right), &failure);
	lease_end(lease, SINKD_REASON_ACCESS_LOST, &failure);
}

static void confirm_next_right(struct lease *lease)
{
	unsigned rights = lease->unconfirmed_rights;

	if (rights == 0) {
		open_events(lease);
		return;
	}
	lease->phase = PHASE_AUTHORIZING;
	lease->question = (struct question){
		.caller = lease->owner,
		.stand_in = lease->spec.scope == SCOPE_CPUS ? NULL : &lease->target,
		.right = (enum right)(rights & -rights),
		.answered = on_right_answered,
	};
	if (polkit_ask(lease->broker->setup.polkit, &lease->question) < 0) {
		struct failure failure;

		(void)fail_oom(&failure);
		end_on_failure(lease, &failure);
	}
}

void lease_open(struct lease *lease)
{
	struct failure failure;

	if (blame_sysfs_user(lease, &failure) < 0) {
		on_open_failed(lease, &failure);
		return;
	}
	lease->unconfirmed_rights =
		lease->rights_are_stale ? lease->permit.rights & ~polkit_known_rights(lease->owner) : 0;
	confirm_next_right(lease);
}

void lease_close_grant(struct lease *lease)
{
	question_withdraw(&lease->question);
	timer_set(lease->timer, USEC_INFINITY);
	if (lease->worker && (lease->phase == PHASE_OPENING || lease->phase == PHASE_GRANTED))
		worker_send(lease->worker, CAPTURE_FINISH);
}

void lease_yield(struct lease *lease)
{
	lease_close_grant(lease);
	lease->phase = PHASE_YIELDING;
	if (!lease->worker)
		requeue(lease);
}
