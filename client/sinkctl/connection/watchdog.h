/* SPDX-License-Identifier: MIT */
/*
 * If nobody reads the output pipe, sinkctl is stuck in a write, and the event loop sees no signal. The
 * watchdog catches the signals with a handler instead, and exits if the loop ignores one that insists.
 */
#pragma once

/* Borrows the command's pidfd, which may be -1. */
void watchdog_start(int command_pidfd);
void watchdog_stop(void);
