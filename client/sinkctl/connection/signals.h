/* SPDX-License-Identifier: MIT */
/* The signals that end a recording, and SIGUSR2, as an fd. */
#pragma once

#include <sinkd/sinkd.h>

#include "clock.h"

/* timeout(1) and service managers may signal twice at once. Only a later signal means "give up". */
#define SECOND_SIGNAL_USEC USEC_PER_SEC

struct signal_event {
	int number;
	bool from_terminal; /* so the command has had it too */
};

/* Blocks them for the rest of the program's life. Returns the fd. */
int signals_open(struct sinkd_error *error);

/* Never blocks. True if there was one. */
bool signals_read(int fd, struct signal_event *ret);
