/* SPDX-License-Identifier: MIT */
/* Keeps a detached lease's shelf in the fd store up to date, so that a crash at any moment loses no lease. */
#include <inttypes.h>

#include "lease-private.h"
#include "parcel.h"

static void describe_request(const struct lease *lease, struct saved_request *ret)
{
	const struct session *session = lease->session;
	const struct policy *policy = lease->host->policy;

	*ret = (struct saved_request){
		.id = lease->id,
		.exempt = session->exempt,
		.terms = session->terms,
		.duration_usec = lease->duration_usec,
		.spec = session->spec,
		.program = session->program,
		.n_lineage = lease->claim.n_lineage,
	};
	caller_identify(session->owner, policy->group, &ret->owner);
	ret->terms.log_size = session->delivery.setup.capacity;
	memcpy(ret->lineage, lease->claim.lineage, sizeof(ret->lineage));
	memcpy(ret->cgroup, lease->claim.cgroup, sizeof(ret->cgroup));
}

static void describe_snapshots(const struct snapshots *snapshots, struct saved_course *course)
{
	const struct snapshot *snapshot;

	course->last_snapshot = snapshots->last_number;
	course->missed_snapshots = snapshots->missed;
	TAILQ_FOREACH(snapshot, &snapshots->all, link)
		if (!snapshot->discarded)
			course->snapshots[course->n_snapshots++] =
				(struct saved_snapshot){snapshot->trigger, snapshot->cause};
}

static struct saved_course describe_course(const struct lease *lease)
{
	struct saved_course course = {
		.progress = lease->progress,
		.started = lease->started,
		.holding = lease->grant != NULL,
		.capturing = lease->grant && grant_is_capturing(lease->grant),
		.ended = lease->phase == PHASE_ENDED,
		.phase_began = lease->phase_began,
		.waited_usec = lease->waited_usec,
		.since_usec = lease_status(lease)->since_usec,
		.deadline_usec = lease_status(lease)->deadline_usec,
		.first_grant_ticks = lease->session->first_grant_ticks,
		.permit = lease->session->permit,
		.usage = lease->usage,
		.ending = lease->ending,
	};

	describe_snapshots(&lease->session->delivery.snapshots, &course);
	if (!lease->ticket)
		return course;

	course.place = ticket_place(lease->ticket);
	/* A lease that gave up its sinks only for the restart keeps the place that it had before. */
	if (lease->suspended) {
		course.place.serial = lease->saved.place.serial;
		course.place.goes_first = lease->saved.place.goes_first;
		course.place.has_waited = lease->saved.place.has_waited;
	}
	return course;
}

static int write_state(struct lease *lease, const struct saved_course *course)
{
	_cleanup_buffer_ struct buffer text = {0};
	struct saved_lease saved;

	describe_request(lease, &saved.request);
	saved.course = *course;
	saved_lease_write(&saved, &text);
	return cell_write(&lease->state_cell, &text);
}

static int shelve_target(struct lease *lease)
{
	const struct session *session = lease->session;
	struct parcel parcel = parcel_empty();

	parcel.fds[SLOT_PIDFD] = session->target.pidfd;
	memcpy(parcel.fds + SLOT_FILTERS, session->filter_fds, sizeof(session->filter_fds));

	_cleanup_close_ int fd = parcel_wrap(&parcel);
	return fd < 0 ? fd : shelf_put(lease->shelf, PART_TARGET, fd);
}

static int shelve(struct lease *lease, const struct saved_course *course)
{
	struct log *log = lease->session->delivery.log;

	lease->shelf = shelf_new(lease->host->fd_store, lease->id, lease_uid(lease));
	if (!lease->shelf)
		return -ENOMEM;

	int r = cell_create(&lease->state_cell, "sinkd-state")
			?: write_state(lease, course)
			?: log_start_checkpoints(log)
			?: shelf_put(lease->shelf, PART_STATE, lease->state_cell.fd)
			?: shelf_put(lease->shelf, PART_LOG, log_fd(log))
			?: shelf_put(lease->shelf, PART_TAIL, log_checkpoint_fd(log));
	return r < 0 || lease->session->spec.scope == SCOPE_CPUS ? r : shelve_target(lease);
}

static void warn(const struct lease *lease, const char *what, int error)
{
	audit_note(LOG_WARNING, "%s %" PRIu64 " will not survive a restart: %s", what, lease->id,
		   error == -ENOSPC
			   ? "its user's share of the fd store is full; discard ended leases or snapshots"
			   : strerror(-error));
}

/* A snapshot that finds no room costs only itself. */
static void update_snapshots(struct lease *lease)
{
	const struct snapshots *snapshots = &lease->session->delivery.snapshots;
	const struct snapshot *snapshot;

	for (size_t i = 0; i < lease->saved.n_snapshots; i++)
		if (!snapshots_find(snapshots, lease->saved.snapshots[i].cause.number))
			shelf_remove(lease->shelf, PART_SNAPSHOT(lease->saved.snapshots[i].cause.number));
	TAILQ_FOREACH(snapshot, &snapshots->all, link) {
		if (snapshot->cause.number <= lease->saved.last_snapshot)
			continue;
		int r = shelf_put(lease->shelf, PART_SNAPSHOT(snapshot->cause.number), log_fd(snapshot->log));
		if (r < 0)
			warn(lease, "The newest snapshot of lease", r);
	}
}

void lease_save(struct lease *lease)
{
	if (!lease->host->fd_store || !lease_terms(lease)->detach || lease->unsaved)
		return;
	if (lease->listing.stay != STAY_KEPT) {
		lease_stop_saving(lease);
		return;
	}

	struct saved_course course = describe_course(lease);
	if (lease->shelf && saved_course_equal(&course, &lease->saved))
		return;

	int r = lease->shelf ? write_state(lease, &course) : shelve(lease, &course);
	if (r < 0) {
		warn(lease, "Lease", r);
		lease_stop_saving(lease);
		return;
	}
	update_snapshots(lease);
	lease->saved = course;
	if (course.ended)
		shelf_remove(lease->shelf, PART_TARGET);
}

void lease_stop_saving(struct lease *lease)
{
	lease->unsaved = true;
	lease->shelf = shelf_clear(lease->shelf);
	cell_done(&lease->state_cell);
}

bool lease_suspend(struct lease *lease)
{
	lease_save(lease);
	if (!lease->shelf)
		return false;
	lease->suspended = true;
	lease->interrupted_nsec = lease->interrupted_nsec ?: now_nsec(CLOCK_MONOTONIC);
	if (phase_after(lease->phase, INPUT_YIELD) != PHASE_NONE)
		lease_transition(lease, INPUT_YIELD);
	return true;
}
