/* SPDX-License-Identifier: MIT */
/* The snapshots that a session's triggers have kept. Each is a log of its own, which never changes. */
#pragma once

#include "list.h"
#include "log.h"
#include "quota.h"
#include "spec.h"

/* So many may wait for each trigger. That way a busy trigger cannot take the place of a rare one. */
#define SNAPSHOTS_PER_TRIGGER 8
#define SNAPSHOTS_MAX (TRIGGERS_MAX * SNAPSHOTS_PER_TRIGGER)
/* The broker copies a snapshot while everything else waits. */
#define SNAPSHOT_SIZE_MAX (4 * TRIGGER_FLIGHT_MAX)

struct snapshot {
	TAILQ_ENTRY(snapshot) link;
	uint32_t trigger;                /* its index in the spec */
	struct sinkd_wire_trigger cause; /* as in its TRIGGER frame, which has its number */
	struct log *log;
	struct charge charge;
	bool discarded; /* it stays only for those who are reading it */
};

/* Embedded in a delivery. */
struct snapshots {
	TAILQ_HEAD(, snapshot) all; /* oldest first */
	uint64_t last_number;
	uint64_t missed; /* how often a trigger fired and no snapshot was kept */
};

/* Whose memory a snapshot counts against. */
struct snapshot_payer {
	struct quotas *quotas;
	uid_t uid;
	uint64_t memory_max;
};

void snapshots_init(struct snapshots *snapshots);
void snapshots_done(struct snapshots *snapshots);

/* Copies the log as it stands, and numbers the copy. If a limit forbids that, it counts a miss and gives
 * NULL. */
const struct snapshot *snapshots_keep(struct snapshots *snapshots, const struct log *log,
				      const struct spec *spec, uint32_t trigger,
				      struct sinkd_wire_trigger cause, const struct snapshot_payer *payer);

/* Adds a snapshot that exists already. Takes its log, even on failure. */
int snapshots_adopt(struct snapshots *snapshots, uint32_t trigger, const struct sinkd_wire_trigger *cause,
		    struct log *log, const struct snapshot_payer *payer);

/* NULL if there is none of this number, or it has been discarded. */
struct snapshot *snapshots_find(const struct snapshots *snapshots, uint64_t number);
void snapshots_remove(struct snapshots *snapshots, struct snapshot *snapshot);
