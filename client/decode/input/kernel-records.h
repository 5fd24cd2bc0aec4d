/* SPDX-License-Identifier: MIT */
/* Parses the kernel's records of tasks and mappings. */
#pragma once

#include "input.h"

/* Where and when a record was made. */
struct origin {
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t time;
};

struct kernel_record {
	struct item item; /* a mapping lacks its binary */
	const char *path; /* of a mapping, within the record; NULL if it is anonymous */
	struct build_id id;
};

/*
 * The body is the record without its header and trailer. 1 if it matters to a decoder, 0 if not, or -EBADMSG.
 */
int kernel_record_parse(const struct perf_event_header *header, struct frame_cursor body,
			struct origin origin, struct kernel_record *ret);

struct time_conversion kernel_record_parse_time_conversion(struct frame_cursor body);
