/* SPDX-License-Identifier: MIT */
#include "synthetic.h"

#include <err.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "fileio.h"

#define TICKS_CALL 0x4000f4U
#define TICKS_RETURN 0x4000f8U
#define TICKS_TICK 0x400118U

#define PMU_TYPE 9
#define FORMATTER_FRAME 16U

enum event {
	EVENT_TRACE,
	EVENT_TRACKING,
	EVENT_SAMPLING,
};

const uint8_t ticks_build_id[20] = {0x7b, 0x93, 0x79, 0xab, 0x8a, 0xc6, 0xe9, 0x28, 0xcb, 0x7e,
				    0x44, 0x31, 0xeb, 0x9b, 0xaa, 0x02, 0x7e, 0x30, 0x23, 0xf0};

#define PUT(buffer, value) buffer_append(buffer, &(value), sizeof(value))

void synthetic_done(struct synthetic *stream)
{
	buffer_done(&stream->bytes);
}

static struct buffer *start(struct synthetic *stream)
{
	if (stream->bytes.size == 0)
		frame_put_stream_header(&stream->bytes);
	return &stream->bytes;
}

static uint64_t event_id(const struct synthetic *stream, enum event event)
{
	return 1000 * (stream->generation + 1) + event;
}

static uint32_t sink_of(const struct synthetic *stream, unsigned cpu)
{
	return 0xabc0 + (stream->cpus_per_sink > 0 ? cpu / stream->cpus_per_sink : 0);
}

static struct sinkd_wire_sample_id trailer(struct synthetic *stream, uint32_t pid, unsigned cpu, bool timed)
{
	return (struct sinkd_wire_sample_id){pid, pid, timed ? stream->time += 1000 : 0,
					     cpu, 0,   event_id(stream, EVENT_TRACKING)};
}

static void append_record(struct buffer *out, uint32_t type, uint16_t misc, const void *body, size_t size,
			  const char *text, struct sinkd_wire_sample_id id)
{
	size_t text_size = text ? strlen(text) + 1 : 0;
	struct perf_event_header header = {
		type, misc | PERF_RECORD_MISC_USER,
		(uint16_t)(sizeof(header) + size + align_up(text_size, 8) + sizeof(id))};

	PUT(out, header);
	buffer_append(out, body, size);
	buffer_append(out, text, text_size);
	buffer_align(out, 8);
	PUT(out, id);
}

static void append_mapping(struct buffer *out, uint64_t address, const char *path, const uint8_t *build_id,
			   struct sinkd_wire_sample_id id)
{
	struct {
		uint32_t pid, tid;
		uint64_t address, size, offset;
		uint32_t build_id_size;
		uint8_t build_id[20];
		uint32_t protection, flags;
	} body = {id.pid,     id.tid, address, 4096, 0, build_id ? 20 : 0, {0}, PROT_READ | PROT_EXEC,
		  MAP_PRIVATE};

	if (build_id)
		memcpy(body.build_id, build_id, sizeof(body.build_id));
	append_record(out, PERF_RECORD_MMAP2, build_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0, &body,
		      sizeof(body), path, id);
}

static void append_event(struct synthetic *stream, enum event event, const char *name, uint32_t type,
			 uint64_t config)
{
	/* As large as the attr of Linux 6.3, which perf 6.1 would refuse. */
	union {
		struct perf_event_attr fields;
		uint8_t bytes[136];
	} attr = {.bytes = {0}};
	struct sinkd_wire_event wire = {.size = sizeof(wire), .attr_size = sizeof(attr.bytes), .n_ids = 1};
	uint64_t id = event_id(stream, event);

	attr.fields = (struct perf_event_attr){
		.type = type,
		.size = sizeof(attr.bytes),
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
		.exclude_kernel = 1,
		.enable_on_exec = stream->on_exec,
	};
	(void)snprintf(wire.name, sizeof(wire.name), "%s", name);

	size_t at = frame_begin(&stream->bytes, SINKD_SECTION_EVENT);
	PUT(&stream->bytes, wire);
	PUT(&stream->bytes, attr.bytes);
	PUT(&stream->bytes, id);
	frame_end(&stream->bytes, at);
}

/* The registers are a Cortex-A53's, or an ETE's with the same features. */
static void append_tracer(struct synthetic *stream, unsigned cpu)
{
	struct sinkd_wire_tracer wire = {
		.size = sizeof(wire),
		.cpu = cpu,
		.kind = stream->ete ? SINKD_TRACER_ETE : SINKD_TRACER_ETM4,
		.sink_id = sink_of(stream, cpu),
		.trcconfigr = 1U << 6 | 1U << 11,
		.trcidr0 = 0x28000ea1,
		.trcidr1 = stream->ete ? 0x4100fff0 : 0x4100f403,
		.trcidr2 = stream->ete ? 0x1088 : 0x488,
		.trcauthstatus = 0x88,
		.trcdevarch = stream->ete ? 0x47705a13 : 0,
		.ts_source = stream->virtual_time ? 1 : -1,
		.sink = "sink",
	};

	frame_put(&stream->bytes, SINKD_SECTION_TRACER, &wire, sizeof(wire), NULL);
}

