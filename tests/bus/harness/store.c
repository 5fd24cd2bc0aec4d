/* SPDX-License-Identifier: MIT */
/* Plays systemd's fd store, on a notification socket of its own. */
#include "harness.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "text.h"

#define STORED_MAX 4096
#define FIRST_FD 3

struct stored {
	char name[32];
	int fd;
};

static struct {
	bool running;
	int socket;
	pthread_t listener;
	struct stored fds[STORED_MAX];
	size_t n_fds;
} store;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char listen_pid[32] = "LISTEN_PID=";

static void remove_named(const char *name)
{
	for (size_t i = store.n_fds; i-- > 0;)
		if (streq(store.fds[i].name, name)) {
			closep(&store.fds[i].fd);
			store.fds[i] = store.fds[--store.n_fds];
		}
}

static void add_named(const char *name, int fd)
{
	if (store.n_fds == STORED_MAX || strlen(name) >= sizeof(store.fds[0].name))
		abort();
	(void)snprintf(store.fds[store.n_fds].name, sizeof(store.fds[0].name), "%s", name);
	store.fds[store.n_fds++].fd = fd;
}

static bool receive_one(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = {.bytes = {0}};
	char text[256] = "";
	struct msghdr message = {.msg_iov = &(struct iovec){text, sizeof(text) - 1},
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control)};
	int fd = -1;

	if (recvmsg(store.socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0)
		return false;
	if (message.msg_controllen > 0)
		memcpy(&fd, control.bytes + CMSG_LEN(0), sizeof(fd));

	const char *name = strstr(text, "FDNAME=");
	if (name && strstr(text, "FDSTOREREMOVE=1\n"))
		remove_named(name + strlen("FDNAME="));
	else if (name && strstr(text, "FDSTORE=1\n") && strstr(text, "FDPOLL=0\n"))
		add_named(name + strlen("FDNAME="), take_fd(&fd));
	closep(&fd);
	return true;
}

/* Locks the store, once it has taken all that the broker has sent so far. */
static void enter(void)
{
	(void)pthread_mutex_lock(&lock);
	while (receive_one())
		;
}

static void leave(void)
{
	(void)pthread_mutex_unlock(&lock);
}

/* The socket's queue is short, and the broker would wait for room in it. */
static void *listen_for_notifications(void *unused _unused_)
{
	struct pollfd pollfd = {.fd = store.socket, .events = POLLIN | POLLRDHUP};

	while (poll(&pollfd, 1, -1) < 0 || !(pollfd.revents & POLLRDHUP)) {
		enter();
		leave();
	}
	return NULL;
}

void store_start(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/notify", world.dir.path);
	assert_ok(store.socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	assert_ok(bind(store.socket, (struct sockaddr *)&address, sizeof(address)));
	assert_ok(setenv("NOTIFY_SOCKET", address.sun_path, 1));
	assert_int_equal(pthread_create(&store.listener, NULL, listen_for_notifications, NULL), 0);
	store.running = true;
}

void store_end(void)
{
	if (!store.running)
		return;
	(void)shutdown(store.socket, SHUT_RDWR);
	(void)pthread_join(store.listener, NULL);
	closep(&store.socket);
	while (store.n_fds > 0)
		closep(&store.fds[--store.n_fds].fd);
	store.running = false;
	(void)unsetenv("LISTEN_FDS");
}

void store_prepare_passing(void)
{
	static char names[STORED_MAX * sizeof(store.fds[0].name)];

	if (!store.running)
		return;
	enter();
	*names = '\0';
	for (size_t i = 0; i < store.n_fds; i++)
		text_append(names, sizeof(names), "%s%s", i > 0 ? ":" : "", store.fds[i].name);
	leave();
	assert_ok(putenv(listen_pid));
	assert_ok(setenv("LISTEN_FDNAMES", names, 1));
	assert_ok(store.n_fds > 0 ? setenv("LISTEN_FDS", format("%zu", store.n_fds), 1)
				  : unsetenv("LISTEN_FDS"));
	if (store.n_fds == 0)
		assert_ok(unsetenv("LISTEN_PID"));
}

int store_pass(void)
{
	int end = FIRST_FD + (int)store.n_fds;

	(void)snprintf(listen_pid, sizeof(listen_pid), "LISTEN_PID=%d", getpid());
	for (size_t i = 0; i < store.n_fds; i++)
		store.fds[i].fd = fcntl(store.fds[i].fd, F_DUPFD, end);
	for (size_t i = 0; i < store.n_fds; i++)
		(void)dup2(store.fds[i].fd, FIRST_FD + (int)i);
	return end;
}

size_t store_count(void)
{
	enter();
	size_t count = store.n_fds;
	leave();
	return count;
}

int store_find(const char *name)
{
	int fd = -1;

	enter();
	for (size_t i = 0; i < store.n_fds; i++)
		if (streq(store.fds[i].name, name))
			fd = store.fds[i].fd;
	leave();
	return fd;
}

void store_replace(const char *name, int fd)
{
	enter();
	remove_named(name);
	if (fd >= 0)
		add_named(name, fd);
	leave();
}
