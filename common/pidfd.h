/* SPDX-License-Identifier: MIT */
/* The pidfd system calls, which older C libraries lack. They return a negative errno. */
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "macro.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

static inline int pidfd_acquire(pid_t pid, unsigned flags)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, flags);

	return fd < 0 ? negative_errno() : fd;
}

static inline int pidfd_signal(int pidfd, int signal)
{
	return syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) < 0 ? negative_errno() : 0;
}