void put_segment(struct synthetic *stream)
{
	struct buffer *out = start(stream);
	unsigned cpus = stream->cpus > 0 ? stream->cpus : 4;
	const uint32_t task[] = {TICKS_PID, TICKS_PID};
	const uint64_t time_conv[] = {79 | UINT64_C(56) << 48, 0, 1, 0, 0, 0, 1};
	struct sinkd_wire_segment wire = {
		.size = sizeof(wire),
		.flags = stream->flags,
		.generation = stream->generation,
		.monotonic_nsec = UINT64_C(5000000000),
		.realtime_nsec = UINT64_C(2000000000000000000),
		.pmu_type = PMU_TYPE,
		.cpus_possible = cpus,
		.cpus_online = cpus,
		.pid = TICKS_PID,
		.tid = TICKS_PID,
		.release = "7.3.0",
	};

	size_t segment = frame_begin(out, SINKD_FRAME_SEGMENT);
	PUT(out, wire);
	append_event(stream, EVENT_TRACE, "cs_etm//u", PMU_TYPE,
		     1U << 14 | 1U << 4); /* timestamps as Linux 7.3 asks for them */
	append_event(stream, EVENT_TRACKING, "dummy:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	append_event(stream, EVENT_SAMPLING, "page-faults:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	for (unsigned cpu = 0; cpu < cpus; cpu++)
		append_tracer(stream, cpu);
	if (stream->time_conv)
		frame_put(out, SINKD_SECTION_TIME_CONV, time_conv, sizeof(time_conv), NULL);

	size_t tasks = frame_begin(out, SINKD_SECTION_TASKS);
	append_record(out, PERF_RECORD_COMM, 0, task, sizeof(task), "ticks",
		      trailer(stream, TICKS_PID, 0, false));
	append_mapping(out, TICKS_ADDRESS, stream->path ? stream->path : TICKS_PATH, ticks_build_id,
		       trailer(stream, TICKS_PID, 0, false));
	frame_end(out, tasks);
	frame_end(out, segment);
}

void put_chunk(struct synthetic *stream, unsigned cpu, unsigned trace_id, const void *trace, size_t size)
{
	struct buffer *out = start(stream);
	struct sinkd_wire_source source = {cpu, trace_id};
	struct sinkd_wire_chunk wire = {
		.size = sizeof(wire),
		.n_sources = 1,
		.aux_size = size, /* every offset is 0, as after a regrant */
		.aux_flags = stream->raw ? PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW : 0,
		.sample = trailer(stream, TICKS_PID, cpu, true),
		.sink_id = sink_of(stream, cpu),
	};

	size_t at = frame_begin(out, SINKD_FRAME_CHUNK);
	PUT(out, wire);
	PUT(out, source);
	buffer_append(out, trace, size);
	frame_end(out, at);
	stream->trace_bytes += size;
	stream->chunks++;
}

#define PUT_BYTES(buffer, ...) \
	buffer_append(buffer, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void append_address(struct buffer *packets, uint8_t header, uint32_t address)
{
	PUT_BYTES(packets, header, address >> 2 & 0x7f, address >> 9 & 0x7f, address >> 16 & 0xff,
		  address >> 24, 0, 0, 0, 0);
}

/* ETMv4 and ETE spell these packets alike. */
static void append_packets(struct buffer *packets, uint64_t time, uint32_t shift, unsigned calls)
{
	PUT_BYTES(packets, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x01, 0x01, 0x00,
		  0x04); /* sync, trace info, trace on */
	append_address(packets, 0x85, TICKS_CALL + shift);
	PUT_BYTES(packets, 0xb0, TICKS_PID & 0xff, TICKS_PID >> 8, 0, 0); /* EL0, with a context ID */
	PUT_BYTES(packets, 0x02);
	for (unsigned i = 0; i < 8; i++)
		PUT_BYTES(packets, (uint8_t)(time >> 7 * i | 0x80));
	PUT_BYTES(packets, 0);

	/* It stops straight after the last call, as when a task leaves a CPU for good. */
	PUT_BYTES(packets, 0xf7);
	while (--calls > 0) {
		PUT_BYTES(packets, 0xf7); /* the return */
		append_address(packets, 0x9d, TICKS_RETURN + shift);
		PUT_BYTES(packets, 0xdb); /* the loop and the next call, in one packet */
	}
}

/* Each frame holds the ID and 14 bytes. An even byte's low bit moves to the frame's last byte. */
static void append_formatted(struct buffer *trace, unsigned trace_id, const struct buffer *packets)
{
	size_t padding = align_up(packets->size, FORMATTER_FRAME - 2) - packets->size; /* before the sync */

	for (size_t at = 0; at < padding + packets->size;) {
		uint8_t frame[FORMATTER_FRAME] = {(uint8_t)(trace_id << 1 | 1)};

		for (unsigned i = 1; i < FORMATTER_FRAME - 1; i++, at++) {
			uint8_t byte = at < padding ? 0xff : packets->data[at - padding];

			frame[i] = i % 2 ? byte : byte & 0xfe;
			if (i % 2 == 0)
				frame[FORMATTER_FRAME - 1] |= (uint8_t)((byte & 1) << i / 2);
		}
		PUT(trace, frame);
	}
}

void put_calls(struct synthetic *stream, unsigned cpu, unsigned trace_id, unsigned calls)
{
	_cleanup_buffer_ struct buffer packets = {0};
	_cleanup_buffer_ struct buffer formatted = {0};
	const struct buffer *trace = stream->raw ? &packets : &formatted;

	append_packets(&packets, stream->time + 1000, stream->shift, calls);
	if (!stream->raw)
		append_formatted(&formatted, trace_id, &packets);
	put_chunk(stream, cpu, trace_id, trace->data, trace->size);
}

void put_mapping(struct synthetic *stream, uint32_t pid, uint64_t address, const char *path,
		 const uint8_t *build_id)
{
	size_t at = frame_begin(start(stream), SINKD_FRAME_RECORDS);

	append_mapping(&stream->bytes, address, path, build_id, trailer(stream, pid, 0, true));
	frame_end(&stream->bytes, at);
}

static void put_record(struct synthetic *stream, uint32_t type, uint16_t misc, const void *body, size_t size,
		       const char *text)
{
	size_t at = frame_begin(start(stream), SINKD_FRAME_RECORDS);

	append_record(&stream->bytes, type, misc, body, size, text, trailer(stream, TICKS_PID, 0, true));
	frame_end(&stream->bytes, at);
}

void put_fork(struct synthetic *stream, uint32_t parent, uint32_t pid, uint32_t tid)
{
	const uint32_t body[] = {pid, parent, tid, parent, 0, 0};

	put_record(stream, PERF_RECORD_FORK, 0, body, sizeof(body), NULL);
}

void put_exec(struct synthetic *stream, uint32_t pid)
{
	const uint32_t body[] = {pid, pid};

	put_record(stream, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, body, sizeof(body), "next");
}

void put_exit(struct synthetic *stream, uint32_t pid)
{
	const uint32_t body[] = {pid, 1, pid, 1, 0, 0};

	put_record(stream, PERF_RECORD_EXIT, 0, body, sizeof(body), NULL);
}

void put_pid_namespace(struct synthetic *stream, uint64_t inode)
{
	struct {
		uint32_t pid, tid;
		uint64_t count;
		struct perf_ns_link_info links[NR_NAMESPACES];
	} body = {TICKS_PID,
		  TICKS_PID,
		  NR_NAMESPACES,
		  {[USER_NS_INDEX] = {4, 77}, [PID_NS_INDEX] = {4, inode}}};

	put_record(stream, PERF_RECORD_NAMESPACES, 0, &body, sizeof(body), NULL);
}

void put_samples(struct synthetic *stream, unsigned count)
{
	size_t at = frame_begin(start(stream), SINKD_FRAME_RECORDS);

	while (count-- > 0) {
		struct {
			struct perf_event_header header;
			uint64_t id, ip;
			uint32_t pid, tid;
			uint64_t time, cpu;
		} sample = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(sample)},
			    event_id(stream, EVENT_SAMPLING),
			    TICKS_TICK,
			    TICKS_PID,
			    TICKS_PID,
			    ++stream->time,
			    0};

		PUT(&stream->bytes, sample);
	}
	frame_end(&stream->bytes, at);
}

