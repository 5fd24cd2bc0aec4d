/* SPDX-License-Identifier: MIT */
/* Start and Stop. The time between them is a window. */
#pragma once

#include "coverage.h"

/* With `wait_for_exec`, events that were opened to wait for the target's exec are left to do that. */
int window_open(struct collector *collector, struct coverage *coverage, bool wait_for_exec);
int window_close(struct collector *collector, struct coverage *coverage);
