/* SPDX-License-Identifier: MIT */
/* Reads a stream, frame by frame. Include <sinkd/sinkd.h>; <sinkd/stream.h> has the constants. */
#ifndef SINKD_READER_H
#define SINKD_READER_H

#include <sinkd/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perf_event_attr;

struct sinkd_event {
	const char *name;
	const struct perf_event_attr *attr; /* attr_size bytes */
	size_t attr_size;
	const uint64_t *ids;
	size_t n_ids;
};

/* One CPU's tracer, with the registers that configure a decoder. Its trace ID comes with each chunk. */
struct sinkd_tracer {
	uint32_t cpu;
	enum sinkd_tracer_kind kind;
	uint32_t trcconfigr;
	uint32_t trcidr0;
	uint32_t trcidr1;
	uint32_t trcidr2;
	uint32_t trcidr8;
	uint32_t trcauthstatus;
	uint32_t trcdevarch;
	int32_t ts_source;
	uint32_t sink_id;
	const char *sink;
};

struct sinkd_segment {
	uint32_t flags;      /* SINKD_SEGMENT_* */
	uint32_t generation; /* counts the lease's grants */
	uint64_t monotonic_nsec;
	uint64_t realtime_nsec;
	uint32_t pmu_type;
	uint32_t cpus_possible;
	uint32_t cpus_online;
	uint32_t pid; /* 0 unless the target is one process or thread */
	uint32_t tid;
	const char *release;                     /* of the kernel */
	const struct sinkd_event *const *events; /* cs_etm first */
	size_t n_events;
	const struct sinkd_tracer *const *tracers;
	size_t n_tracers;
	const uint8_t *time_conv; /* a whole PERF_RECORD_TIME_CONV, or NULL; since 1.1 */
	size_t time_conv_size;
};

/* Executable memory of a traced process. */
struct sinkd_mapping {
	uint32_t pid; /* UINT32_MAX for the kernel */
	uint32_t tid;
	uint64_t address;
	uint64_t size;
	uint64_t offset;
	const char *path; /* any bytes, and not to be trusted; may be a name such as "[vdso]" */
	bool anonymous;   /* no file holds its code */
	uint8_t build_id[20];
	size_t build_id_size; /* 0 if not known */
};

/* A decoder must be reset before each chunk. */
struct sinkd_chunk {
	const uint8_t *data; /* NULL if a writer has consumed it */
	size_t size;
	bool raw;           /* one CPU's bare trace, and not formatter frames */
	uint64_t aux_flags; /* PERF_AUX_FLAG_* */
	uint64_t aux_offset;
	uint64_t time; /* perf's clock */
	uint32_t cpu;
	uint32_t pid; /* of the task that ran last */
	uint32_t tid;
	uint32_t sink_id;
	const struct sinkd_wire_source *sources;   /* the CPUs whose trace it may hold, and their trace IDs */
	const struct sinkd_tracer *const *tracers; /* one for each source */
	size_t n_sources;
};

struct sinkd_window {
	bool started;
	uint64_t monotonic_nsec;
};

struct sinkd_gap {
	enum sinkd_gap_cause cause;
	bool possible; /* trace may be missing; otherwise it is */
	uint32_t cpu;  /* or SINKD_CPU_ANY */
	uint64_t monotonic_nsec;
	uint64_t duration_nsec; /* 0 if not known */
	uint64_t bytes;         /* likewise */
	const char *message;    /* printable */
};

struct sinkd_end {
	enum sinkd_reason reason;
	enum sinkd_completeness completeness;
	uint64_t monotonic_nsec;
	uint64_t bytes;
	uint64_t chunks;
	uint64_t gaps;
	const char *message; /* printable */
};

/* Why a snapshot was kept. Since 1.1. */
struct sinkd_trigger {
	enum sinkd_trigger_kind kind;
	const char *name; /* printable */
	uint64_t number;  /* of the snapshot */
	uint32_t pid;
	uint32_t tid;
	uint32_t signal; /* of a crash */
	/* Of the function that was called, or where a slow call returned to; 0 for a crash. */
	uint64_t address;
	uint64_t time; /* perf's clock */
	uint64_t realtime_nsec;
	uint64_t duration_nsec; /* of a slow call */
};

