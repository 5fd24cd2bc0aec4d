/* SPDX-License-Identifier: MIT */
/* Turns a reader's frames into a perf.data. format.h has the layout. */
#pragma once

#include "binaries.h"
#include "destination.h"

struct perfdata;

int perfdata_check_output(int fd, struct sinkd_error *error);

/* Empties the file. The reader and the destination must outlive the result. */
int perfdata_new(struct sinkd_reader *reader, struct destination *destination, unsigned flags,
		 struct perfdata **ret, struct sinkd_error *error);
void perfdata_free(struct perfdata *file);

/* Writes the part of the open frame that is in memory. The caller moves the rest to the destination. */
int perfdata_begin_frame(struct perfdata *file, struct sinkd_error *error);
/* Call it after each frame is closed. */
int perfdata_end_frame(struct perfdata *file, struct sinkd_error *error);
int perfdata_finish(struct perfdata *file, struct sinkd_error *error);

const char *perfdata_get_warning(struct perfdata *file);
