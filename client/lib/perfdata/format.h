/* SPDX-License-Identifier: MIT */
/*
 * perf.data as libsinkd lays it out:
 *
 *   struct file_head    perf's header, and a notes that perf skips
 *   attrs and their ids
 *   spare room          so that the preamble can grow backwards
 *   preamble            TIME_CONV and AUXTRACE_INFO: perf's data section starts here
 *   records             only ever appended
 *   trailer             records that finalising adds: epilogues, and a loss if the file was cut short
 *   features            made from the head and the records, when the file is finalised
 *
 * The head and the preamble are brought up to date before any record that depends on them. So a file that
 * was cut short anywhere holds all that finalising needs, and finalising it later is the same as finishing
 * it.
 */
#pragma once

#include "parse.h"

#define PERF_MAGIC "PERFILE2"
#define NOTES_MAGIC "SINKDPF1"

/* perf 6.1 refuses a larger attr. No decoder needs the fields beyond. */
#define FILE_ATTR_SIZE 128U

/* Every event has the one id EVENT_ID(index), whatever its grants and CPUs were given. */
#define EVENT_ID(index) ((uint64_t)(index) + 1)

#define MISC_BUILD_ID_SIZE 0x8000U

enum {
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
};

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_EVENT_DESC = 12,
	FEATURE_AUXTRACE = 18,
};

struct file_section {
	uint64_t offset;
	uint64_t size;
};

struct file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size;
	struct file_section attrs;
	struct file_section data; /* its size is 0 until the file is finalised */
	struct file_section event_types;
	uint64_t features[4];
};

struct file_attr {
	uint8_t attr[FILE_ATTR_SIZE];
	struct file_section ids;
};

/* What the records cannot tell. Later releases must go on reading this layout. */
struct recovery_notes {
	char magic[8];
	uint64_t records_offset;
	uint64_t records_end; /* where the trailer starts; 0 until finalising begins */
	uint32_t cpus_possible;
	uint32_t cpus_online;
	char release[64];
	char event_names[EVENTS_MAX][64];

	uint64_t windows;
	uint64_t gaps_by_cause[SINKD_GAP_CAUSE_SLOTS];
	uint64_t lost_bytes;
	uint64_t lost_nsec;
	uint64_t anonymous_mappings;
	uint8_t completeness;
	uint8_t pid_namespace;
	uint8_t ended;
	uint8_t reason;
	uint32_t reserved;
};

struct file_head {
	struct file_header header;
	struct recovery_notes notes;
};

/* The size counts the chunk's tail, whose own size is in sample.reserved. */
struct record_aux {
	struct perf_event_header header;
	uint64_t offset;
	uint64_t size;
	uint64_t flags;
	struct sinkd_wire_sample_id sample;
};

/* The low byte is the trace ID. Formatted trace also has this version, and its sink above the ID. */
#define HW_ID_PER_SINK (UINT64_C(1) << 56)
#define HW_ID_SINK_SHIFT 8

struct record_hw_id {
	struct perf_event_header header;
	uint64_t hw_id;
	struct sinkd_wire_sample_id sample;
};

/* The trace follows, and is counted in size but not in header.size. */
struct record_auxtrace {
	struct perf_event_header header;
	uint64_t size;
	uint64_t offset;
	uint64_t reference;
	uint32_t index;
	uint32_t tid;
	uint32_t cpu;
	uint32_t reserved;
};

/* The path follows. */
struct build_id_entry {
	struct perf_event_header header;
	int32_t pid;
	uint8_t bytes[BUILD_ID_MAX];
	uint8_t size;
	uint8_t reserved[3];
};

#define RECORD_HEADER(record_type, record)                    \
	{                                                     \
		.type = (record_type), .size = sizeof(record) \
	}

static inline struct sinkd_wire_sample_id taskless_sample(uint32_t cpu, uint64_t time)
{
	return (struct sinkd_wire_sample_id){UINT32_MAX, UINT32_MAX, time, cpu, 0, EVENT_ID(0)};
}

/* For trace that starts at this place in the file. perf credits the thread until the trace says otherwise. */
static inline struct record_auxtrace auxtrace_record(uint32_t cpu, uint32_t tid, uint64_t place,
						     uint64_t size)
{
	return (struct record_auxtrace){
		.header = RECORD_HEADER(RECORD_AUXTRACE, struct record_auxtrace),
		.size = size,
		.offset = place,
		.reference = place,
		.index = cpu,
		.tid = tid,
		.cpu = cpu,
	};
}

/* An empty, truncated AUX record: the kernel's own way to say that trace was lost, which perf counts. */
static inline struct record_aux loss_record(uint32_t cpu, uint64_t time)
{
	return (struct record_aux){
		.header = RECORD_HEADER(PERF_RECORD_AUX, struct record_aux),
		.flags = PERF_AUX_FLAG_TRUNCATED,
		.sample = taskless_sample(cpu, time),
	};
}
