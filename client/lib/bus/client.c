/* SPDX-License-Identifier: MIT */
#include "client.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "call.h"
#include "clock.h"
#include "monitor.h"

/* Bounds one dispatch, so that a stream of signals cannot starve the caller's loop. */
#define MESSAGES_PER_BATCH 256

/* Far above any wait of the daemon's own: it only ends a call to one that hangs. */
#define CALL_TIMEOUT_USEC (2 * USEC_PER_MINUTE)

struct notice {
	TAILQ_ENTRY(notice) link;
	struct watcher *watcher;
	enum sinkd_change_type type;
	struct object *object;
};

static void tell_watchers(struct sinkd_client *client, const char *old_owner, const char *new_owner)
{
	struct watcher *watcher;

	LIST_FOREACH(watcher, &client->watchers, link)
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

static int open_bus(struct sinkd_client *client, struct sinkd_error *error)
{
	int r = sd_bus_open_system_with_description(&client->bus, "libsinkd");
	if (r < 0)
		return report(error, SINKD_ERROR_NO_DAEMON, r,
			      "cannot reach sinkd, for want of the system bus: %m");

	r = sd_bus_add_match_async(client->bus, &client->owner_match,
				   "type='signal',sender='" BUS_DRIVER "',interface='" BUS_DRIVER "',"
				   "member='NameOwnerChanged',arg0='" BUS_NAME "'",
				   on_owner_changed, NULL, client);
	return r < 0 ? bus_report_errno(error, r) : 0;
}

static int open_fds(struct sinkd_client *client)
{
	client->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (client->epoll_fd < 0)
		return negative_errno();

	client->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (client->timer_fd < 0 ||
	    epoll_ctl(client->epoll_fd, EPOLL_CTL_ADD, client->timer_fd,
		      &(struct epoll_event){.events = EPOLLIN}) < 0 ||
	    epoll_ctl(client->epoll_fd, EPOLL_CTL_ADD, sd_bus_get_fd(client->bus), &(struct epoll_event){0}) <
		    0)
		return negative_errno();
	return 0;
}

DEFINE_CLEANUP(struct sinkd_client *, client_unref)

int sinkd_client_new(struct sinkd_client **ret, struct sinkd_error *error)
{
	_cleanup_(client_unrefp) struct sinkd_client *client = malloc(sizeof(*client));
	if (!client)
		return report_oom(error);

	*client =
		(struct sinkd_client){.refs = 1, .epoll_fd = -1, .timer_fd = -1, .armed_usec = USEC_INFINITY};
	TAILQ_INIT(&client->calls);
	TAILQ_INIT(&client->notices);

	int r = open_bus(client, error);
	if (r < 0)
		return r;
	r = open_fds(client);
	if (r < 0)
		return report(error, SINKD_ERROR_FAILED, r, "cannot make the client's fd: %m");

	client_rearm(client);
	*ret = TAKE_PTR(client);
	return 0;
}

struct sinkd_client *client_ref(struct sinkd_client *client)
{
	client->refs++;
	return client;
}

void client_unref(struct sinkd_client *client)
{
	if (--client->refs > 0)
		return;

	calls_free_abandoned(client);
	sd_bus_slot_unref(client->owner_match);
	sd_bus_close_unref(client->bus);
	closep(&client->epoll_fd);
	closep(&client->timer_fd);
	free(client);
}

void sinkd_client_free(struct sinkd_client *client)
{
	if (!client)
		return;
	monitor_stop(client);
	client_unref(client);
}

void sinkd_client_set_interactive(struct sinkd_client *client, bool interactive)
{
	client->interactive = interactive;
}

int sinkd_client_get_fd(const struct sinkd_client *client)
{
	return client->epoll_fd;
}

static void arm_timer(struct sinkd_client *client, uint64_t usec)
{
	struct itimerspec timer = {0};

	if (usec == client->armed_usec)
		return;
	if (usec != USEC_INFINITY) {
		timer.it_value.tv_sec = (time_t)(usec / USEC_PER_SEC);
		timer.it_value.tv_nsec = (long)(usec % USEC_PER_SEC * NSEC_PER_USEC) + 1; /* 0 would disarm */
	}
	(void)timerfd_settime(client->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
	client->armed_usec = usec;
}

void client_wake(struct sinkd_client *client)
{
	arm_timer(client, 0);
}

void client_rearm(struct sinkd_client *client)
{
	uint64_t due = USEC_INFINITY;
	int events = sd_bus_get_events(client->bus);

	if (events == -ECHILD) /* the fds are shared with the parent, whose they are */
		return;
	if (!client->lost && (events < 0 || sd_bus_get_timeout(client->bus, &due) < 0))
		due = 0;
	if (!TAILQ_EMPTY(&client->notices) || calls_next_due(client))
		due = 0;
	arm_timer(client, due);

	if (events >= 0 && (uint32_t)events != client->armed_events) {
		struct epoll_event event = {.events = (uint32_t)events};

		(void)epoll_ctl(client->epoll_fd, EPOLL_CTL_MOD, sd_bus_get_fd(client->bus), &event);
		client->armed_events = event.events;
	}
}

void client_abort(struct sinkd_client *client)
{
	/* A forked child may share the socket, which would then stay in the set after it is closed. */
	(void)epoll_ctl(client->epoll_fd, EPOLL_CTL_DEL, sd_bus_get_fd(client->bus), NULL);
	sd_bus_close(client->bus);
}

void client_process(struct sinkd_client *client)
{
	int r = 1;

	if (client->lost)
		return;
	for (unsigned i = 0; i < MESSAGES_PER_BATCH && r > 0 && sd_bus_is_open(client->bus) > 0; i++)
		r = sd_bus_process(client->bus, NULL);
	if (r == -ECHILD)
		return;

	if (r < 0 || sd_bus_is_open(client->bus) == 0) {
		client_abort(client);
		client->lost = true;
		tell_watchers(client, NULL, "");
	}
	calls_advance(client);
}

int client_sleep(struct sinkd_client *client, uint64_t deadline_usec)
{
	struct pollfd bus = {.fd = sd_bus_get_fd(client->bus),
			     .events = (short)sd_bus_get_events(client->bus)};
	uint64_t due;

	if (bus.fd == -ECHILD)
		return -ECHILD;
	if (bus.fd < 0 || sd_bus_get_timeout(client->bus, &due) < 0)
		return 0; /* it has closed, which processing will notice */

	/* Not sd_bus_wait, which hides signals in some versions. */
	uint64_t now = now_usec(CLOCK_MONOTONIC);
	due = MIN(due, deadline_usec);
	uint64_t left = due > now ? due - now : 0;
	struct timespec timeout = {(time_t)(left / USEC_PER_SEC),
				   (long)(left % USEC_PER_SEC * NSEC_PER_USEC)};
	return ppoll(&bus, 1, due == USEC_INFINITY ? NULL : &timeout, NULL) < 0 ? negative_errno() : 0;
}

void client_notify(struct sinkd_client *client, struct watcher *watcher, enum sinkd_change_type type,
		   struct object *object)
{
	if (!watcher->callback)
		return;

	struct notice *notice = malloc(sizeof(*notice));
	if (!notice) {
		client_abort(client);
		return;
	}
	*notice = (struct notice){.watcher = watcher, .type = type, .object = object_ref(object)};
	TAILQ_INSERT_TAIL(&client->notices, notice, link);
}

static void notice_free(struct notice *notice)
{
	object_unref(notice->object);
	free(notice);
}

void client_drop_notices(struct sinkd_client *client, const struct watcher *watcher)
{
	struct notice *next;

	for (struct notice *notice = TAILQ_FIRST(&client->notices); notice; notice = next) {
		next = TAILQ_NEXT(notice, link);
		if (notice->watcher == watcher) {
			TAILQ_REMOVE(&client->notices, notice, link);
			notice_free(notice);
		}
	}
}

static bool deliver_notice(struct sinkd_client *client)
{
	struct notice *notice = TAILQ_FIRST(&client->notices);
	if (!notice)
		return false;

	struct sinkd_change change = {.type = notice->type};
	if (notice->object && notice->object->kind == OBJECT_SINK)
		change.sink = &notice->object->sink;
	else if (notice->object)
		change.lease = &notice->object->lease;

	TAILQ_REMOVE(&client->notices, notice, link);
	notice->watcher->callback(&change, notice->watcher->userdata);
	notice_free(notice);
	return true;
}

int sinkd_client_dispatch(struct sinkd_client *client, struct sinkd_error *error)
{
	_cleanup_(client_unrefp) struct sinkd_client *held = client_ref(client);

	client_process(held);
	for (unsigned i = 0; i < MESSAGES_PER_BATCH || held->lost; i++)
		if (!deliver_notice(held) && !calls_deliver(held))
			break;
	client_rearm(held);
	return held->lost ? bus_report_death(error) : 0;
}

int client_new_message(struct sinkd_client *client, const char *destination, const char *path,
		       const char *interface, const char *member, sd_bus_message **ret)
{
	int r = sd_bus_message_new_method_call(client->bus, ret, destination, path, interface, member);

	return r < 0 ? r : sd_bus_message_set_allow_interactive_authorization(*ret, client->interactive);
}

uint64_t client_timeout_usec(sd_bus_message *message)
{
	return sd_bus_message_get_allow_interactive_authorization(message) > 0 ? USEC_INFINITY
									       : CALL_TIMEOUT_USEC;
}
