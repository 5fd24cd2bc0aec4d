/* SPDX-License-Identifier: MIT */
#include "connection.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "clock.h"

/* Longer than the daemon ever takes to answer, so it ends only a call to a daemon that hangs. */
#define CALL_TIMEOUT_USEC (2 * USEC_PER_MINUTE)

struct notice {
	TAILQ_ENTRY(notice) link;
	struct watcher *watcher;
	enum sinkd_change_type type;
	struct object *object;
};

static void tell_watchers(struct connection *connection, const char *old_owner, const char *new_owner)
{
	struct watcher *watcher;

	LIST_FOREACH(watcher, &connection->watchers, link)
		watcher->owner_changed(watcher, old_owner, new_owner);
}

static int on_owner_changed(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
	const char *name;
	const char *old_owner;
	const char *new_owner;

	if (bus_sent_by(message, BUS_DRIVER) &&
	    sd_bus_message_read(message, "sss", &name, &old_owner, &new_owner) > 0)
		tell_watchers(userdata, old_owner, new_owner);
	return 0;
}

static int open_bus(struct connection *connection, struct sinkd_error *error)
{
	int r = sd_bus_open_system_with_description(&connection->bus, "libsinkd");
	if (r < 0)
		return report(error, SINKD_ERROR_NO_DAEMON, r,
			      "cannot reach sinkd, for want of the system bus: %m");

	r = sd_bus_add_match_async(connection->bus, &connection->owner_match,
				   "type='signal',sender='" BUS_DRIVER "',interface='" BUS_DRIVER "',"
				   "member='NameOwnerChanged',arg0='" BUS_NAME "'",
				   on_owner_changed, NULL, connection);
	return r < 0 ? bus_report_errno(error, r) : 0;
}

static int open_fds(struct connection *connection)
{
	connection->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (connection->epoll_fd < 0)
		return negative_errno();

	connection->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (connection->timer_fd < 0 ||
	    epoll_ctl(connection->epoll_fd, EPOLL_CTL_ADD, connection->timer_fd,
		      &(struct epoll_event){.events = EPOLLIN}) < 0 ||
	    epoll_ctl(connection->epoll_fd, EPOLL_CTL_ADD, sd_bus_get_fd(connection->bus),
		      &(struct epoll_event){0}) < 0)
		return negative_errno();
	return 0;
}

int connection_open(struct connection *connection, struct sinkd_error *error)
{
	*connection = (struct connection){.epoll_fd = -1, .timer_fd = -1, .armed_usec = USEC_INFINITY};
	TAILQ_INIT(&connection->notices);

	int r = open_bus(connection, error);
	if (r < 0)
		return r;
	r = open_fds(connection);
	return r < 0 ? report(error, SINKD_ERROR_FAILED, r, "cannot make the client's fd: %m") : 0;
}

void connection_close(struct connection *connection)
{
	/* In this order no RemoveMatch is sent, since the bus drops a closed connection's matches anyway. */
	sd_bus_close_unref(connection->bus);
	sd_bus_slot_unref(connection->owner_match);
	closep(&connection->epoll_fd);
	closep(&connection->timer_fd);
}

