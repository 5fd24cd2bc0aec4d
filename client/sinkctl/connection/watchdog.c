/* SPDX-License-Identifier: MIT */
#include "watchdog.h"

#include <poll.h>

#include "fileio.h"
#include "message.h"
#include "pidfd.h"
#include "signals.h"

/* A loop that is not stuck has this long to give up by itself, with a summary. */
#define GRACE_SEC 1

static int command;
static volatile sig_atomic_t insisted_with;

static void abandon(_unused_ int number)
{
	static const char words[] = "sinkctl: gave up on the output, which is not being read\n";

	if (command >= 0)
		(void)pidfd_signal(command, SIGTERM);
	/* Standard error may be stuck as well. */
	if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0)
		(void)write_full(STDERR_FILENO, words, sizeof(words) - 1);
	_exit(STATUS_SIGNAL + insisted_with);
}

static void on_signal(int number, siginfo_t *info, _unused_ void *context)
{
	int saved_errno = errno;

	if (signals_forward(info) && insisted_with == 0) {
		insisted_with = number;
		(void)sigaction(SIGALRM, &(struct sigaction){.sa_handler = abandon}, NULL);
		(void)alarm(GRACE_SEC);
	}
	errno = saved_errno;
}

void watchdog_start(int command_pidfd)
{
	struct sigaction action = {
		.sa_sigaction = on_signal, .sa_mask = signals_ending(), .sa_flags = SA_SIGINFO | SA_RESTART};
	sigset_t unblocked = action.sa_mask;

	command = command_pidfd;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&unblocked, number) > 0)
			(void)sigaction(number, &action, NULL);
	(void)sigaddset(&unblocked, SIGALRM);
	(void)sigprocmask(SIG_UNBLOCK, &unblocked, NULL);
}

void watchdog_stop(void)
{
	sigset_t ending = signals_ending();

	(void)sigprocmask(SIG_BLOCK, &ending, NULL);
	if (insisted_with != 0)
		(void)alarm(0);
}
