/* SPDX-License-Identifier: MIT */
#include "watchdog.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "cleanup.h"
#include "fileio.h"
#include "message.h"
#include "pidfd.h"
#include "signals.h"

/* For a loop that is not stuck to give up by itself, with a summary. */
#define GRACE_MSEC 1000

static void abandon(const struct watchdog *watchdog, int signal)
{
	static const char words[] = "sinkctl: gave up on the output, which is not being read\n";
	struct pollfd messages = {.fd = STDERR_FILENO, .events = POLLOUT};

	if (watchdog->command_pidfd >= 0)
		(void)pidfd_signal(watchdog->command_pidfd, SIGTERM);
	/* Standard error may be stuck as well. */
	if (poll(&messages, 1, 0) > 0)
		(void)write_full(STDERR_FILENO, words, sizeof(words) - 1);
	_exit(STATUS_SIGNAL + signal);
}

static void *watch(void *userdata)
{
	const struct watchdog *watchdog = userdata;
	/* The pipe's end reports an error once watchdog_stop has closed the other. */
	struct pollfd fds[] = {{.fd = watchdog->pipe[1]}, {.fd = watchdog->signal_fd, .events = POLLIN}};
	struct signalfd_siginfo info;
	uint64_t first_usec = 0;

	while (poll(fds, ELEMENTSOF(fds), -1) <= 0 || !fds[0].revents) {
		if (read(watchdog->signal_fd, &info, sizeof(info)) != sizeof(info))
			continue;
		_unused_ ssize_t n = write(watchdog->pipe[1], &info, sizeof(info));
		if (info.ssi_signo == SIGUSR2)
			continue;

		uint64_t now = now_usec(CLOCK_MONOTONIC);
		if (first_usec == 0)
			first_usec = now;
		if (now - first_usec >= SECOND_SIGNAL_USEC && poll(fds, 1, GRACE_MSEC) == 0)
			abandon(watchdog, (int)info.ssi_signo);
	}
	return NULL;
}

int watchdog_start(struct watchdog *watchdog, int signal_fd, int command_pidfd)
{
	watchdog->signal_fd = signal_fd;
	watchdog->command_pidfd = command_pidfd;
	if (pipe2(watchdog->pipe, O_CLOEXEC | O_NONBLOCK) == 0 &&
	    pthread_create(&watchdog->thread, NULL, watch, watchdog) == 0)
		return watchdog->pipe[0];

	closep(&watchdog->pipe[0]);
	closep(&watchdog->pipe[1]);
	return signal_fd;
}

void watchdog_stop(struct watchdog *watchdog)
{
	if (watchdog->pipe[0] < 0)
		return;
	closep(&watchdog->pipe[0]);
	(void)pthread_join(watchdog->thread, NULL);
	closep(&watchdog->pipe[1]);
}
