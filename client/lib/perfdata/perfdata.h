/* SPDX-License-Identifier: MIT */
/* Turns a reader's frames into a perf.data. format.h has the layout. */
#pragma once

#include "binaries.h"
#include "destination.h"

#define WARNING_SIZE 2048

struct perfdata;

int perfdata_check_output(int fd, struct sinkd_error *error);

/* Empties the output. The reader and the output must outlive the result. */
int perfdata_new(struct sinkd_reader *reader, struct destination *destination, unsigned flags,
		 struct perfdata **ret, struct sinkd_error *error);
void perfdata_free(struct perfdata *file);

/* Writes as much of the open frame as is in memory, loading more if it must. The rest is for the output. */
int perfdata_begin_frame(struct perfdata *file, struct sinkd_error *error);
/* Due after a frame is closed. */
int perfdata_end_frame(struct perfdata *file, struct sinkd_error *error);
int perfdata_finish(struct perfdata *file, struct sinkd_error *error);

const char *perfdata_get_warning(struct perfdata *file);
