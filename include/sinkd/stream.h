/* SPDX-License-Identifier: MIT */
/*
 * The sinkd stream format: a header, then frames. Integers are little-endian.
 *
 * Every payload that has a structure begins with that structure's size, so that a later version can
 * append fields. Whatever follows the structure starts at that size, not at sizeof.
 */
#ifndef SINKD_STREAM_H
#define SINKD_STREAM_H

#include <stdint.h>

#define SINKD_STREAM_MAGIC "SINKDSTR"
#define SINKD_STREAM_VERSION 1U

/* A payload is followed by zeros up to a multiple of this, which its length does not count. */
#define SINKD_FRAME_ALIGN 8U
#define SINKD_FRAME_LENGTH_MAX ((1U << 30) + (1U << 20))

struct sinkd_wire_header {
	char magic[8];
	uint32_t version;
	uint32_t size; /* of this header */
};

enum sinkd_frame_type {
	SINKD_FRAME_SEGMENT = 1,
	SINKD_FRAME_RECORDS = 2,
	SINKD_FRAME_CHUNK = 3,
	SINKD_FRAME_WINDOW = 4,
	SINKD_FRAME_GAP = 5,
	SINKD_FRAME_END = 6,
	SINKD_FRAME_HOST = 7,
	SINKD_FRAME_ORIGIN = 8,
	SINKD_FRAME_TRIGGER = 9,
};

/* A reader that does not know the type must stop instead of skipping it. */
#define SINKD_FRAME_CRITICAL 0x1U

/* Heads each frame, and each section within a SEGMENT. */
struct sinkd_wire_frame {
	uint16_t type;
	uint16_t flags;
	uint32_t length;
};

/* SEGMENT: all that is needed to decode the frames after it. Sections follow the structure. */

#define SINKD_SEGMENT_CPU_WIDE 0x01U
#define SINKD_SEGMENT_INHERIT 0x02U
#define SINKD_SEGMENT_KERNEL 0x04U
#define SINKD_SEGMENT_PID_NAMESPACE 0x08U /* the target is not in the initial PID namespace */
#define SINKD_SEGMENT_FLIGHT 0x10U

struct sinkd_wire_segment {
	uint32_t size;
	uint32_t flags;
	uint64_t monotonic_nsec; /* when the events were opened, on both clocks */
	uint64_t realtime_nsec;
	uint32_t generation; /* counts grants: event ids and AUX offsets start afresh in each */
	uint32_t pmu_type;
	uint32_t cpus_possible;
	uint32_t cpus_online;
	uint32_t pid; /* of the target; 0 when CPU-wide */
	uint32_t tid;
	char release[64]; /* of the kernel; NUL-padded like every fixed-size string here */
};

enum sinkd_section_type {
	SINKD_SECTION_EVENT = 1,     /* one per attr: cs_etm first, then tracking, then sampling events */
	SINKD_SECTION_TRACER = 2,    /* one per traced CPU */
	SINKD_SECTION_TIME_CONV = 3, /* a whole PERF_RECORD_TIME_CONV, if the kernel offers one */
	SINKD_SECTION_TASKS = 4,     /* as RECORDS: the names and executable mappings so far */
};

/* Followed by a perf_event_attr of attr_size bytes (a multiple of 8), then n_ids 64-bit event ids. */
struct sinkd_wire_event {
	uint32_t size;
	uint32_t attr_size;
	uint32_t n_ids;
	uint32_t reserved;
	char name[64];
};

enum sinkd_tracer_kind {
	SINKD_TRACER_ETM4 = 1,
	SINKD_TRACER_ETE = 2,
};

struct sinkd_wire_tracer {
	uint32_t size;
	uint32_t cpu;
	uint32_t kind;    /* enum sinkd_tracer_kind */
	uint32_t sink_id; /* the kernel's hash of the sink's name */
	uint32_t trcconfigr;
	uint32_t trcidr0;
	uint32_t trcidr1;
	uint32_t trcidr2;
	uint32_t trcidr8;
	uint32_t trcauthstatus;
	uint32_t trcdevarch;
	int32_t ts_source;
	char sink[32];
};

