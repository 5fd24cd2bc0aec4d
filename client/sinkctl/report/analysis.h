/* SPDX-License-Identifier: MIT */
/* Decodes the recording that the command line names, and tells the user what that leaves out. */
#pragma once

#include <sinkd/decode.h>

#include "array.h"
#include "message.h"
#include "options.h"

struct analysis {
	const struct options *options;
	const char *input; /* its name, for messages */
	struct sinkd_decoder *decoder;
	const struct sinkd_decode_status *status;
	const struct sinkd_thread *thread; /* after the run: the one that --thread names, or NULL */
	struct sinkd_profile *profile;
	struct sinkd_error damage; /* that ended the run early; what came before it is still shown */

	sinkd_trace_fn callback;
	void *userdata;
};

int analysis_open(struct analysis *analysis, const struct options *options, struct sinkd_error *error);
void analysis_done(struct analysis *analysis);

/* Decodes it all. The callback may be NULL, and gets the events of --thread alone if that is given. */
int analysis_run(struct analysis *analysis, unsigned mask, sinkd_trace_fn callback, void *userdata,
		 struct sinkd_error *error);

/* After the run. Sets the profile, of --thread or else of all threads. */
int analysis_make_profile(struct analysis *analysis, struct sinkd_error *error);

bool analysis_covers_thread(const struct analysis *analysis, const struct sinkd_thread *thread);
/* True without --binary. */
bool analysis_covers_binary(const struct analysis *analysis, const struct sinkd_binary *binary);

/* Prints the warnings, and the error if the result is negative. Yields the exit status. */
int analysis_conclude(const struct analysis *analysis, int result, const struct sinkd_error *error);

/* The item at this index of an array that grows with zeros as needed. NULL without memory. */
#define ARRAY_SLOT(type, buffer, index) ((type *)array_slot(buffer, sizeof(type), index))
uint8_t *array_slot(struct buffer *buffer, size_t item_size, size_t index);

static inline const char *file_name_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

#define error_set_oom(error) error_set(error, SINKD_ERROR_FAILED, -ENOMEM, "out of memory")
