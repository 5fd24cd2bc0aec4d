/* SPDX-License-Identifier: MIT */
/* A lease as the world sees it: its public status, and how long it stays on the bus once it has ended. */
#pragma once

#include "session.h"

/* The states that the bus shows. phase.h has the finer ones behind them. */
enum lease_state {
	LEASE_QUEUED,
	LEASE_READY,
	LEASE_RUNNING,
	LEASE_ENDED,
};

/* What anyone may see change. Times are on CLOCK_REALTIME. */
struct lease_status {
	enum lease_state state;
	bool started;
	enum sinkd_reason reason;
	unsigned position;
	uint64_t since_usec;
	uint64_t deadline_usec;
};

/* It only ever moves down this list. */
enum stay {
	STAY_KEPT,
	STAY_UNTIL_READ, /* its owner has gone, or its retention time is up */
	STAY_DISCARDED,
	STAY_OVER,
};

struct listing {
	const struct lease *lease;
	struct session *session;
	enum stay stay;
	struct event *retention_timer;
	struct lease_status status;
	uint64_t deadline; /* the status's, on CLOCK_MONOTONIC */
};

int listing_init(struct listing *listing, const struct lease *lease, struct session *session);
void listing_done(struct listing *listing);

/* Fills in the status's two times, and tells the observer. The deadline is on CLOCK_MONOTONIC. */
void listing_announce(struct listing *listing, struct lease_status status, uint64_t deadline);

void listing_shorten_stay(struct listing *listing, enum stay stay);
void listing_begin_retention(struct listing *listing, uint64_t ended_at);

/* Takes over the two times that an earlier run showed. The deadline is the second, on CLOCK_MONOTONIC. */
void listing_resume(struct listing *listing, uint64_t since_usec, uint64_t deadline_usec, uint64_t deadline);

/* Takes an ended lease off the bus if that is due, and says whether it can be freed. */
bool listing_retire(struct listing *listing);

const char *lease_state_name(enum lease_state state);