/*
 * RECORDS: perf records back to back, in time order: side-band records and samples, but never AUX or
 * AUX_OUTPUT_HW_ID, which a CHUNK stands for. They precede the chunks that they explain. MMAP2 carries
 * a build-id where the kernel gave one. Every record but a sample ends in this trailer.
 */
struct sinkd_wire_sample_id {
	uint32_t pid;
	uint32_t tid;
	uint64_t time; /* perf's clock; 0 in a synthesized record */
	uint32_t cpu;
	uint32_t reserved;
	uint64_t id;
};

/* CHUNK: one whole AUX record. Followed by n_sources sinkd_wire_source, then the trace bytes. */
struct sinkd_wire_chunk {
	uint32_t size;
	uint32_t n_sources;
	uint64_t aux_offset;
	uint64_t aux_size;
	uint64_t aux_flags;                 /* PERF_AUX_FLAG_*, which tell raw trace from formatted */
	struct sinkd_wire_sample_id sample; /* the AUX record's own; its cpu is the ring's */
	uint32_t sink_id;
	uint32_t reserved;
};

/* A CPU whose trace may be in the chunk. It has no size field, so it never grows. */
struct sinkd_wire_source {
	uint32_t cpu;
	uint32_t trace_id;
};

/* WINDOW: a Start, or a Stop. A Stop follows the last chunk of its window. */
struct sinkd_wire_window {
	uint32_t size;
	uint32_t started;
	uint64_t monotonic_nsec;
};

enum sinkd_gap_cause {
	SINKD_GAP_UNKNOWN = 0,
	SINKD_GAP_SINK_WRAP = 1,       /* the sink overwrote trace before it was drained */
	SINKD_GAP_RING_FULL = 2,       /* the AUX ring had no room */
	SINKD_GAP_SLOW_READER = 3,     /* this reader fell behind the log */
	SINKD_GAP_DRAIN_WINDOW = 4,    /* the target ran while tracing was off for a drain */
	SINKD_GAP_CONTENTION = 5,      /* someone outside sinkd had the sink */
	SINKD_GAP_UNTRACED_CPU = 6,    /* the target ran on a CPU that the lease does not cover */
	SINKD_GAP_PRIVILEGED_EXEC = 7, /* a task ran a setuid or unreadable program */
	SINKD_GAP_YIELDED = 8,         /* a background lease stepped aside */
	SINKD_GAP_CPU_OFFLINE = 9,
	SINKD_GAP_SINK_RACE = 10,    /* tasks on several CPUs stopped or started on one sink together */
	SINKD_GAP_RECORDS_LOST = 11, /* side-band records or samples were dropped */
	SINKD_GAP_LATE_READER = 12,  /* the log had dropped this trace before the reader came */
	SINKD_GAP_WITHHELD = 13,     /* captured, but the caller may no longer see it */
	SINKD_GAP_CAPTURE_FAILED = 14,
	SINKD_GAP_CUT_SHORT = 15, /* it ended before its target did, and its user had not asked for that */
	SINKD_GAP_CHILDREN_ALIVE = 16, /* the target exited while its traced children ran on */
	SINKD_GAP_SINK_PAUSE = 17, /* a TRBE stopped for a few instructions, until its interrupt was served */
	SINKD_GAP_LEFT_OUT = 18,   /* a process of the target could not be traced; the text names it */
	SINKD_GAP_LATE_TASK = 19,  /* a process came into the target, and ran before it was traced */
	SINKD_GAP_RETARGETED = 20, /* the events were opened afresh, to be rid of a process that had left */
	SINKD_GAP_RESTART = 21,    /* sinkd was restarted or crashed, and the lease went on afterwards */
};

