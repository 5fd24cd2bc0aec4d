/* SPDX-License-Identifier: MIT */
/* libevent, in this project's idiom. */
#pragma once

#include <event2/event.h>

#include "cleanup.h"
#include "clock.h"

/* Fires after this long. USEC_INFINITY disarms it. */
static inline void timer_set(struct event *timer, uint64_t usec)
{
	/* libevent adds to the clock without checking for overflow. */
	struct timeval delay = {
		.tv_sec = (time_t)MIN(usec / USEC_PER_SEC, INT32_MAX),
		.tv_usec = (suseconds_t)(usec % USEC_PER_SEC),
	};

	(void)(usec == USEC_INFINITY ? event_del(timer) : event_add(timer, &delay));
}

/* The time from now to a point on the monotonic clock. */
static inline uint64_t usec_until(uint64_t when)
{
	uint64_t now = now_usec(CLOCK_MONOTONIC);

	return when == USEC_INFINITY ? USEC_INFINITY : when - MIN(when, now);
}

static inline void event_freep(struct event **event)
{
	if (*event)
		event_free(TAKE_PTR(*event));
}

/* A new event that is already waiting, or NULL. */
static inline struct event *event_watch(struct event_base *loop, int fd, short what,
					event_callback_fn callback, void *userdata)
{
	struct event *event = event_new(loop, fd, what, callback, userdata);

	if (event && event_add(event, NULL) < 0)
		event_freep(&event);
	return event;
}
