/* SPDX-License-Identifier: MIT */
/* Carries one stream into the output, and keeps the outcome's account of it. */
#pragma once

#include "outcome.h"
#include "output.h"

struct saver {
	struct outcome *outcome;
	struct output output;
	struct sinkd_reader *reader;
	struct sinkd_writer *writer;
	unsigned verbosity;
	bool described; /* a SEGMENT has been saved */
	bool ended;     /* by END or by an error */
};

/* For sinkd_writer_new and sinkd_convert. */
unsigned saver_flags(const struct options *options);

/* Takes the reader, even on failure, and opens the prepared output. */
int saver_begin(struct saver *saver, struct sinkd_reader *reader, const struct options *options,
		struct sinkd_error *error);

/* Saves a bounded number of the frames that are waiting. Errors go to the outcome. True if more may wait. */
bool saver_pump(struct saver *saver);

/* Makes the file valid, however far the stream came. */
void saver_finish(struct saver *saver);

void saver_done(struct saver *saver);
