/* SPDX-License-Identifier: MIT */
/* Start and Stop. */
#pragma once

#include "worker.h"

int window_open(struct worker *worker, bool wait_for_exec);
int window_close(struct worker *worker);

/* Turns off events that came on while stopped, and discards what they made. */
int window_silence_strays(struct worker *worker);
