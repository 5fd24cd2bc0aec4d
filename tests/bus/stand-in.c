/* SPDX-License-Identifier: MIT */
/* Speaks the capture protocol without any hardware, and misbehaves on cue. */
#include <limits.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "cue.h"
#include "fileio.h"
#include "frame.h"
#include "protocol.h"
#include "trim.h"

static struct capture_order order;
static uint64_t offset, n_chunks;
static bool started, armed, exec_seen, has_children;
static int listener;

static void require(bool condition)
{
	if (!condition)
		exit(EXIT_FAILURE);
}

static void send_report(const struct capture_report *report, size_t size)
{
	require(send(CAPTURE_FD_SOCKET, report, size, 0) >= 0);
}

static void report(enum capture_report_kind kind, uint64_t log_offset)
{
	send_report(
		&(struct capture_report){.kind = kind, .log_offset = log_offset, .tasks_alive = has_children},
		CAPTURE_REPORT_SHORT);
}

static void append(struct buffer *frame)
{
	struct capture_control control;
	struct log_trim trim;

	require(pread_full(CAPTURE_FD_LOG, &control, sizeof(control), 0) == 0 &&
		log_trim_init(&trim, CAPTURE_FD_LOG, 0) == 0);
	log_trim_until(&trim, CAPTURE_FD_LOG, control.tail);
	require(frame->error == 0 && pwrite_full(CAPTURE_FD_LOG, frame->data, frame->size, offset) == 0);
	offset += frame->size;
	buffer_done(frame);
}

static void write_frame(uint16_t type, const void *payload, size_t size)
{
	struct buffer frame = {0};

	frame_put(&frame, type, payload, size, NULL);
	append(&frame);
}

#define WRITE(TYPE, type, ...)                                                                    \
	write_frame(SINKD_FRAME_##TYPE, &(struct type){.size = sizeof(struct type), __VA_ARGS__}, \
		    sizeof(struct type))

/* With the one event that libsinkd insists on. */
static void write_segment(void)
{
	struct sinkd_wire_segment segment = {
		.size = sizeof(segment), .generation = order.generation, .pid = (uint32_t)order.spec.pid};
	struct {
		struct sinkd_wire_event wire;
		struct perf_event_attr attr;
	} event = {
		{.size = sizeof(event.wire), .attr_size = sizeof(event.attr)},
		{.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		 .sample_id_all = 1},
	};
	struct buffer frame = {0};

	size_t start = frame_begin(&frame, SINKD_FRAME_SEGMENT);
	buffer_append(&frame, &segment, sizeof(segment));
	frame_put(&frame, SINKD_SECTION_EVENT, &event, sizeof(event), NULL);
	frame_end(&frame, start);
	append(&frame);
}

static void write_chunk(uint32_t size)
{
	struct sinkd_wire_chunk chunk = {.size = sizeof(chunk), .aux_offset = n_chunks++, .aux_size = size};
	struct buffer frame = {0};

	size_t start = frame_begin(&frame, SINKD_FRAME_CHUNK);
	buffer_append(&frame, &chunk, sizeof(chunk));
	uint8_t *bytes = buffer_extend(&frame, size);
	require(bytes != NULL);
	memset(bytes, chunk_filler(chunk.aux_offset), size);
	frame_end(&frame, start);
	append(&frame);
}

static void write_records(uint32_t size)
{
	_cleanup_free_ struct perf_event_header *record = calloc(1, size);

	require(record != NULL);
	*record = (struct perf_event_header){.type = PERF_RECORD_SWITCH, .size = (uint16_t)size};
	write_frame(SINKD_FRAME_RECORDS, record, size);
}

static void obey(void)
{
	enum capture_command command;

	require(recv(CAPTURE_FD_SOCKET, &command, sizeof(command), 0) == sizeof(command));
	bool starts = command == CAPTURE_START || command == CAPTURE_ARM;
	/* The broker promises that starts and stops alternate, and arms only events that an exec enables. */
	require(started ? !starts : command != CAPTURE_STOP);
	require(command != CAPTURE_ARM || order.spec.on_exec);

	bool wanted = starts || (command == CAPTURE_FLUSH && started);
	if (started && !armed)
		write_chunk(DRAINED_CHUNK_SIZE);
	if (starts)
		armed = command == CAPTURE_ARM && !exec_seen;
	if (wanted != started)
		WRITE(WINDOW, sinkd_wire_window, .started = wanted);
	started = wanted;
	report(CAPTURE_DONE, offset);
	if (command == CAPTURE_FINISH)
		exit(EXIT_SUCCESS);
}

static void break_protocol(enum cue_kind kind)
{
	if (kind == CUE_SHORT_REPORT)
		send_report(&(struct capture_report){0}, 3);
	if (kind == CUE_TORN_FRAME)
		write_chunk(64);
	if (kind == CUE_FORGED_END)
		WRITE(END, sinkd_wire_end, .reason = SINKD_REASON_RELEASED);

	uint64_t claimed = kind == CUE_OFFSET_AHEAD    ? offset + GIB
			   : kind == CUE_OFFSET_BEHIND ? 0
			   : kind == CUE_TORN_FRAME    ? offset - 8
						       : offset;
	report(kind == CUE_UNKNOWN_REPORT ? 1000
	       : kind == CUE_UNASKED_DONE ? CAPTURE_DONE
					  : CAPTURE_WROTE,
	       claimed);
}

static struct cue receive_cue(void)
{
	_cleanup_close_ int fd = accept(listener, NULL, NULL);
	struct cue_answer answer = {getpid(),
				    !started ? STAND_IN_STOPPED
				    : armed  ? STAND_IN_ARMED
					     : STAND_IN_TRACING,
				    order.may_brake};
	struct cue cue;

