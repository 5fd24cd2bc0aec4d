/* SPDX-License-Identifier: MIT */
#pragma once

#include "binaries.h"
#include "format.h"

/* -EBADMSG unless a writer made this file. */
int file_read_head(int fd, struct file_head *ret);

void notes_set_totals(struct recovery_notes *notes, const struct sinkd_totals *totals);

struct finalised {
	struct sinkd_totals totals; /* of what the file holds */
	bool lost_records;          /* it holds less than was written to it */
	char warning[WARNING_SIZE]; /* about addresses that perf will misread */
};

/*
 * Cuts the file after its last whole record, and adds what perf needs to read it. After a failure, it can be
 * done again. "written" is the offset up to which the caller wrote whole records, or 0 if it does not know.
 */
int file_finalise(int fd, uint64_t written, struct binaries *binaries, struct finalised *ret);
