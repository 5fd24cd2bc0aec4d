/* SPDX-License-Identifier: MIT */
/*
 * A stream's reader can keep the loop in a write, where it sees no signal. So a thread passes the signals
 * on, and ends the program if the loop does not obey the one that means "give up".
 */
#pragma once

#include <pthread.h>

struct watchdog {
	pthread_t thread;
	int signal_fd;
	int command_pidfd;
	int pipe[2];
};

#define WATCHDOG_INIT              \
	{                          \
		.pipe = { -1, -1 } \
	}

/*
 * Borrows both fds until watchdog_stop; the pidfd may be -1. Yields the fd for signals_read from now on,
 * which is signal_fd itself if there can be no thread.
 */
int watchdog_start(struct watchdog *watchdog, int signal_fd, int command_pidfd);
void watchdog_stop(struct watchdog *watchdog);
