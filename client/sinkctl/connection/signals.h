/* SPDX-License-Identifier: MIT */
/* The signals that end a recording, and SIGUSR2, which asks for a snapshot. */
#pragma once

#include <signal.h>
#include <systemd/sd-event.h>

#include "macro.h"

struct signal_event {
	int number;
	bool from_terminal; /* Ctrl-C, which the command has had too */
	bool insists;       /* the user has signalled before, and no longer wants to wait */
};

struct signal_listener {
	void (*heard)(struct signal_listener *listener, struct signal_event signal);
};

/* Blocks them for the rest of the program's life. Each goes to whatever *listener points to by then. */
int signals_watch(sd_event *loop, struct signal_listener **listener);

/* Those that end a recording. */
sigset_t signals_ending(void);

/* For a signal handler: passes its signal on to the loop, and tells whether it insists. */
bool signals_forward(const siginfo_t *info);
