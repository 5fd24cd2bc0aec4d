/* SPDX-License-Identifier: MIT */
/* Writes to any fd, waiting for it if need be, and moves a frame's rest there from a reader. */
#pragma once

#include "reader.h"

struct output {
	int fd;
	bool may_break; /* a pipe or socket, whose other end can go away */
	int relay[2];
	bool no_splice_in;
	bool no_splice_out;
	struct buffer bounce;
	struct sinkd_error failure; /* final */
};

#define OUTPUT_INIT ((struct output){.fd = -1, .relay = {-1, -1}})

int output_open(struct output *output, int fd, struct sinkd_error *error);
void output_done(struct output *output);

/* Both parts, in one system call where it can. */
int output_write(struct output *output, struct frame_cursor first, struct frame_cursor second,
		 struct sinkd_error *error);
int output_move_rest(struct output *output, struct sinkd_reader *reader, struct sinkd_error *error);

/* Makes a failure to write final, and reports it. */
int output_fail(struct output *output, int code, struct sinkd_error *error);

/* NFS, for one, reports a failed write only at the next close of any copy of the fd. The fd stays open. */
int collect_late_error(int fd);
