/* SPDX-License-Identifier: MIT */
#include "trim.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cleanup.h"

#define UNIT_MIN (256 * KIB)

/*
 * Readers' pipes refer to the log's pages, and a hole in part of a page would zero what they hold. st_blksize
 * is the largest page that the file can have. With huge=within_size, it changes as the file grows.
 */
static int update_unit(struct log_trim *trim, int log_fd)
{
	struct stat st;

	if (fstat(log_fd, &st) < 0)
		return negative_errno();
	trim->unit = MAX(trim->unit, (uint64_t)st.st_blksize);
	return 0;
}

int log_trim_init(struct log_trim *trim, int log_fd, uint64_t until)
{
	trim->unit = UNIT_MIN;
	int r = update_unit(trim, log_fd);

	trim->end = MAX(until / trim->unit, 1U) * trim->unit; /* spares the control page */
	return r;
}

void log_trim_until(struct log_trim *trim, int log_fd, uint64_t until)
{
	if (until / trim->unit * trim->unit <= trim->end || update_unit(trim, log_fd) < 0)
		return;

	uint64_t end = until / trim->unit * trim->unit;
	if (end > trim->end && fallocate(log_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)trim->end,
					 (off_t)(end - trim->end)) == 0)
		trim->end = end;
}