static void arm_timer(struct connection *connection, uint64_t usec)
{
	struct itimerspec timer = {0};

	if (usec == connection->armed_usec)
		return;
	if (usec != USEC_INFINITY) {
		timer.it_value.tv_sec = (time_t)(usec / USEC_PER_SEC);
		timer.it_value.tv_nsec = (long)(usec % USEC_PER_SEC * NSEC_PER_USEC) + 1; /* 0 would disarm */
	}
	(void)timerfd_settime(connection->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
	connection->armed_usec = usec;
}

void connection_wake(struct connection *connection)
{
	arm_timer(connection, 0);
}

void connection_arm(struct connection *connection, bool work_is_due)
{
	uint64_t due = USEC_INFINITY;
	int events = sd_bus_get_events(connection->bus);

	if (events == -ECHILD) /* this is a forked child, which must leave its parent's fds alone */
		return;
	if (!connection->lost && (events < 0 || sd_bus_get_timeout(connection->bus, &due) < 0))
		due = 0;
	if (!TAILQ_EMPTY(&connection->notices) || work_is_due)
		due = 0;
	arm_timer(connection, due);

	if (events >= 0 && (uint32_t)events != connection->armed_events) {
		struct epoll_event event = {.events = (uint32_t)events};

		(void)epoll_ctl(connection->epoll_fd, EPOLL_CTL_MOD, sd_bus_get_fd(connection->bus), &event);
		connection->armed_events = event.events;
	}
}

void connection_abort(struct connection *connection)
{
	/* A forked child may share the socket, which would then stay in the set after it is closed. */
	(void)epoll_ctl(connection->epoll_fd, EPOLL_CTL_DEL, sd_bus_get_fd(connection->bus), NULL);
	sd_bus_close(connection->bus);
}

bool connection_process(struct connection *connection)
{
	int r = 1;

	if (connection->lost)
		return false;
	for (unsigned i = 0; i < MESSAGES_PER_BATCH && r > 0 && sd_bus_is_open(connection->bus) > 0; i++)
		r = sd_bus_process(connection->bus, NULL);
	if (r == -ECHILD)
		return false;

	if (r < 0 || sd_bus_is_open(connection->bus) == 0) {
		connection_abort(connection);
		connection->lost = true;
		tell_watchers(connection, NULL, "");
	}
	return true;
}

int connection_sleep(struct connection *connection, uint64_t deadline_usec)
{
	struct pollfd bus = {.fd = sd_bus_get_fd(connection->bus),
			     .events = (short)sd_bus_get_events(connection->bus)};
	uint64_t due;

	if (bus.fd == -ECHILD)
		return -ECHILD;
	if (bus.fd < 0 || sd_bus_get_timeout(connection->bus, &due) < 0)
		return 0; /* it has closed, which processing will notice */

	/* Not sd_bus_wait, which hides signals in some versions. */
	uint64_t now = now_usec(CLOCK_MONOTONIC);
	due = MIN(due, deadline_usec);
	uint64_t left = due > now ? due - now : 0;
	struct timespec timeout = {(time_t)(left / USEC_PER_SEC),
				   (long)(left % USEC_PER_SEC * NSEC_PER_USEC)};
	return ppoll(&bus, 1, due == USEC_INFINITY ? NULL : &timeout, NULL) < 0 ? negative_errno() : 0;
}

void connection_notify(struct connection *connection, struct watcher *watcher, enum sinkd_change_type type,
		       struct object *object)
{
	if (!watcher->callback)
		return;

	struct notice *notice = malloc(sizeof(*notice));
	if (!notice) {
		connection_abort(connection);
		return;
	}
	*notice = (struct notice){.watcher = watcher, .type = type, .object = object_ref(object)};
	TAILQ_INSERT_TAIL(&connection->notices, notice, link);
}

static void notice_free(struct notice *notice)
{
	object_unref(notice->object);
	free(notice);
}

void connection_drop_notices(struct connection *connection, const struct watcher *watcher)
{
	struct notice *next;

	for (struct notice *notice = TAILQ_FIRST(&connection->notices); notice; notice = next) {
		next = TAILQ_NEXT(notice, link);
		if (notice->watcher == watcher) {
			TAILQ_REMOVE(&connection->notices, notice, link);
			notice_free(notice);
		}
	}
}

bool connection_deliver_notice(struct connection *connection)
{
	struct notice *notice = TAILQ_FIRST(&connection->notices);
	if (!notice)
		return false;

	struct sinkd_change change = {.type = notice->type};
	if (notice->object && notice->object->kind == OBJECT_SINK)
		change.sink = &notice->object->sink;
	else if (notice->object)
		change.lease = &notice->object->lease;

	TAILQ_REMOVE(&connection->notices, notice, link);
	notice->watcher->callback(&change, notice->watcher->userdata);
	notice_free(notice);
	return true;
}

int connection_new_message(struct connection *connection, const char *destination, const char *path,
			   const char *interface, const char *member, sd_bus_message **ret)
{
	int r = sd_bus_message_new_method_call(connection->bus, ret, destination, path, interface, member);

	return r < 0 ? r : sd_bus_message_set_allow_interactive_authorization(*ret, connection->interactive);
}

uint64_t connection_timeout_usec(sd_bus_message *message)
{
	return sd_bus_message_get_allow_interactive_authorization(message) > 0 ? USEC_INFINITY
									       : CALL_TIMEOUT_USEC;
}
