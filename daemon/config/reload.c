/* SPDX-License-Identifier: MIT */
#include "reload.h"

#include <pthread.h>
#include <sys/socket.h>

#include "fileio.h"
#include "loop.h"

enum activity {
	RELOAD_IDLE,
	RELOAD_READING,
	RELOAD_READING_OUTDATED, /* the file may have changed since the thread opened it */
};

struct reloader {
	struct config_source source;
	struct reload_listener *listener;
	int sockets[2]; /* the loop's end, and the one that each thread gets a copy of */
	struct event *readable;
	enum activity activity;
};

/* The thread owns this, and shares nothing else with the loop, so it may outlive the reloader. */
struct errand {
	struct config_source source;
	int socket;
};

struct result {
	struct policy policy;
	struct failure failure;
};

static void *read_settings(void *argument)
{
	_cleanup_free_ struct errand *errand = argument;
	struct result result = {0};

	(void)config_load(errand->source, &result.policy, &result.failure);
	if (send(errand->socket, &result, sizeof(result), MSG_NOSIGNAL) < 0)
		policy_done(&result.policy);
	closep(&errand->socket);
	return NULL;
}

static int start_thread(const struct reloader *reloader)
{
	_cleanup_close_ int socket = duplicate_fd(reloader->sockets[1]);
	_cleanup_free_ struct errand *errand = malloc(sizeof(*errand));
	pthread_t thread;

	if (socket < 0 || !errand)
		return socket < 0 ? socket : -ENOMEM;
	*errand = (struct errand){reloader->source, socket};
	int r = -pthread_create(&thread, NULL, read_settings, errand);
	if (r < 0)
		return r;
	TAKE_PTR(errand);
	(void)take_fd(&socket);
	return -pthread_detach(thread);
}

void reloader_request(struct reloader *reloader)
{
	struct failure failure;

	if (reloader->activity != RELOAD_IDLE) {
		reloader->activity = RELOAD_READING_OUTDATED;
		return;
	}
	int r = start_thread(reloader);
	if (r < 0) {
		failure_set(&failure, r, "cannot start a thread to read them: %m");
		reloader->listener->reloaded(reloader->listener, NULL, &failure);
		return;
	}
	reloader->activity = RELOAD_READING;
}

static void on_result(evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct reloader *reloader = userdata;
	bool again = reloader->activity == RELOAD_READING_OUTDATED;
	struct result result;

	if (recv(fd, &result, sizeof(result), MSG_DONTWAIT) != sizeof(result))
		return;
	reloader->activity = RELOAD_IDLE;
	reloader->listener->reloaded(reloader->listener, result.failure.error < 0 ? NULL : &result.policy,
				     &result.failure);
	if (again)
		reloader_request(reloader);
}

DEFINE_CLEANUP(struct reloader *, reloader_free)

int reloader_new(struct event_base *loop, struct config_source source, struct reload_listener *listener,
		 struct reloader **ret)
{
	_cleanup_(reloader_freep) struct reloader *reloader = malloc(sizeof(*reloader));
	if (!reloader)
		return -ENOMEM;
	*reloader = (struct reloader){.source = source, .listener = listener, .sockets = {-1, -1}};

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, reloader->sockets) < 0)
		return negative_errno();
	reloader->readable =
		event_watch(loop, reloader->sockets[0], EV_READ | EV_PERSIST, on_result, reloader);
	if (!reloader->readable)
		return -ENOMEM;
	*ret = TAKE_PTR(reloader);
	return 0;
}

struct reloader *reloader_free(struct reloader *reloader)
{
	if (!reloader)
		return NULL;
	event_freep(&reloader->readable);
	FOREACH_ELEMENT(fd, reloader->sockets)
		closep(fd);
	free(reloader);
	return NULL;
}