	require(read(fd, &cue, sizeof(cue)) == sizeof(cue) && write_full(fd, &answer, sizeof(answer)) == 0);
	return cue;
}

static void perform(struct cue cue)
{
	static const struct capture_report busy = {.kind = CAPTURE_FAILED,
						   .failure = {-EBUSY, "a perf outside sinkd is in the way"}};

	while (cue.kind == CUE_PAUSE)
		cue = receive_cue();

	switch (cue.kind) {
	case CUE_NOTHING:
		break;
	case CUE_WRITE:
		for (uint32_t i = 0; i < cue.count; i++) {
			write_chunk(cue.size);
			report(CAPTURE_WROTE, offset);
		}
		break;
	case CUE_GAP:
		WRITE(GAP, sinkd_wire_gap, .cause = SINKD_GAP_SINK_WRAP);
		report(CAPTURE_WROTE, offset);
		break;
	case CUE_FIRE:
		if (cue.size > 0)
			write_chunk(cue.size);
		send_report(&(struct capture_report){.kind = CAPTURE_FIRED,
						     .log_offset = offset,
						     .trigger = cue.count,
						     .cause = {.pid = 40, .tid = 41, .signal = SIGSEGV}},
			    CAPTURE_REPORT_SHORT);
		break;
	case CUE_MISS:
		send_report(&(struct capture_report){.kind = CAPTURE_MISSED,
						     .log_offset = offset,
						     .missed = cue.count},
			    CAPTURE_REPORT_SHORT);
		break;
	case CUE_TARGET_GONE:
		has_children = false;
		report(CAPTURE_TARGET_GONE, offset);
		break;
	case CUE_BUSY:
		send_report(&busy, sizeof(busy));
		exit(EXIT_FAILURE);
	case CUE_FAIL:
		write_chunk(64);
		send_report(&(struct capture_report){.kind = CAPTURE_FAILED,
						     .log_offset = offset,
						     .failure = {-EIO, "it broke"}},
			    sizeof(struct capture_report));
		exit(EXIT_FAILURE);
	case CUE_OUTDATED:
		send_report(&(struct capture_report){.kind = CAPTURE_FAILED,
						     .log_offset = offset,
						     .outdated = cue.count,
						     .failure = {-ESTALE, "it moved"}},
			    sizeof(struct capture_report));
		exit(EXIT_FAILURE);
	case CUE_NO_TARGET:
		send_report(&(struct capture_report){.kind = CAPTURE_FAILED, .failure = {-ESRCH, "none"}},
			    sizeof(struct capture_report));
		exit(EXIT_FAILURE);
	case CUE_CHILDREN:
		has_children = true;
		break;
	case CUE_EXEC:
		exec_seen = true;
		armed = false;
		break;
	case CUE_MAP:
		for (uint32_t i = 0; i < cue.count; i++)
			write_records(cue.size);
		write_chunk(64);
		report(CAPTURE_WROTE, offset);
		break;
	case CUE_CRASH:
		write_chunk(64);
		(void)raise(SIGKILL);
		break;
	case CUE_CRAWL:
		for (uint32_t i = 0; i < cue.count; i++) {
			(void)sleep(1);
			report(CAPTURE_PROGRESS, 0);
		}
		break;
	case CUE_HANG:
		/* Until the broker has gone, so as to outlive no test. */
		(void)poll(&(struct pollfd){.fd = CAPTURE_FD_SOCKET}, 1, -1);
		exit(EXIT_FAILURE);
	case CUE_EXIT:
		exit(EXIT_SUCCESS);
	default:
		break_protocol(cue.kind);
	}
}

static void take_the_stage(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const char *stage = getenv(STAGE_VARIABLE);
	char name[32];
	struct cue cue;

	require(stage && chdir(stage) == 0);
	(void)snprintf(address.sun_path, sizeof(address.sun_path), STAGE_SOCKET, order.spec.target.tid);
	(void)unlink(address.sun_path);
	listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	require(listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
		listen(listener, 8) == 0);

	(void)snprintf(name, sizeof(name), STAGE_OPENING, order.spec.target.tid);
	_cleanup_close_ int fd = open(name, O_RDONLY);
	if (fd >= 0 && pread_full(fd, &cue, sizeof(cue), 0) == 0)
		perform(cue);
}

/* The broker passes what the order needs, and nothing that belongs to another lease. */
static void check_fds(void)
{
	for (int fd = CAPTURE_FD_TARGET; fd < 256; fd++) {
		size_t filter = (size_t)(fd - CAPTURE_FD_FILTER);
		bool wanted = fd == CAPTURE_FD_TARGET
				      ? spec_has_one_target(&order.spec)
				      : filter < order.spec.n_filters && order.spec.filters[filter].has_file;

		require((fcntl(fd, F_GETFD) >= 0) == wanted);
	}
}

int main(void)
{
	require(pread_full(CAPTURE_FD_ORDER, &order, sizeof(order), 0) == 0 && order.size == sizeof(order));
	check_fds();
	offset = order.log_offset;
	take_the_stage();
	write_segment();
	report(CAPTURE_READY, offset);

	for (;;) {
		struct pollfd fds[] = {{.fd = listener, .events = POLLIN},
				       {.fd = CAPTURE_FD_SOCKET, .events = POLLIN}};

		require(poll(fds, ELEMENTSOF(fds), -1) > 0);
		if (fds[0].revents)
			perform(receive_cue());
		else
			obey();
	}
}
