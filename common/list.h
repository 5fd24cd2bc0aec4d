/* SPDX-License-Identifier: MIT */
/* The C library's intrusive lists, with the loop that it lacks. */
#pragma once

#include <sys/queue.h>

/* The body may remove the item, but no other. */
#define TAILQ_FOREACH_SAFE(item, head, link)                                \
	for (__typeof__(TAILQ_FIRST(head)) item = TAILQ_FIRST(head), next_; \
	     (item) && (next_ = TAILQ_NEXT(item, link), true); (item) = next_)
