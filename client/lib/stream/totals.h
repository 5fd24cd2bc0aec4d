/* SPDX-License-Identifier: MIT */
/* Adds up a stream's frames, and judges from them how complete it is. */
#pragma once

#include <sinkd/sinkd.h>

void totals_add_frame(struct sinkd_totals *totals, const struct sinkd_frame *frame);
void totals_add_gap(struct sinkd_totals *totals, const struct sinkd_gap *gap);

/*
 * For a recording that is over: whether it ended early without a gap to say so. Either it has no END, or it
 * comes from sinkd 1.0, which wrote no gap when it ended a lease against its user's wish.
 */
bool totals_lack_cut_short_gap(const struct sinkd_totals *totals);
