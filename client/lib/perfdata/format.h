/* SPDX-License-Identifier: MIT */
/*
 * perf.data as libsinkd lays it out:
 *
 *   struct file_head    perf's header, and recovery notes that perf skips
 *   attrs and their ids
 *   struct file_origin  with the command line after it; files from libsinkd 1.0 have none
 *   spare room          so that the preamble can grow backwards
 *   preamble            TIME_CONV and AUXTRACE_INFO: perf's data section starts here
 *   records             only ever appended
 *   trailer             records that finalising adds: epilogues, blanked ranges, and a loss if cut short
 *   feature sections    made from all of the above, when the file is finalised
 *
 * The head and the preamble are brought up to date before any record that depends on them. So a file that
 * was cut short anywhere holds all that finalising needs, and repairing it is the same as finishing it.
 */
#pragma once

#include "parse.h"

#define PERF_MAGIC "PERFILE2"
#define NOTES_MAGIC "SINKDPF1"

/* perf 6.1 refuses a larger attr. No decoder needs the fields beyond. */
#define FILE_ATTR_SIZE 128U

/* Every event has the one id EVENT_ID(index), whatever its grants and CPUs were given. */
#define EVENT_ID(index) ((uint64_t)(index) + 1)

enum {
	RECORD_EVENT_TYPE = 65, /* obsolete, so that perf skips it without a word */
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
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

/* What a repair needs and cannot learn from the records. Later releases must go on reading this layout. */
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
	uint32_t origin_size; /* with the command line; 0 for none */
};

struct file_head {
	struct file_header header;
	struct recovery_notes notes;
};

struct file_origin {
	uint64_t realtime_nsec; /* one moment on both clocks */
	uint64_t monotonic_nsec;
	char host_name[64];
};

/* A mapping that the writer itself makes. */
struct named_mapping {
	struct record_mmap2 map;
	char path[24];
	struct sinkd_wire_sample_id sample;
};

/* The size counts the chunk's tail, whose own size is in sample.reserved. */
struct record_aux {
	struct perf_event_header header;
	uint64_t offset;
	uint64_t size;
	uint64_t flags;
	struct sinkd_wire_sample_id sample;
};

/* A hw_id's low byte is the trace ID. For formatted trace it also has this bit, and the sink above the ID. */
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

#define TRIGGER_MAGIC "SINKDTRG"
#define TRIGGER_NAME_SIZE 1024

/* A TRIGGER frame, as a RECORD_EVENT_TYPE. Later releases may add to its end. */
struct record_trigger {
	struct perf_event_header header;
	char magic[8];
	char name[TRIGGER_NAME_SIZE];
	struct sinkd_wire_trigger trigger;
};

#define FEATURE_BUILD_ID 2
#define MISC_BUILD_ID_SIZE 0x8000U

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

static inline size_t file_event_count(const struct file_head *head)
{
	return head->header.attrs.size / sizeof(struct file_attr);
}

static inline uint64_t file_origin_offset(const struct file_head *head)
{
	return sizeof(*head) + file_event_count(head) * (sizeof(struct file_attr) + sizeof(uint64_t));
}

static inline struct sinkd_wire_sample_id taskless_sample(uint32_t cpu, uint64_t time)
{
	return (struct sinkd_wire_sample_id){UINT32_MAX, UINT32_MAX, time, cpu, 0, EVENT_ID(0)};
}

/* "place" is the trace's offset in the file. perf credits the trace to tid until it names another thread. */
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