#define SINKD_GAP_POSSIBLE 0x1U /* trace may be missing; without the flag, it is */
#define SINKD_CPU_ANY UINT32_MAX

/* GAP: followed by UTF-8 text that says more, possibly empty and without a NUL. */
struct sinkd_wire_gap {
	uint32_t size;
	uint32_t cause; /* enum sinkd_gap_cause */
	uint32_t flags;
	uint32_t cpu;
	uint64_t monotonic_nsec;
	uint64_t duration_nsec; /* 0 if not known */
	uint64_t bytes;         /* 0 if not known */
};

enum sinkd_reason {
	SINKD_REASON_NONE = 0, /* the lease goes on: a snapshot ended, or the reader left */
	SINKD_REASON_RELEASED = 1,
	SINKD_REASON_TARGET_EXITED = 2,
	SINKD_REASON_OWNER_EXITED = 3,
	SINKD_REASON_TIMED_OUT = 4,
	SINKD_REASON_EXPIRED = 5,
	SINKD_REASON_BUDGET = 6,
	SINKD_REASON_REVOKED = 7,
	SINKD_REASON_ACCESS_LOST = 8,
	SINKD_REASON_FAILED = 9,
	SINKD_REASON_SHUTDOWN = 10,
	SINKD_REASON_UNKNOWN = 255, /* never sent: what a client makes of a reason newer than itself */
};

enum sinkd_completeness {
	SINKD_COMPLETE = 0,
	SINKD_POSSIBLE_GAPS = 1,
	SINKD_GAPS = 2,
};

/* END: the last frame, followed by text as in GAP. The totals count what this stream carried. */
struct sinkd_wire_end {
	uint32_t size;
	uint32_t reason;       /* enum sinkd_reason */
	uint32_t completeness; /* enum sinkd_completeness */
	uint32_t reserved;
	uint64_t monotonic_nsec;
	uint64_t bytes; /* of trace */
	uint64_t chunks;
	uint64_t gaps;
};

/*
 * HOST: what a decoder on another machine needs from the traced one. libsinkd puts it before the first
 * SEGMENT when it saves a live stream; the daemon never sends it. Followed by the vdso's ELF image.
 */
struct sinkd_wire_host {
	uint32_t size;
	uint32_t kernel_build_id_size; /* 0 unless the kernel is traced or sampled */
	uint64_t kernel_text;          /* the address of _stext; likewise, and 0 if it is hidden */
	uint8_t kernel_build_id[20];
	uint32_t reserved;
};

/*
 * ORIGIN: where the recording was made, and by what command. libsinkd writes it after HOST; the daemon never
 * sends it. Followed by the words of the command line, each of which ends in a NUL.
 */
struct sinkd_wire_origin {
	uint32_t size;
	uint32_t reserved;
	char host_name[64];
};

enum sinkd_trigger_kind {
	SINKD_TRIGGER_UNKNOWN = 0,
	SINKD_TRIGGER_CRASH = 1, /* a task got a signal that dumps core */
	SINKD_TRIGGER_CALL = 2,  /* a function was entered */
	SINKD_TRIGGER_SLOW = 3,  /* a function returned from a call that took too long */
};

/*
 * TRIGGER: why a snapshot was kept. It is that snapshot's first frame. Followed by the trigger's name, as
 * text.
 */
struct sinkd_wire_trigger {
	uint32_t size;
	uint32_t kind;   /* enum sinkd_trigger_kind */
	uint64_t number; /* of the snapshot, from 1 on in each lease */
	uint32_t pid;
	uint32_t tid;
	uint32_t signal; /* of a crash */
	uint32_t reserved;
	/* Of the function that was called, or where a slow call returned to; 0 for a crash. */
	uint64_t address;
	uint64_t time; /* perf's clock */
	uint64_t realtime_nsec;
	uint64_t duration_nsec; /* of a slow call */
};

#endif
