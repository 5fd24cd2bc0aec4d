/* SPDX-License-Identifier: MIT */
/* The authority that a session runs under, and whether it still covers the target. */
#pragma once

#include "credentials.h"
#include "polkit.h"
#include "spec.h"

#define PERMIT_WHY_MAX 160

struct permit {
	unsigned rights;
	/*
	 * Whose target this is. While `ordinary`, the session has traced nothing that they could not trace
	 * themselves. Without RIGHT_TRACE_SYSTEM it ends when that stops being so.
	 */
	struct credentials credentials;
	bool ordinary;
	bool may_brake; /* the caller has RIGHT_TRACE_GAPLESS, which `auto` on a TRBE uses but does not need
			 */
	char why[PERMIT_WHY_MAX]; /* what needs the trace right, for a refusal */
};

/*
 * Works out the rights that the caller needs for this. The target is NULL unless the spec has one.
 * A group covers all its members for an admin, and for anyone else only those that are their own.
 */
int permit_draft(struct permit *permit, const struct caller *caller, bool is_admin, const struct spec *spec,
		 const struct task *target, struct failure *failure);

/* What needs one of the permit's rights, for a refusal. */
const char *permit_why(const struct permit *permit, enum right right);

/* -EPERM if the target may no longer be traced, and -ESRCH if it has only exited. */
int permit_recheck(struct permit *permit, const struct task *target, struct failure *failure);

/* Whether the holder of one permit may see what a session under the other captures. */
bool permit_may_read(const struct permit *reader, const struct permit *session);

static inline bool permit_is_restricted(const struct permit *permit)
{
	return (permit->rights & RIGHT_TRACE_SYSTEM) == 0;
}