void put_window(struct synthetic *stream, bool started)
{
	struct sinkd_wire_window wire = {sizeof(wire), started, 77};

	frame_put(start(stream), SINKD_FRAME_WINDOW, &wire, sizeof(wire), NULL);
}

void put_gap(struct synthetic *stream, uint32_t cause, uint32_t flags, const char *text)
{
	struct sinkd_wire_gap wire = {sizeof(wire), cause, flags, SINKD_CPU_ANY, 1, 20, 300};

	frame_put(start(stream), SINKD_FRAME_GAP, &wire, sizeof(wire), text);
}

void put_end(struct synthetic *stream, uint32_t reason, const char *text)
{
	struct sinkd_wire_end wire = {.size = sizeof(wire),
				      .reason = reason,
				      .bytes = stream->trace_bytes,
				      .chunks = stream->chunks};

	frame_put(start(stream), SINKD_FRAME_END, &wire, sizeof(wire), text);
}

void put_unknown(struct synthetic *stream, uint16_t flags, size_t size)
{
	struct sinkd_wire_frame header = {999, flags, (uint32_t)size};

	PUT(start(stream), header);
	memset(buffer_extend(&stream->bytes, size), 0xee, size);
	buffer_align(&stream->bytes, SINKD_FRAME_ALIGN);
}

int file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("test", MFD_CLOEXEC);

	if (fd < 0 || pwrite_full(fd, bytes, size, 0) < 0)
		err(EXIT_FAILURE, "memfd");
	return fd;
}
