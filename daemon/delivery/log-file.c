/* SPDX-License-Identifier: MIT */
#include "log-file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "cleanup.h"

int log_file_open(enum log_pages pages)
{
	const char *folder = getenv("SINKD_LOG_FOLDER");
	int fd = -1;

	/* With larger ordinary pages there is little to gain, and a huge page is 32 MiB or more. */
	if (pages == LOG_PAGES_HUGE && folder && getpagesize() == 4 * KIB)
		fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	/* The folder is not mounted if the kernel has no huge pages. */
	if (fd < 0)
		fd = memfd_create("sinkd-log", MFD_CLOEXEC);
	return fd < 0 ? negative_errno() : fd;
}
