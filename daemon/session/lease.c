/* SPDX-License-Identifier: MIT */
#include "audit.h"
#include "fileio.h"
#include "internal.h"

static void on_owner_changed(struct caller_watch *watch)
{
	struct lease *lease = container_of(watch, struct lease, owner_watch);

	/* A lease made while its owner is being identified hears of that too. */
	if (caller_state(watch->caller) != CALLER_GONE)
		return;
	caller_unwatch(watch);
	lease->listing = MAX(lease->listing, LISTING_UNTIL_READ);
	lease_end(lease, SINKD_REASON_OWNER_EXITED, NULL);
}

static void on_target_exit(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	lease_end(userdata, SINKD_REASON_TARGET_EXITED, NULL);
}

static void on_reader_finished(struct delivery *delivery)
{
	broker_unsettle(container_of(delivery, struct lease, delivery)->broker);
}

static const struct limits *owner_limits(const struct lease *lease)
{
	return broker_limits(lease->broker, lease_uid(lease), false);
}

/* Once nobody keeps a lease, another user's stuck reader must not hold its owner's memory for ever. */
static void on_retention_over(struct lease *lease)
{
	if (lease->listing > LISTING_KEPT)
		delivery_cut_others(&lease->delivery, lease_uid(lease));
	else if (lease->terms.detach)
		lease->listing = LISTING_UNTIL_READ;
	timer_set(lease->timer, MAX(owner_limits(lease)->retention_usec, USEC_PER_MINUTE));
}

static void on_timer(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct lease *lease = userdata;

	if (lease->phase == PHASE_BACKING_OFF)
		lease_open(lease);
	else if (lease->phase == PHASE_ENDED)
		on_retention_over(lease);
	broker_unsettle(lease->broker);
}

static int pin_target(struct lease *lease, const struct task *target)
{
	lease->target = *target;
	lease->target.pidfd = duplicate_fd(target->pidfd);
	lease->target.proc_fd = duplicate_fd(target->proc_fd);
	if (lease->target.pidfd < 0 || lease->target.proc_fd < 0)
		return MIN(lease->target.pidfd, lease->target.proc_fd);

	lease->target_event =
		event_watch(lease->broker->setup.loop, lease->target.pidfd, EV_READ, on_target_exit, lease);
	return lease->target_event ? 0 : -ENOMEM;
}

static int keep_filter_files(struct lease *lease, const struct request *request)
{
	for (size_t i = 0; i < request->n_filters; i++)
		if (request->filters[i].fd >= 0 &&
		    (lease->filter_fds[i] = duplicate_fd(request->filters[i].fd)) < 0)
			return lease->filter_fds[i];
	return 0;
}

DEFINE_CLEANUP(struct lease *, lease_free)

int lease_new(struct broker *broker, const struct application *application,
	      const struct delivery_setup *log_setup, struct lease **ret)
{
	const struct task *target = application->target;
	struct task_id lineage[LINEAGE_MAX];

	_cleanup_(lease_freep) struct lease *lease = malloc(sizeof(*lease));
	if (!lease)
		return -ENOMEM;
	*lease = (struct lease){
		.broker = broker,
		.owner = caller_ref(application->caller),
		.terms = *application->terms,
		.permit = *application->permit,
		.spec = *application->spec,
		.target = TASK_NONE,
		.timer = evtimer_new(broker->setup.loop, on_timer, lease),
		.give_up_usec = add_saturating(now_usec(CLOCK_MONOTONIC), application->terms->wait_usec),
		.started = application->terms->start,
		.status = {.started = application->terms->start, .since_usec = now_usec(CLOCK_REALTIME)},
		.announced_deadline = USEC_INFINITY,
	};
	TAILQ_INIT(&lease->guests);
	TAILQ_INIT(&lease->operations);
	FOREACH_ELEMENT(fd, lease->filter_fds)
		*fd = -1;
	if (!lease->timer)
		return -ENOMEM;

	int r = delivery_init(&lease->delivery, broker->setup.loop, log_setup, on_reader_finished);
	if (r < 0)
		return r;
	r = keep_filter_files(lease, application->request);
	if (r < 0)
		return r;
	r = target ? pin_target(lease, target) : 0;
	if (r < 0)
		return r;

	claim_init(&lease->claim, &lease->spec, broker->setup.topology, lineage,
		   target ? task_read_lineage(target, lineage, LINEAGE_MAX) : 0);
	if (!lease->terms.detach)
		caller_watch(lease->owner, &lease->owner_watch, on_owner_changed);
	*ret = TAKE_PTR(lease);
	return 0;
}

/* Gives up all but the log. */
static void release_claim(struct lease *lease)
{
	question_withdraw(&lease->question);
	lease->worker = worker_free(lease->worker);
	lease->ticket = ticket_free(lease->ticket);
	charge_refund(&lease->count_charge);
	charge_refund(&lease->ring_charge);
	event_freep(&lease->target_event);
	task_done(&lease->target);
	FOREACH_ELEMENT(fd, lease->filter_fds)
		closep(fd);
}

struct lease *lease_free(struct lease *lease)
{
	if (!lease)
		return NULL;
	release_claim(lease);
	lease_drop_guests(lease);
	delivery_done(&lease->delivery);
	charge_refund(&lease->log_charge);
	event_freep(&lease->timer);
	caller_unwatch(&lease->owner_watch);
	caller_unref(lease->owner);
	free(lease);
	return NULL;
}

