/* SPDX-License-Identifier: MIT */
/* The output file. Nothing that exists is touched until output_commit. */
#pragma once

#include <limits.h>

#include "kcore.h"

struct output {
	const char *name;     /* as the user gave it */
	bool with_kcore;      /* a directory; set this before output_prepare */
	bool is_stream;       /* standard output, a pipe or a device, which cannot hold a perf.data */
	int fd;               /* -1 until it is open */
	char path[PATH_MAX];  /* with symbolic links followed */
	char draft[PATH_MAX]; /* the new file's name until the commit, or empty */
	bool in_place;        /* a stream, or an empty file of the user's that cannot be replaced */
};

/* Finds the problems that can be found without creating anything. NULL means perf.data. */
int output_prepare(struct output *output, const char *name, struct sinkd_error *error);

/* Whether output_commit would remove a directory from --kcore, to make room for the backup of that name. */
bool output_would_remove(const struct output *output, char backup[static PATH_MAX]);

/* Waits for a FIFO's reader. Harmless if it is open already. */
int output_open(struct output *output, struct sinkd_error *error);

/* Gives the file its name, and keeps an older one as NAME.old. */
int output_commit(struct output *output, struct sinkd_error *error);

/* Leaves the file under the draft's name, which becomes the output's. */
void output_keep_draft(struct output *output);

/* Removes a file that was never committed. */
void output_done(struct output *output);

bool output_is_stdout(const struct output *output);
