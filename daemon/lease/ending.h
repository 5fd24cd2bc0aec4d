/* SPDX-License-Identifier: MIT */
/* Why a lease ends, and the gaps that say what that costs. All of this needs a log that no worker writes. */
#pragma once

#include "grant.h"

struct ending {
	enum sinkd_reason reason; /* none while the lease is to go on */
	struct failure cause;
	/*
	 * Ctrl-C ends a command a moment before its recorder calls Release, so Release counts even if it
	 * comes second.
	 */
	bool released;
	bool cut_short; /* its user did not ask for this end, and no gap says so yet */
};

/* Where a lease stood when something ended it. */
struct circumstances {
	bool has_traced;
	bool started;
	bool contested; /* its deadline was set by another user who waits */
};

/* The cause may be NULL. This one needs no log. */
struct ending ending_for(const struct session *session, enum sinkd_reason reason, const struct failure *cause,
			 struct circumstances circumstances);

/* A gap that cannot be written becomes the ending instead, so that the loss is still told. */
void ending_write_gap(struct ending *ending, struct session *session, struct gap gap);

/* Reports what the closing of a grant has cost. */
void ending_account_for_grant(struct ending *ending, struct session *session,
			      const struct grant_outcome *outcome);

/* Ends the session's streams. */
void ending_conclude(struct ending *ending, struct session *session, bool started);
