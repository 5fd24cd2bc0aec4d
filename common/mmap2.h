/* SPDX-License-Identifier: MIT */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define BUILD_ID_MAX 20U

/* PERF_RECORD_MMAP2. The path follows. PERF_RECORD_MMAP has its path straight after the offset. */
struct record_mmap2 {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t address;
	uint64_t size;
	uint64_t offset;
	union {
		struct {
			uint32_t major;
			uint32_t minor;
			uint64_t number;
			uint64_t generation;
		} inode;
		struct {
			uint8_t size;
			uint8_t reserved[3];
			uint8_t bytes[BUILD_ID_MAX];
		} build_id;
	};
	uint32_t protection;
	uint32_t flags;
};
