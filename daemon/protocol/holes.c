/* SPDX-License-Identifier: MIT */
#include "holes.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cleanup.h"

#define UNIT_MIN (256 * KIB)

int holes_init(struct holes *holes, int log_fd, uint64_t until)
{
	struct stat st;

	if (fstat(log_fd, &st) < 0)
		return negative_errno();

	/* Pipes refer to these pages. A hole in part of one, huge or not, zeroes it under the reader. */
	holes->unit = MAX((uint64_t)st.st_blksize, UNIT_MIN);
	holes->end = MAX(until / holes->unit, 1U) * holes->unit; /* the first has the control page */
	return 0;
}

void holes_punch(struct holes *holes, int log_fd, uint64_t until)
{
	uint64_t end = until / holes->unit * holes->unit;

	if (end > holes->end && fallocate(log_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
					  (off_t)holes->end, (off_t)(end - holes->end)) == 0)
		holes->end = end;
}
