/* SPDX-License-Identifier: MIT */
#include "signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "message.h"

int signals_open(struct sinkd_error *error)
{
	struct sigaction hangup;
	sigset_t wanted, blocked;

	(void)sigemptyset(&wanted);
	(void)sigaddset(&wanted, SIGINT);
	(void)sigaddset(&wanted, SIGTERM);
	(void)sigaddset(&wanted, SIGUSR2);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		(void)sigaddset(&wanted, SIGHUP);

	/* These two become errors from write(). Ignoring them instead would reach the command. */
	blocked = wanted;
	(void)sigaddset(&blocked, SIGPIPE);
	(void)sigaddset(&blocked, SIGXFSZ);
	(void)sigprocmask(SIG_BLOCK, &blocked, NULL);

	int fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	if (fd < 0)
		return error_set(error, SINKD_ERROR_FAILED, negative_errno(), "cannot watch for signals: %m");
	return fd;
}

bool signals_read(int fd, struct signal_event *ret)
{
	struct signalfd_siginfo info;

	if (fd < 0 || read(fd, &info, sizeof(info)) != sizeof(info))
		return false;
	*ret = (struct signal_event){(int)info.ssi_signo,
				     info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL};
	return true;
}
