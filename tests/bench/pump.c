/* SPDX-License-Identifier: MIT */
/*
 * Stands in for the capture worker: writes PUMP_MIB of chunks through the worker's own output code, as
 * fast as the log has room. It holds the fifo PUMP_GATE open meanwhile, so the traced command, which reads
 * that, runs for just as long. PUMP_SYSFS is the broker's fixture.
 * With a file as its argument, it writes the same bytes straight to that instead.
 */
#include <err.h>
#include <sys/socket.h>

#include "attr.h"
#include "fileio.h"
#include "frame.h"
#include "log-writer.h"
#include "tracer.h"

/* What the drain timer aims for with the default ring. */
#define RING_BYTES (4 * MIB)
#define CHUNK_BYTES (RING_BYTES / 8)
#define EVENT_ID 1

static uint8_t ring[RING_BYTES];
static struct capture_order order;
static struct log_writer writer;

static void check(int r, const char *what)
{
	if (r < 0)
		errx(EXIT_FAILURE, "cannot %s: %s", what, strerror(-r));
}

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	if (!value)
		errx(EXIT_FAILURE, "%s is not set; tests/bench/run starts this program", name);
	return value;
}

static void put_event(enum role role)
{
	union attr attr = attr_build(&order.spec, role, NULL);
	struct sinkd_wire_event event = {.size = sizeof(event), .attr_size = attr.perf.size, .n_ids = 1};
	size_t start = frame_begin(&writer.frames, SINKD_SECTION_EVENT);

	buffer_append(&writer.frames, &event, sizeof(event));
	buffer_append(&writer.frames, &attr, event.attr_size);
	buffer_append(&writer.frames, &(uint64_t){EVENT_ID + ROLE_TRACE - role}, sizeof(uint64_t));
	frame_end(&writer.frames, start);
}

static void put_segment(void)
{
	struct sinkd_wire_tracer tracer = {0};
	struct sinkd_wire_segment segment = {.size = sizeof(segment),
					     .pmu_type = order.spec.pmu_type,
					     .cpus_possible = 1,
					     .cpus_online = 1};
	size_t start = frame_begin(&writer.frames, SINKD_FRAME_SEGMENT);

	check(tracer_read(setting("PUMP_SYSFS"), 0, &tracer), "read the tracer");
	buffer_append(&writer.frames, &segment, sizeof(segment));
	put_event(ROLE_TRACE);
	put_event(ROLE_TRACKING);
	frame_put(&writer.frames, SINKD_SECTION_TRACER, &tracer, sizeof(tracer), NULL);
	frame_end(&writer.frames, start);
}

static void pump(uint64_t total)
{
	_cleanup_close_ int gate = open(setting("PUMP_GATE"), O_WRONLY | O_CLOEXEC);

	check(gate < 0 ? negative_errno() : 0, "open the gate");
	for (uint64_t offset = 0; offset < total; offset += CHUNK_BYTES) {
		struct sinkd_wire_source source = {.trace_id = 0x10};
		struct sinkd_wire_chunk chunk = {
			.size = sizeof(chunk),
			.n_sources = 1,
			.aux_offset = offset,
			.aux_size = CHUNK_BYTES,
			.sample = {.time = offset + 1, .id = EVENT_ID},
		};

		while (log_writer_room(&writer) < 2 * CHUNK_BYTES)
			(void)usleep(200);
		size_t start = frame_begin(&writer.frames, SINKD_FRAME_CHUNK);
		buffer_append(&writer.frames, &chunk, sizeof(chunk));
		buffer_append(&writer.frames, &source, sizeof(source));
		log_writer_end_frame(&writer, start,
				     &(struct span){{ring + offset % RING_BYTES, ring}, {CHUNK_BYTES}});
		check(log_writer_report(&writer, CAPTURE_WROTE), "write a chunk");
	}
}

static void serve(uint64_t total)
{
	enum capture_command command = CAPTURE_STOP;

	check(pread_full(CAPTURE_FD_ORDER, &order, sizeof(order), 0), "read the order");
	check(log_writer_open(&writer, order.log_offset), "map the log");
	put_segment();
	check(log_writer_report(&writer, CAPTURE_READY), "write the segment");
	while (command != CAPTURE_FINISH && recv(CAPTURE_FD_SOCKET, &command, sizeof(command), 0) > 0) {
		check(log_writer_report(&writer, CAPTURE_DONE), "answer");
		if (command == CAPTURE_START || command == CAPTURE_ARM)
			pump(total);
	}
	log_writer_close(&writer);
}

static void write_directly(const char *path, uint64_t total)
{
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	check(fd < 0 ? negative_errno() : 0, "create the file");
	for (uint64_t offset = 0; offset < total; offset += CHUNK_BYTES)
		check(write_full(fd, ring + offset % RING_BYTES, CHUNK_BYTES), "write the file");
}

int main(int argc, char **argv)
{
	uint64_t total = strtoull(setting("PUMP_MIB"), NULL, 10) * MIB;

	memset(ring, 0xf7, sizeof(ring));
	if (argc > 1)
		write_directly(argv[1], total);
	else
		serve(total);
	return EXIT_SUCCESS;
}
