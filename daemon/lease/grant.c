/* SPDX-License-Identifier: MIT */
#include "grant.h"

#include "busy-reason.h"
#include "loop.h"
#include "worker.h"

enum window {
	WINDOW_CLOSED,
	WINDOW_OPEN,
	WINDOW_DRAINING, /* the worker was told to stop, but its last trace is not yet in the log */
};

struct grant {
	struct session *session;
	struct grant_listener *listener;

	unsigned unconfirmed_rights;
	struct question question;

	struct worker *worker;
	struct worker_listener worker_listener;
	struct event *closed_event; /* stands in for the exit of a worker that never started */
	enum window window;
	struct grant_outcome outcome;
};

static void tell_closed(struct grant *grant)
{
	grant->outcome.was_tracing = grant->window != WINDOW_CLOSED;
	grant->listener->closed(grant->listener, grant->outcome);
}

static void on_closed_event(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	tell_closed(userdata);
}

/* The first reason stands. */
static void note_reason(struct grant *grant, enum sinkd_reason reason, const struct failure *cause)
{
	if (grant->outcome.reason != SINKD_REASON_NONE)
		return;
	if (cause->error == -ESRCH && grant->window == WINDOW_CLOSED) {
		grant->outcome.reason = SINKD_REASON_TARGET_EXITED;
		return;
	}
	grant->outcome.reason = reason;
	grant->outcome.cause = *cause;
}

static void give_up(struct grant *grant, enum sinkd_reason reason, const struct failure *cause)
{
	note_reason(grant, reason, cause);
	if (grant->worker)
		worker_kill(grant->worker, "the capture worker was killed");
	else
		grant_close(grant);
}

static int keep_snapshot(struct grant *grant, const struct capture_report *report)
{
	struct session *session = grant->session;
	struct snapshot_payer payer = session_snapshot_payer(session);

	if (report->trigger >= session->spec.n_triggers)
		return -EBADMSG;

	const struct snapshot *snapshot =
		snapshots_keep(&session->delivery.snapshots, session->delivery.log, &session->spec,
			       report->trigger, report->cause, &payer);
	if (snapshot)
		grant->listener->kept(grant->listener, snapshot->cause.number);
	return 0;
}

/* Nothing reaches a reader but through here. */
static bool admit_frames(struct grant *grant, const struct capture_report *report)
{
	struct delivery *delivery = &grant->session->delivery;
	struct failure failure;

	if (report->log_offset == log_head(delivery->log).offset && report->kind == CAPTURE_DONE)
		return true;

	int r = session_recheck(grant->session, &failure);
	/* A target that exited while the events were being opened may have gained privileges in between. */
	if (r == -EPERM || (r == -ESRCH && report->kind == CAPTURE_READY)) {
		give_up(grant, SINKD_REASON_ACCESS_LOST, &failure);
		return false;
	}

	r = log_commit(delivery->log, report->log_offset);
	/* This comes before the log is trimmed, since the trace after the trigger could push out that before
	 * it. */
	if (r >= 0 && report->kind == CAPTURE_FIRED)
		r = keep_snapshot(grant, report);
	delivery_update(delivery);
	if (r < 0) {
		worker_kill(grant->worker, "the capture worker wrote a malformed frame");
		return false;
	}
	grant->listener->captured(grant->listener);
	return true;
}

/* The kernel takes the events off a task that execs a privileged program, just as if it had exited. */
static void tell_idle(struct grant *grant)
{
	const struct session *session = grant->session;
	struct task_status status;
	struct failure cause;

	if (log_count_gaps(session->delivery.log, SINKD_GAP_PRIVILEGED_EXEC) > 0 &&
	    task_read_status(&session->target, &status) == 0 && !status.exiting && !status.dumpable) {
		failure_set(&cause, -EPERM,
			    "process %d ran a privileged program, which the kernel does not trace",
			    session->target.id.tid);
		grant->listener->idle(grant->listener, SINKD_REASON_ACCESS_LOST, &cause);
	} else {
		grant->listener->idle(grant->listener, SINKD_REASON_TARGET_EXITED, NULL);
	}
}

static void on_worker_failed(struct grant *grant, const struct capture_report *report)
{
	struct failure cause;

	/* A failing worker saves what it can, and that may be its last chunk. */
	if (grant->window != WINDOW_CLOSED &&
	    report->log_offset > log_head(grant->session->delivery.log).offset)
		(void)admit_frames(grant, report);
	failure_set(&cause, report->failure.error, "%s", report->failure.message);
	if (report->outdated != SINKD_GAP_UNKNOWN && grant->outcome.reason == SINKD_REASON_NONE) {
		grant->outcome.outdated =
			report->outdated == SINKD_GAP_RETARGETED ? report->outdated : SINKD_GAP_WITHHELD;
		grant->outcome.cause = cause;
	} else {
		note_reason(grant, cause.error == -EPERM ? SINKD_REASON_ACCESS_LOST : SINKD_REASON_FAILED,
			    &cause);
	}
}

static void on_report(struct worker_listener *listener, const struct capture_report *report)
{
	struct grant *grant = container_of(listener, struct grant, worker_listener);

	if (report->kind == CAPTURE_FAILED) {
		on_worker_failed(grant, report);
		return;
	}
	if (!admit_frames(grant, report) || report->kind == CAPTURE_WROTE)
		return;

	host_unsettle(grant->session->host);
	if (report->kind == CAPTURE_FIRED)
		return;
	if (report->kind == CAPTURE_MISSED) {
		grant->session->delivery.snapshots.missed += report->missed;
		return;
	}
	if (report->kind == CAPTURE_READY) {
		session_count_segment(grant->session);
		grant->listener->ready(grant->listener);
	} else if (report->kind == CAPTURE_TARGET_GONE) {
		tell_idle(grant);
	} else {
		grant->outcome.tasks_alive = report->tasks_alive;
		if (grant->window == WINDOW_DRAINING && !worker_is_busy(grant->worker))
			grant->window = WINDOW_CLOSED;
	}
}

