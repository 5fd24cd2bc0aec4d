/* SPDX-License-Identifier: MIT */
/*
 * A real-time thread that does nothing but stay on one CPU. With a trace event of its own, it is a user of
 * that CPU's sink for as long as it is down. It sleeps while it is lifted.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct anchor;

/* The anchor starts out lifted, and with the caller's scheduling policy. */
int anchor_new(struct anchor **ret);
void anchor_free(struct anchor *anchor);

pid_t anchor_tid(const struct anchor *anchor);

/*
 * Waits until the anchor runs on the CPU. False if it did not get there in time, and it is then lifted. The
 * anchor yields to nobody of its own priority, so the caller must keep off that CPU. It lifts itself after
 * HOLD_MAX_NSEC.
 */
bool anchor_drop(struct anchor *anchor, unsigned cpu, uint64_t timeout_nsec);

/* This does not wait. The anchor has left once another thread has got its CPU. */
void anchor_lift(struct anchor *anchor);
