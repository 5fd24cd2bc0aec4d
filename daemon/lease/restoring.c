/* SPDX-License-Identifier: MIT */
/* Makes a lease from the shelf that the last run of the daemon has left. It comes back without a grant. */
#include <inttypes.h>

#include "lease-private.h"
#include "parcel.h"

/* All that is read from a shelf. */
struct heritage {
	struct saved_lease saved;
	struct cell state_cell;
	struct parcel parcel;
	struct task target;
	struct caller *owner;
	enum sinkd_reason obstacle; /* why it cannot go on, though its log can still be read */
	struct failure cause;
};

static void heritage_done(struct heritage *heritage)
{
	cell_done(&heritage->state_cell);
	parcel_done(&heritage->parcel);
	task_done(&heritage->target);
	caller_unref(heritage->owner);
}

static bool snapshots_fit(const struct saved_lease *saved)
{
	unsigned counts[TRIGGERS_MAX] = {0};

	for (size_t i = 0; i < saved->course.n_snapshots; i++) {
		uint32_t trigger = saved->course.snapshots[i].trigger;

		if (trigger >= saved->request.spec.n_triggers || ++counts[trigger] > SNAPSHOTS_PER_TRIGGER)
			return false;
	}
	return true;
}

static int read_state(struct shelf *shelf, struct heritage *heritage, struct failure *failure)
{
	const struct saved_lease *saved = &heritage->saved;
	_cleanup_buffer_ struct buffer text = {0};

	int fd = shelf_borrow(shelf, PART_STATE);
	int r = fd < 0 ? fd : cell_open(&heritage->state_cell, fd, &text);
	if (r < 0)
		return fail(failure, r, "cannot read its state: %m");
	r = saved_lease_read(&text, &heritage->saved, failure);
	if (r < 0)
		return r;

	enum sinkd_reason reason = saved->course.ending.reason;
	if (saved->request.id != shelf_id(shelf) || !saved->request.terms.detach ||
	    saved->course.permit.rights == 0 || reason_from_name(reason_name(reason)) != reason ||
	    (saved->course.ended && reason == SINKD_REASON_NONE) || !snapshots_fit(saved))
		return fail(failure, -EBADMSG, "its state contradicts itself");
	return 0;
}

static void find_sinks(const struct topology *topology, struct heritage *heritage)
{
	struct spec *spec = &heritage->saved.request.spec;

	CPUSET_FOREACH(cpu, &spec->cpus) {
		struct spec_route *route = &spec->routes[cpu];
		const struct device *sink = topology_find_sink(topology, route->sink);

		if (sink) {
			*route = spec_route_to(sink);
			continue;
		}
		heritage->obstacle = SINKD_REASON_FAILED;
		failure_set(&heritage->cause, -ENODEV, "the sink %s went away while sinkd restarted",
			    route->sink);
		cpuset_remove(&spec->cpus, cpu);
	}
}

/*
 * The pidfd may be that of the thread's process. While that lives, its threads are told apart by their ids.
 */
static int pin_target(const struct spec *spec, int pidfd, struct task *ret)
{
	_cleanup_(task_done) struct task pinned = TASK_NONE;

	int r = task_from_pidfd(pidfd, &pinned) ?: task_from_tid(spec->target.tid, ret);
	if (r == 0 &&
	    (!task_id_equal(ret->id, spec->target) || ret->pid != pinned.pid || task_has_exited(&pinned)))
		r = -ESRCH;
	if (r < 0)
		task_done(ret);
	return r;
}

static void find_target(struct shelf *shelf, struct heritage *heritage)
{
	const struct spec *spec = &heritage->saved.request.spec;
	int fd = shelf_borrow(shelf, PART_TARGET), r = fd < 0 ? 0 : parcel_unwrap(fd, &heritage->parcel);

	for (size_t i = 0; r == 0 && i < spec->n_filters; i++)
		if (spec->filters[i].has_file && heritage->parcel.fds[SLOT_FILTERS + i] < 0)
			r = -EBADF;
	if (r == 0 && spec_has_one_target(spec))
		r = pin_target(spec, heritage->parcel.fds[SLOT_PIDFD], &heritage->target);

	if (r == -ESRCH) {
		heritage->obstacle = SINKD_REASON_TARGET_EXITED;
		heritage->cause = (struct failure){0};
	} else if (r < 0) {
		heritage->obstacle = SINKD_REASON_FAILED;
		failure_set(&heritage->cause, r, "its target did not come back from systemd's fd store: %m");
	}
}

/* It was admitted once, so the limits of today do not turn it away. It does count towards them. */
static int make_lease(const struct host *host, const struct heritage *heritage, struct lease **ret,
		      struct failure *failure)
{
	const struct saved_request *saved = &heritage->saved.request;
	struct request request = {.n_filters = saved->spec.n_filters};
	struct application application = {
		.caller = heritage->owner,
		.request = &request,
		.spec = &saved->spec,
		.target = heritage->target.pidfd >= 0 ? &heritage->target : NULL,
		.permit = &heritage->saved.course.permit,
		.terms = &saved->terms,
		.exempt = true,
	};

	for (size_t i = 0; i < request.n_filters; i++)
		request.filters[i].fd = heritage->parcel.fds[SLOT_FILTERS + i];
	return lease_make(host, &application, saved->id, ret, failure);
}

