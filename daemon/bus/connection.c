/* SPDX-License-Identifier: MIT */
#include "connection.h"

#include <poll.h>

#include "fileio.h"
#include "loop.h"

/* So that a flood of calls leaves time for the workers' reports and the readers. */
#define MESSAGES_PER_TURN 32

struct connection {
	sd_bus *bus;
	struct event *readable;
	struct event *writable;
	struct event *timer;
	int fd; /* our own copy: sd-bus closes its one on a disconnect, under libevent's feet */
	int error;
};

static void on_activity(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct connection *connection = userdata;
	int r = 1;

	for (int i = 0; r > 0 && i < MESSAGES_PER_TURN; i++)
		r = sd_bus_process(connection->bus, NULL);
	/* Other errors are about one message, such as a reply that could not be queued. */
	if (r < 0 && sd_bus_is_open(connection->bus) <= 0)
		connection->error = r;
}

static void set_watching(struct event *event, bool watching)
{
	(void)(watching ? event_add(event, NULL) : event_del(event));
}

int connection_prepare(struct connection *connection)
{
	uint64_t timeout = USEC_INFINITY;

	int events = connection->error < 0 ? connection->error : sd_bus_get_events(connection->bus);
	int r = events < 0 ? events : sd_bus_get_timeout(connection->bus, &timeout);

	set_watching(connection->readable, r >= 0 && (events & POLLIN));
	set_watching(connection->writable, r >= 0 && (events & POLLOUT));
	timer_set(connection->timer, r >= 0 ? usec_until(timeout) : USEC_INFINITY);
	return MIN(r, 0);
}

DEFINE_CLEANUP(struct connection *, connection_free)

int connection_new(struct event_base *loop, struct connection **ret)
{
	_cleanup_(connection_freep) struct connection *connection = calloc(1, sizeof(*connection));
	if (!connection)
		return -ENOMEM;

	connection->fd = -1;
	int r = sd_bus_open_system(&connection->bus);
	if (r < 0)
		return r;
	connection->fd = duplicate_fd(sd_bus_get_fd(connection->bus));
	if (connection->fd < 0)
		return connection->fd;

	connection->readable = event_new(loop, connection->fd, EV_READ | EV_PERSIST, on_activity, connection);
	connection->writable =
		event_new(loop, connection->fd, EV_WRITE | EV_PERSIST, on_activity, connection);
	connection->timer = evtimer_new(loop, on_activity, connection);
	if (!connection->readable || !connection->writable || !connection->timer)
		return -ENOMEM;
	*ret = TAKE_PTR(connection);
	return 0;
}

struct connection *connection_free(struct connection *connection)
{
	if (!connection)
		return NULL;
	event_freep(&connection->readable);
	event_freep(&connection->writable);
	event_freep(&connection->timer);
	closep(&connection->fd);
	sd_bus_flush_close_unref(connection->bus);
	free(connection);
	return NULL;
}

sd_bus *connection_bus(const struct connection *connection)
{
	return connection->bus;
}
