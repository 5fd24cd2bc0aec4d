/* SPDX-License-Identifier: MIT */
/* A perf.data's header, and its records by their place in the file. */
#pragma once

#include "format.h"
#include "kernel-records.h"

struct perf_file {
	int fd;
	uint64_t size;
	uint64_t data_start;
	uint64_t data_end;
	bool unfinished; /* its writer never came to the end */
	bool from_sinkd;
	enum sinkd_completeness stated_completeness; /* by libsinkd */

	uint64_t trailer_fields; /* the PERF_SAMPLE_ bits that end the first event's records */
	struct buffer trailers;  /* the same by event id, if the events differ */
	struct buffer build_ids; /* by path */
	struct arena arena;

	uint8_t window[128 * KIB]; /* the part of the file that was read last */
	uint64_t window_start;
	size_t window_size;
};

/* Lasts until the next one is read. */
struct perf_record {
	struct perf_event_header header;
	struct frame_cursor body; /* without the header and the trailer */
	struct origin origin;
	uint32_t padding; /* in an AUX record by libsinkd: how many bytes it has put after the trace */
};

/* Takes the fd, even if it fails. */
int perf_file_open(struct perf_file *file, int fd, struct sinkd_error *error);
void perf_file_done(struct perf_file *file);

/* 1 with a record, or 0 if the data ends before the record does. */
int perf_file_read(struct perf_file *file, uint64_t place, struct perf_record *ret,
		   struct sinkd_error *error);

/*
 * From the file's table, for a mapping that has none of its own. Its size is 0 if the table has none either.
 */
struct build_id perf_file_find_build_id(const struct perf_file *file, const char *path);

#define report_damaged_file(error, what) report_bad_stream(error, "the perf.data is damaged: " what)
