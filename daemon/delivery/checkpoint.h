/* SPDX-License-Identifier: MIT */
/* What the next run of the daemon has to know about the frames that a log has dropped. */
#pragma once

#include "catch-up.h"
#include "mark.h"
#include "names.h"

struct checkpoint {
	struct log_mark tail;
	uint64_t gaps[GAP_CAUSES]; /* among the dropped frames */
};

void checkpoint_write(const struct checkpoint *checkpoint, const struct catch_up *catch_up,
		      struct buffer *buffer);

/* The catch-up must be empty. -EBADMSG if the bytes are no checkpoint. */
int checkpoint_read(const struct buffer *buffer, struct checkpoint *ret, struct catch_up *catch_up);