static void on_worker_exited(struct worker_listener *listener, const char *trouble)
{
	struct grant *grant = container_of(listener, struct grant, worker_listener);
	struct failure cause;

	if (trouble && grant->outcome.outdated == SINKD_GAP_UNKNOWN) {
		failure_set(&cause, -EIO, "%s; see 'journalctl -u sinkd'", trouble);
		note_reason(grant, SINKD_REASON_FAILED, &cause);
	}
	log_take_back(grant->session->delivery.log);
	tell_closed(grant);
}

static void spawn_worker(struct grant *grant)
{
	struct session *session = grant->session;
	struct capture_order order;
	struct failure failure;

	if (session_prepare_order(session, &order, &failure) < 0) {
		give_up(grant, SINKD_REASON_ACCESS_LOST, &failure);
		return;
	}

	struct worker_setup setup = {
		.program = grant->session->host->worker_program,
		.order = &order,
		.log_fd = log_fd(session->delivery.log),
		.target_fd = session->target.pidfd,
		.filter_fds = session->filter_fds,
		.listener = &grant->worker_listener,
	};
	int r = worker_spawn(grant->session->host->loop, &setup, &grant->worker);
	if (r < 0) {
		failure_set(&failure, -EIO, "cannot run %s: %s", setup.program.path, strerror(-r));
		give_up(grant, SINKD_REASON_FAILED, &failure);
		return;
	}
	log_lend(session->delivery.log);
	host_unsettle(session->host);
}

static void confirm_next_right(struct grant *grant)
{
	unsigned rights = grant->unconfirmed_rights;
	struct failure failure;

	if (rights == 0) {
		spawn_worker(grant);
		return;
	}
	grant->question.right = (enum right)(rights & -rights);
	if (polkit_ask(grant->session->host->polkit, &grant->question) < 0) {
		(void)fail_oom(&failure);
		give_up(grant, SINKD_REASON_FAILED, &failure);
	}
}

static void on_right_answered(struct question *question, enum answer answer)
{
	struct grant *grant = container_of(question, struct grant, question);
	struct permit *permit = &grant->session->permit;
	struct failure failure;

	/* A right that the permit does not need is asked about only for the brakes, which can be done
	 * without. */
	bool needed = (permit->rights & question->right) != 0;
	if (!needed)
		permit->may_brake = answer == ANSWER_YES;
	if (answer == ANSWER_YES || !needed) {
		grant->unconfirmed_rights &= ~(unsigned)question->right;
		confirm_next_right(grant);
		return;
	}
	(void)polkit_refuse(grant->session->host->polkit, question->right,
			    answer == ANSWER_FAILED ? answer : ANSWER_NO, permit_why(permit, question->right),
			    &failure);
	give_up(grant, SINKD_REASON_ACCESS_LOST, &failure);
}

struct grant *grant_new(struct session *session, unsigned rights, struct grant_listener *listener)
{
	struct grant *grant = malloc(sizeof(*grant));
	struct failure failure;

	if (!grant)
		return NULL;
	*grant = (struct grant){
		.session = session,
		.listener = listener,
		.unconfirmed_rights = rights & ~polkit_known_rights(session->owner),
		.question = {.caller = session->owner,
			     .stand_in = spec_has_one_target(&session->spec) ? &session->target : NULL,
			     .answered = on_right_answered},
		.worker_listener = {.report = on_report, .exited = on_worker_exited},
		.closed_event = evtimer_new(session->host->loop, on_closed_event, grant),
	};
	if (!grant->closed_event)
		return grant_free(grant);

	if (busy_check_sysfs(session->host->topology, &session->spec, &failure) < 0)
		give_up(grant, SINKD_REASON_FAILED, &failure);
	else
		confirm_next_right(grant);
	return grant;
}

struct grant *grant_free(struct grant *grant)
{
	if (!grant)
		return NULL;
	question_withdraw(&grant->question);
	worker_free(grant->worker);
	event_freep(&grant->closed_event);
	free(grant);
	return NULL;
}

void grant_set_tracing(struct grant *grant, bool tracing)
{
	grant->window = tracing ? WINDOW_OPEN : WINDOW_DRAINING;
	if (tracing)
		worker_send(grant->worker, session_awaits_exec(grant->session) ? CAPTURE_ARM : CAPTURE_START);
	else
		worker_send(grant->worker, CAPTURE_STOP);
}

void grant_flush(struct grant *grant)
{
	if (grant->window == WINDOW_OPEN)
		worker_send(grant->worker, CAPTURE_FLUSH);
}

void grant_yield(struct grant *grant)
{
	grant->outcome.yielded = true;
	grant_close(grant);
}

void grant_close(struct grant *grant)
{
	question_withdraw(&grant->question);
	if (grant->worker)
		worker_send(grant->worker, CAPTURE_FINISH);
	else
		event_active(grant->closed_event, EV_TIMEOUT, 0);
}

bool grant_is_busy(const struct grant *grant)
{
	return !grant->worker || grant->outcome.reason != SINKD_REASON_NONE ||
	       grant->outcome.outdated != SINKD_GAP_UNKNOWN || worker_is_busy(grant->worker);
}

bool grant_is_capturing(const struct grant *grant)
{
	return grant->window != WINDOW_CLOSED;
}
