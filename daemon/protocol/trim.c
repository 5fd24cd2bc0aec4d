/* SPDX-License-Identifier: MIT */
#include "trim.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cleanup.h"

#define UNIT_MIN (256 * KIB)

int log_trim_init(struct log_trim *trim, int log_fd, uint64_t until)
{
	struct stat st;

	if (fstat(log_fd, &st) < 0)
		return negative_errno();

	/* Readers' pipes refer to the log's pages. A hole in part of a page would zero what they hold. */
	trim->unit = MAX((uint64_t)st.st_blksize, UNIT_MIN);
	trim->end = MAX(until / trim->unit, 1U) * trim->unit; /* spares the control page */
	return 0;
}

void log_trim_until(struct log_trim *trim, int log_fd, uint64_t until)
{
	uint64_t end = until / trim->unit * trim->unit;

	if (end > trim->end && fallocate(log_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)trim->end,
					 (off_t)(end - trim->end)) == 0)
		trim->end = end;
}
