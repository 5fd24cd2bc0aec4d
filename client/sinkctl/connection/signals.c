/* SPDX-License-Identifier: MIT */
#include "signals.h"

#include <unistd.h>

#include "clock.h"

/* timeout(1) and service managers may signal twice at once, so only a signal this much later insists. */
#define INSIST_USEC USEC_PER_SEC

/* A forwarded signal travels as the value of a real-time signal: its number, and perhaps this flag. */
#define SIGNAL_FORWARDED SIGRTMIN
#define FROM_TERMINAL 0x100

static bool insists(void)
{
	static volatile uint64_t first_usec;
	uint64_t now = now_usec(CLOCK_MONOTONIC);

	if (first_usec == 0)
		first_usec = now;
	return now - first_usec >= INSIST_USEC;
}

static int pack(int number, int code)
{
	return number | (number == SIGINT && code == SI_KERNEL ? FROM_TERMINAL : 0);
}

static int on_signal(_unused_ sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
	struct signal_listener *listener = *(struct signal_listener **)userdata;
	int number = (int)info->ssi_signo;
	int packed = number == SIGNAL_FORWARDED ? info->ssi_int : pack(number, info->ssi_code);

	listener->heard(listener, (struct signal_event){packed & ~FROM_TERMINAL, packed & FROM_TERMINAL,
							number != SIGUSR2 && insists()});
	return 0;
}

bool signals_forward(const siginfo_t *info)
{
	(void)sigqueue(getpid(), SIGNAL_FORWARDED,
		       (union sigval){.sival_int = pack(info->si_signo, info->si_code)});
	return insists();
}

sigset_t signals_ending(void)
{
	struct sigaction hangup;
	sigset_t set;

	(void)sigemptyset(&set);
	(void)sigaddset(&set, SIGINT);
	(void)sigaddset(&set, SIGTERM);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		(void)sigaddset(&set, SIGHUP);
	return set;
}

int signals_watch(sd_event *loop, struct signal_listener **listener)
{
	sigset_t wanted = signals_ending();
	int r = 0;

	(void)sigaddset(&wanted, SIGUSR2);
	(void)sigaddset(&wanted, SIGNAL_FORWARDED);

	/* Blocked, these two become errors from write(). If they were ignored, the command would inherit
	 * that. */
	sigset_t blocked = wanted;
	(void)sigaddset(&blocked, SIGPIPE);
	(void)sigaddset(&blocked, SIGXFSZ);
	(void)sigprocmask(SIG_BLOCK, &blocked, NULL);

	for (int number = 1; r >= 0 && number < NSIG; number++)
		if (sigismember(&wanted, number) > 0)
			r = sd_event_add_signal(loop, NULL, number, on_signal, listener);
	return r;
}
