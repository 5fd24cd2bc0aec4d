/* SPDX-License-Identifier: MIT */
/* When, and for how long, a gapless session holds its target for a slow reader. It only computes. */
#pragma once

#include "pace.h"

/* A hold that waits for the reader keeps a CPU from other work for this long at most. */
#define IMPOSE_MAX_NSEC (NSEC_PER_SEC / 50)

/* All zeros to begin with. Times are on CLOCK_MONOTONIC. */
struct patience {
	uint64_t room;      /* that the log had at the last look */
	uint64_t most_room; /* that the log has ever had, which stands for its size */
	uint64_t taken;     /* bytes that the reader has taken */
	uint64_t taken_at;
	uint64_t waited;    /* time in holds since then */
	uint64_t next_hold; /* no hold waits for the reader before this */
};

/* Whether the target should wait for the reader. `room` is UINT64_MAX if there is no reader. */
bool patience_reader_lags(struct patience *patience, uint64_t room, uint64_t taken, uint64_t now);

/* Whether the log has filled up further in spite of the holds. */
bool patience_is_short(const struct patience *patience);

/* Until when a hold that begins now may wait. Tell patience_note_hold how long it did, and for how much
 * of that it kept a CPU from other work. That work then gets as long again. */
uint64_t patience_deadline(const struct patience *patience, uint64_t now);
void patience_note_hold(struct patience *patience, uint64_t start, uint64_t end, uint64_t imposed);

/* How long to keep every CPU after a task escaped to a free one, and ran there until it was caught. */
uint64_t patience_after_escape(const struct patience *patience, uint64_t escaped, uint64_t caught);