void lease_end(struct lease *lease, enum sinkd_reason reason, const struct failure *cause)
{
	broker_unsettle(lease->broker);
	if (lease->phase >= PHASE_ENDING)
		return;

	lease->reason = reason;
	if (cause)
		lease->cause = *cause;
	ticket_close(lease->ticket);
	lease_close_grant(lease);
	lease->phase = PHASE_ENDING;
	if (!lease->worker)
		lease_conclude(lease);
}

/* The worker is gone, and with it the events: the sinks can go to the next in line. */
void lease_conclude(struct lease *lease)
{
	lease->phase = PHASE_ENDED;
	release_claim(lease);
	delivery_finish(&lease->delivery, NULL, lease->reason, lease->cause.message);
	charge_shrink(&lease->log_charge, MAX(log_memory(lease->delivery.log), LEASE_MEMORY_MIN));
	timer_set(lease->timer, owner_limits(lease)->retention_usec);
	audit_end(lease);
}

void lease_discard(struct lease *lease)
{
	lease->listing = MAX(lease->listing, LISTING_DISCARDED);
	lease_end(lease, SINKD_REASON_RELEASED, NULL);
}

int lease_renew(struct lease *lease, struct failure *failure)
{
	if (lease->phase >= PHASE_ENDING)
		return fail(failure, -EALREADY, "the lease has ended (%s); acquire a new one",
			    reason_name(lease->reason));

	ticket_renew(lease->ticket, now_usec(CLOCK_MONOTONIC));
	lease_announce(lease);
	broker_unsettle(lease->broker);
	return 0;
}

/* Between two public states, a lease goes on showing the first. */
static enum lease_state public_state(const struct lease *lease)
{
	switch (lease->phase) {
	case PHASE_GRANTED:
		if (worker_is_busy(lease->worker))
			return lease->status.state;
		return lease->started ? LEASE_RUNNING : LEASE_READY;
	case PHASE_YIELDING:
	case PHASE_ENDING:
		return lease->status.state;
	case PHASE_ENDED:
		return LEASE_ENDED;
	default:
		return LEASE_QUEUED;
	}
}

static uint64_t deadline_of(const struct lease *lease)
{
	if (lease->phase == PHASE_BACKING_OFF && lease->generation == 0)
		return MIN(lease->give_up_usec, ticket_deadline(lease->ticket));
	return lease->phase == PHASE_ENDED ? USEC_INFINITY : ticket_deadline(lease->ticket);
}

static uint64_t to_realtime(uint64_t monotonic_usec)
{
	return monotonic_usec == USEC_INFINITY
		       ? 0
		       : add_saturating(now_usec(CLOCK_REALTIME), usec_until(monotonic_usec));
}

void lease_announce(struct lease *lease)
{
	const struct lease_status before = lease->status;
	struct lease_status *status = &lease->status;

	status->state = public_state(lease);
	status->started = status->state == LEASE_QUEUED ? lease->started : status->state == LEASE_RUNNING;
	status->reason = status->state == LEASE_ENDED ? lease->reason : SINKD_REASON_NONE;
	status->position = lease->phase == PHASE_WAITING ? ticket_position(lease->ticket)
							 : lease->phase == PHASE_BACKING_OFF;
	if (status->state != LEASE_ENDED && (status->state == LEASE_QUEUED) != (before.state == LEASE_QUEUED))
		status->since_usec = now_usec(CLOCK_REALTIME);
	if (lease->phase != PHASE_ENDING && deadline_of(lease) != lease->announced_deadline) {
		lease->announced_deadline = deadline_of(lease);
		status->deadline_usec = to_realtime(lease->announced_deadline);
	}

	if (lease->broker->observer && lease->listing != LISTING_REMOVED)
		lease->broker->observer->changed(lease->broker->observer, lease, &before);
}

/* Takes the lease off the bus when that is due, and says whether it can be freed. */
bool lease_is_finished(struct lease *lease)
{
	struct broker_observer *observer = lease->broker->observer;
	bool unread = !TAILQ_EMPTY(&lease->delivery.readers);

	if (lease->phase != PHASE_ENDED || !TAILQ_EMPTY(&lease->operations))
		return false;
	if (lease->listing == LISTING_DISCARDED || (lease->listing == LISTING_UNTIL_READ && !unread)) {
		if (observer)
			observer->removing(observer, lease);
		lease->listing = LISTING_REMOVED;
	}
	return lease->listing == LISTING_REMOVED && !unread;
}

enum standing lease_standing(const struct lease *lease, const struct caller *caller)
{
	if (lease_has_guest(lease, caller))
		return STANDING_SHARER;
	if (caller_uid(caller) != lease_uid(lease))
		return STANDING_STRANGER;
	return lease->terms.detach || caller == lease->owner ? STANDING_OWNER : STANDING_SAME_UID;
}

uint64_t lease_id(const struct lease *lease)
{
	return lease->id;
}

uid_t lease_uid(const struct lease *lease)
{
	return caller_uid(lease->owner);
}

const struct lease_terms *lease_terms(const struct lease *lease)
{
	return &lease->terms;
}

const struct lease_status *lease_status(const struct lease *lease)
{
	return &lease->status;
}

const struct spec *lease_spec(const struct lease *lease)
{
	return &lease->spec;
}

const struct claim *lease_claim(const struct lease *lease)
{
	return &lease->claim;
}

const struct delivery *lease_delivery(const struct lease *lease)
{
	return &lease->delivery;
}

const struct failure *lease_cause(const struct lease *lease)
{
	return &lease->cause;
}

struct device_set lease_sinks(const struct lease *lease)
{
	struct device_set sinks = {0};

	CPUSET_FOREACH(cpu, &lease->spec.cpus)
		device_set_add(&sinks, lease->spec.routes[cpu].device);
	return sinks;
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
