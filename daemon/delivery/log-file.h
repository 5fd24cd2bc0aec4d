/* SPDX-License-Identifier: MIT */
/*
 * The nameless file in memory that holds a log.
 *
 * Allocating, passing on and freeing 4 KiB pages costs more than copying the trace into them. A memfd gets
 * huge pages only if the whole machine is set up so. The service therefore has a tmpfs of its own that gives
 * them, and names it in $SINKD_LOG_FOLDER.
 */
#pragma once

enum log_pages {
	LOG_PAGES_ORDINARY,
	LOG_PAGES_HUGE, /* where they can be had; the log then holds a few MiB more than its frames */
};

/* Returns the fd of an empty file. */
int log_file_open(enum log_pages pages);