/* Belongs to its reader, and lasts until that is next read. Members that do not apply are NULL or 0. */
struct sinkd_frame {
	enum sinkd_frame_type type;
	const struct sinkd_segment *segment; /* the one in force, for any type; lasts until the next one */
	const struct sinkd_chunk *chunk;
	const struct sinkd_window *window;
	const struct sinkd_gap *gap;
	const struct sinkd_end *end;
	const uint8_t *records; /* SEGMENT and RECORDS: whole perf records, back to back */
	size_t records_size;
	const struct sinkd_mapping *const *mappings; /* the executable mappings among those records */
	size_t n_mappings;
	const struct sinkd_trigger *trigger; /* since 1.1 */
};

/* What a stream has carried so far. */
struct sinkd_totals {
	uint64_t bytes; /* of trace */
	uint64_t chunks;
	uint64_t windows; /* Starts */
	uint64_t gaps;
	uint64_t gaps_by_cause[SINKD_GAP_CAUSE_SLOTS];
	uint64_t lost_bytes; /* as far as the gaps say */
	uint64_t lost_nsec;
	enum sinkd_completeness completeness; /* also SINKD_GAPS for a bad stream, or one without trace */
	uint64_t anonymous_mappings;          /* executable ones, which perf cannot decode */
	bool pid_namespace;                   /* a traced task is not in the initial one */
	bool ended;                           /* END has come; reason and message are then its own */
	enum sinkd_reason reason;
	const char *message;
	/* From sinkd_convert and sinkd_lease_save, the text of sinkd_writer_get_warning; otherwise "". */
	const char *warning;
};

/* Reads from a pipe, socket or file, blocking or not as the fd is. */
SINKD_PUBLIC int sinkd_reader_new(int fd, struct sinkd_reader **ret, struct sinkd_error *error);
SINKD_PUBLIC void sinkd_reader_free(struct sinkd_reader *reader);

/*
 * Declares that the stream is being captured on this machine now, as a lease's own readers know already.
 * A writer then looks for its binaries through the traced processes, and adds the vdso and the kernel.
 * Call it before sinkd_writer_new, for a stream that you pass along yourself.
 */
SINKD_PUBLIC void sinkd_reader_set_local(struct sinkd_reader *reader);
/* Since 1.1. */
SINKD_PUBLIC bool sinkd_reader_is_local(const struct sinkd_reader *reader);

/*
 * The ELF image of the traced machine's vdso, or NULL if the stream has none. Ask once the first SEGMENT has
 * come. The image lasts until the reader is next read. Since 1.1.
 */
SINKD_PUBLIC const uint8_t *sinkd_reader_get_vdso(const struct sinkd_reader *reader, size_t *ret_size);

/* The reader keeps this fd. It never reads past the current frame, so the fd is readable while more wait. */
SINKD_PUBLIC int sinkd_reader_get_fd(const struct sinkd_reader *reader);
/* Sets O_NONBLOCK, which every copy of the fd shares. */
SINKD_PUBLIC int sinkd_reader_set_nonblocking(struct sinkd_reader *reader, bool nonblocking,
					      struct sinkd_error *error);

/*
 * 1 with a frame, or 0 when called after END. After SINKD_ERROR_AGAIN (-EAGAIN or -EINTR), call it again.
 * Other errors are final, and every frame before them is good; SINKD_ERROR_CUT_SHORT is one. A stream
 * that ended early has a GAP frame with SINKD_GAP_CUT_SHORT, which the reader adds if it must.
 */
SINKD_PUBLIC int sinkd_reader_next(struct sinkd_reader *reader, const struct sinkd_frame **ret,
				   struct sinkd_error *error);

/* The reader's own, and kept up to date. */
SINKD_PUBLIC const struct sinkd_totals *sinkd_reader_get_totals(const struct sinkd_reader *reader);

/* Tells a decoder what each traced thread has mapped. NULL without memory, which update then reports. */
SINKD_PUBLIC struct sinkd_maps *sinkd_maps_new(void);
SINKD_PUBLIC void sinkd_maps_free(struct sinkd_maps *maps);
/* Give it every frame, in order. It follows mappings, threads and forks, and starts afresh at a SEGMENT. */
SINKD_PUBLIC int sinkd_maps_update(struct sinkd_maps *maps, const struct sinkd_frame *frame,
				   struct sinkd_error *error);
/* The newest mapping at this address, or NULL. It lasts until the next SEGMENT is given to update. */
SINKD_PUBLIC const struct sinkd_mapping *sinkd_maps_find(const struct sinkd_maps *maps, uint32_t tid,
							 uint64_t address);

#ifdef __cplusplus
}
#endif

#endif
