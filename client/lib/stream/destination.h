/* SPDX-License-Identifier: MIT */
/* Writes to any fd, waiting for it if need be, and moves the unread part of a reader's frame there. */
#pragma once

#include "reader.h"

struct destination {
	int fd;
	bool may_break; /* a pipe or socket, whose other end can go away */
	int staging[2];
	bool no_splice_in;
	bool no_splice_out;
	struct buffer bounce;
	struct sinkd_error failure; /* final */
};

#define DESTINATION_INIT ((struct destination){.fd = -1, .staging = {-1, -1}})

int destination_open(struct destination *destination, int fd, struct sinkd_error *error);
void destination_done(struct destination *destination);

/* Both parts, in one system call where it can. */
int destination_write(struct destination *destination, struct frame_cursor first, struct frame_cursor second,
		      struct sinkd_error *error);
int destination_move_rest(struct destination *destination, struct sinkd_reader *reader,
			  struct sinkd_error *error);

/* Makes a failure to write final, and reports it. */
int destination_fail(struct destination *destination, int code, struct sinkd_error *error);

/* NFS, for one, reports a failed write only at the next close of any copy of the fd. The fd stays open. */
int collect_late_error(int fd);
