/* SPDX-License-Identifier: MIT */
/* record -S: a stream that carries nothing but the snapshots that were asked for. */
#pragma once

#include "merge.h"
#include "saver.h"

struct snapshots {
	int feed_fd; /* the other end of the saver's reader */
	struct merge merge;
};

/* Gives the reader to save. */
int snapshots_open(struct snapshots *snapshots, uint64_t size_max, struct sinkd_reader **ret,
		   struct sinkd_error *error);
void snapshots_done(struct snapshots *snapshots);

/* These return once the saver has written it all. Errors go to its outcome. */
void snapshots_take(struct snapshots *snapshots, struct sinkd_lease *lease, struct saver *saver);
void snapshots_end(struct snapshots *snapshots, struct sinkd_lease *lease, struct saver *saver);