static void resume_course(struct lease *lease, const struct saved_lease *saved)
{
	const struct saved_course *course = &saved->course;
	uint64_t now = now_usec(CLOCK_MONOTONIC);

	lease->phase = course->ended ? PHASE_ENDED : PHASE_WAITING;
	/* As for any lease that has had to wait, polkit is asked again. */
	lease->progress = MAX(course->progress, PROGRESS_QUEUED);
	lease->started = course->started;
	lease->phase_began = MIN(course->phase_began, now);
	lease->waited_usec = course->waited_usec;
	lease->duration_usec = saved->request.duration_usec;
	lease->usage = course->usage;
	lease->ending = course->ending;
	/* Nobody noted when the daemon crashed, so the lease counts as having held its sinks until now. */
	if (course->holding) {
		lease->usage.held_usec += now - lease->phase_began;
		lease->phase_began = now;
	}
	claim_init(&lease->claim, &lease->session->spec, lease->host->topology, saved->request.lineage,
		   saved->request.n_lineage);
	memcpy(lease->claim.cgroup, saved->request.cgroup, sizeof(lease->claim.cgroup));
}

/* A snapshot that is lost counts as missed, so that its owner learns of it too. */
static void resume_snapshots(struct lease *lease, struct shelf *shelf, const struct saved_course *course)
{
	struct delivery *delivery = &lease->session->delivery;
	struct snapshot_payer payer = {lease->host->quotas, lease_uid(lease), UINT64_MAX};

	delivery->snapshots.last_number = course->last_snapshot;
	delivery->snapshots.missed = course->missed_snapshots;
	for (const struct saved_snapshot *saved = course->snapshots;
	     saved < course->snapshots + course->n_snapshots; saved++) {
		int fd = shelf_borrow(shelf, PART_SNAPSHOT(saved->cause.number));
		int r = fd < 0 ? fd
			       : delivery_resume_kept(delivery, fd, saved->trigger, &saved->cause, &payer);
		if (r >= 0)
			continue;
		delivery->snapshots.missed++;
		audit_note(LOG_ERR,
			   "Snapshot %" PRIu64 " of lease %" PRIu64 " did not survive the restart: %s",
			   saved->cause.number, lease->id, strerror(-r));
	}
}

static void resume_ended(struct lease *lease, const struct saved_course *course)
{
	struct delivery *delivery = &lease->session->delivery;

	delivery_close(delivery, lease->ending.reason, lease->ending.cause.message);
	charges_keep_log(&lease->charges, log_memory(delivery->log));
	listing_begin_retention(&lease->listing, lease->phase_began);
	listing_resume(&lease->listing, course->since_usec, course->deadline_usec, USEC_INFINITY);
}

/* One gap covers all the time without a worker, so none is added to one that the log already ends in. */
static void report_restart(struct lease *lease, const struct saved_course *course)
{
	const struct log *log = lease->session->delivery.log;
	enum sinkd_gap_cause last = log_final_gap(log);
	bool wanted_trace = course->started && course->progress >= PROGRESS_READY &&
			    course->ending.reason == SINKD_REASON_NONE;

	if (!(course->capturing || wanted_trace) || last == SINKD_GAP_RESTART || last == SINKD_GAP_YIELDED)
		return;
	lease->owes_gap = true;
	lease->interrupted_nsec = log_last_commit(log);
	lease_report_gap(lease);
}

static int resume_live(struct lease *lease, const struct heritage *heritage, struct failure *failure)
{
	const struct saved_course *course = &heritage->saved.course;
	struct ticket_request request = lease_ticket_request(lease);

	int r = arbiter_resubmit(lease->host->arbiter, &request, &course->place, now_usec(CLOCK_MONOTONIC),
				 &lease->ticket);
	if (r < 0)
		return fail(failure, r, "cannot put it back in the queue: %m");
	lease_await_time_out(lease);
	listing_resume(&lease->listing, course->since_usec, course->deadline_usec,
		       MIN(lease_time_out(lease), ticket_deadline(lease->ticket)));
	report_restart(lease, course);
	return 0;
}

DEFINE_CLEANUP(struct lease *, lease_free)

int lease_restore(const struct host *host, struct shelf *shelf, struct lease **ret, struct failure *failure)
{
	_cleanup_(heritage_done) struct heritage heritage = {
		.state_cell = CELL_NONE, .parcel = parcel_empty(), .target = TASK_NONE};
	_cleanup_(lease_freep) struct lease *lease = NULL;
	const struct saved_course *course = &heritage.saved.course;

	int r = read_state(shelf, &heritage, failure);
	if (r < 0)
		return r;
	if (caller_new_departed(&heritage.saved.request.owner, &heritage.owner) < 0)
		return fail_oom(failure);
	find_sinks(host->topology, &heritage);
	if (!course->ended)
		find_target(shelf, &heritage);
	r = make_lease(host, &heritage, &lease, failure);
	if (r < 0)
		return r;

	struct session_past past = {shelf_borrow(shelf, PART_LOG), shelf_borrow(shelf, PART_TAIL),
				    heritage.saved.request.program, course->first_grant_ticks,
				    heritage.saved.request.exempt};
	r = past.log_fd < 0 || past.checkpoint_fd < 0 ? -ENOENT : session_resume(lease->session, &past);
	if (r < 0)
		return fail(failure, r, "cannot read its log: %m");

	resume_course(lease, &heritage.saved);
	resume_snapshots(lease, shelf, course);
	if (course->ended)
		resume_ended(lease, course);
	else if (resume_live(lease, &heritage, failure) < 0)
		return failure->error;

	shelf_adopt(shelf, lease_uid(lease));
	lease->shelf = shelf;
	lease->saved = *course;
	lease->state_cell = heritage.state_cell;
	heritage.state_cell = CELL_NONE;

	if (!course->ended && (lease->ending.reason || heritage.obstacle))
		lease_end(lease, lease->ending.reason ?: heritage.obstacle, &heritage.cause);
	lease_announce(lease);
	*ret = TAKE_PTR(lease);
	return 0;
}
