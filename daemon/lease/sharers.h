/* SPDX-License-Identifier: MIT */
/* The connections that read another's session, because they asked for the very same one. */
#pragma once

#include "application.h"
#include "delivery.h"

TAILQ_HEAD(sharers, sharer);

int sharers_add(struct sharers *sharers, struct delivery *delivery, const struct application *application);
bool sharers_include(const struct sharers *sharers, const struct caller *caller);

/* Sends away those who may not see what a session with this permit captures. */
void sharers_recheck(struct sharers *sharers, const struct permit *session);

/* The owner has asked for this end. The streams of those who did not ask for it too end with a gap. */
void sharers_cut_short(struct sharers *sharers, enum sinkd_reason reason);

void sharers_done(struct sharers *sharers);
