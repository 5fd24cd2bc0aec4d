/* SPDX-License-Identifier: MIT */
#include "patience.h"

#define HOLD_WAIT_NSEC (NSEC_PER_SEC / 2)
/* A reader that takes nothing during this much holding is given up, until it reads again. */
#define STUCK_NSEC (5 * NSEC_PER_SEC)
#define STALLED_NSEC (NSEC_PER_SEC / 10)

bool patience_reader_lags(struct patience *patience, uint64_t room, uint64_t taken, uint64_t now)
{
	if (room == UINT64_MAX)
		return false;
	if (taken != patience->taken) {
		patience->taken = taken;
		patience->taken_at = now;
		patience->waited = 0;
	}

	/* A held target still runs between holds, so they begin while half of the log is free. */
	patience->room = room;
	patience->most_room = MAX(patience->most_room, room);
	return room <= patience->most_room / 2 && patience->waited < STUCK_NSEC;
}

bool patience_is_short(const struct patience *patience)
{
	return patience->room <= patience->most_room * 3 / 8;
}

uint64_t patience_deadline(const struct patience *patience, uint64_t now)
{
	return now < patience->next_hold ? now : now + HOLD_WAIT_NSEC;
}

void patience_note_hold(struct patience *patience, uint64_t start, uint64_t end, uint64_t imposed)
{
	patience->waited += end - start;
	patience->next_hold = end + MAX((end - start) / REST_DIVISOR, imposed);
}

/* CPUs are freed for the reader's sake. If it makes no use of them, they only let the target escape. */
uint64_t patience_after_escape(const struct patience *patience, uint64_t escaped, uint64_t caught)
{
	return caught > patience->taken_at + STALLED_NSEC ? (caught - escaped) * REST_DIVISOR : 0;
}
