/* SPDX-License-Identifier: MIT */
#pragma once

#include "binaries.h"
#include "format.h"

/* -EBADMSG unless a writer made this file. */
int file_read_head(int fd, struct file_head *ret);

void notes_set_totals(struct recovery_notes *notes, const struct sinkd_totals *totals);

/*
 * Cuts the file after its last whole record, and adds what perf needs to read it. After a failure, it can
 * be done again. 1 if that record ends before "written", which is how far whole ones are known to have
 * reached. The totals may be NULL.
 */
int file_finalise(int fd, uint64_t written, struct binaries *binaries, struct sinkd_totals *ret);
