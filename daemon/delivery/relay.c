/* SPDX-License-Identifier: MIT */
#include "relay.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "cleanup.h"

#define BUFFER_SIZE ((int)MIB)
#define STACK_SIZE (256 * KIB)
#define LOOK_AGAIN_MAX_MSEC 1000

struct relay {
	int socket;
	int pipe;
	uint64_t relayed;
	int look_again_msec; /* -1 once the client has read something */
};

static void relay_free(struct relay *relay)
{
	closep(&relay->pipe);
	closep(&relay->socket);
	free(relay);
}

static void tell(const struct relay *relay, enum relay_news news)
{
	uint8_t byte = (uint8_t)news;

	(void)send(relay->socket, &byte, 1, MSG_NOSIGNAL);
}

/* A pipe has no event for "was read from", so we poll for that, ever more rarely. */
static bool was_received(struct relay *relay)
{
	int unread;

	if (relay->look_again_msec >= 0 && ioctl(relay->pipe, FIONREAD, &unread) == 0 &&
	    (uint64_t)unread < relay->relayed) {
		relay->look_again_msec = -1;
		tell(relay, RELAY_RECEIVED);
	}
	return relay->look_again_msec < 0;
}

/* 1 when ready, 0 when it is time to look again, and -EPIPE if either side has hung up. */
static int wait_for(struct relay *relay, short socket_events, short pipe_events)
{
	struct pollfd fds[] = {{.fd = relay->socket, .events = socket_events},
			       {.fd = relay->pipe, .events = pipe_events}};

	int n = poll(fds, ELEMENTSOF(fds), relay->look_again_msec);
	if (n == 0)
		relay->look_again_msec = MIN(relay->look_again_msec * 3 / 2 + 1, LOOK_AGAIN_MAX_MSEC);
	return (fds[0].revents | fds[1].revents) & (POLLHUP | POLLERR) ? -EPIPE : n > 0;
}

static int forward(struct relay *relay)
{
	for (;;) {
		ssize_t n = splice(relay->socket, NULL, relay->pipe, NULL, (size_t)BUFFER_SIZE,
				   SPLICE_F_NONBLOCK);

		if (n == 0)
			return 0;
		if (n > 0) {
			relay->relayed += (size_t)n;
			continue;
		}
		if (errno != EAGAIN && errno != EINTR)
			return negative_errno();

		(void)was_received(relay);
		/* splice does not say which side was not ready, so wait for each in turn. */
		int r = wait_for(relay, POLLIN, 0);
		if (r > 0)
			r = wait_for(relay, 0, POLLOUT);
		if (r < 0)
			return r;
	}
}

static void *run(void *argument)
{
	struct relay *relay = argument;

	/* As a batch thread it does not preempt the loop each time that a few pages arrive. */
	(void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
	if (forward(relay) == 0) {
		tell(relay, RELAY_EMPTY);
		while (!was_received(relay) && wait_for(relay, 0, 0) >= 0)
			;
	}
	relay_free(relay);
	return NULL;
}

static int start_thread(struct relay *relay)
{
	pthread_attr_t attributes;
	pthread_t thread;

	int r = -pthread_attr_init(&attributes);
	if (r < 0)
		return r;
	(void)pthread_attr_setstacksize(&attributes, STACK_SIZE);
	(void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	r = -pthread_create(&thread, &attributes, run, relay);
	(void)pthread_attr_destroy(&attributes);
	return r;
}

DEFINE_CLEANUP(struct relay *, relay_free)

int relay_start(int *ret_socket, int *ret_pipe)
{
	int fds[2], size = BUFFER_SIZE;

	_cleanup_(relay_freep) struct relay *relay = malloc(sizeof(*relay));
	if (!relay)
		return -ENOMEM;
	*relay = (struct relay){.socket = -1, .pipe = -1};

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) < 0)
		return negative_errno();
	_cleanup_close_ int our_socket = fds[0];
	relay->socket = fds[1];
	if (pipe2(fds, O_CLOEXEC) < 0)
		return negative_errno();
	_cleanup_close_ int read_end = fds[0];
	relay->pipe = fds[1];

	(void)setsockopt(our_socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	(void)fcntl(relay->pipe, F_SETPIPE_SZ, size);
	int r = start_thread(relay);
	if (r < 0)
		return r;

	TAKE_PTR(relay);
	*ret_socket = take_fd(&our_socket);
	*ret_pipe = take_fd(&read_end);
	return 0;
}
