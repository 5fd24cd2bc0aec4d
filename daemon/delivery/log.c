/* SPDX-License-Identifier: MIT */
#include "log.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "catch-up.h"
#include "clock.h"
#include "fileio.h"
#include "protocol.h"
#include "trim.h"

struct log {
	int fd;
	struct capture_control *control;
	struct log_mark tail;
	struct log_mark head;
	bool lent; /* to a worker */
	struct log_trim trim;
	uint64_t newest_chunk;
	uint64_t gaps[GAP_CAUSES];
	/* Both are kept up to date frame by frame, so that no reader costs the loop a pass over the log. */
	struct catch_up at_tail;
	struct catch_up at_head;
};

DEFINE_CLEANUP(struct log *, log_free)

int log_new(size_t catch_up_max, struct log **ret)
{
	_cleanup_(log_freep) struct log *log = malloc(sizeof(*log));
	if (!log)
		return -ENOMEM;
	*log = (struct log){
		.fd = memfd_create("sinkd-log", MFD_CLOEXEC),
		.tail.offset = CAPTURE_LOG_START,
		.head.offset = CAPTURE_LOG_START,
		.at_tail.size_max = catch_up_max,
		.at_head.size_max = catch_up_max,
	};
	if (log->fd < 0 || ftruncate(log->fd, CAPTURE_LOG_START) < 0)
		return negative_errno();

	int r = log_trim_init(&log->trim, log->fd, 0);
	if (r < 0)
		return r;

	void *control = mmap(NULL, sizeof(*log->control), PROT_READ | PROT_WRITE, MAP_SHARED, log->fd, 0);
	if (control == MAP_FAILED)
		return negative_errno();
	log->control = control;
	log_set_room(log, UINT64_MAX, 0);

	*ret = TAKE_PTR(log);
	return 0;
}

struct log *log_free(struct log *log)
{
	if (!log)
		return NULL;
	if (log->control)
		(void)munmap(log->control, sizeof(*log->control));
	closep(&log->fd);
	catch_up_done(&log->at_tail);
	catch_up_done(&log->at_head);
	free(log);
	return NULL;
}

static int read_frame(const struct log *log, struct log_mark start, uint64_t limit, struct log_frame *ret)
{
	struct {
		struct sinkd_wire_frame header;
		union {
			struct sinkd_wire_chunk chunk;
			struct sinkd_wire_gap gap;
		};
	} wire = {0};

	if (start.offset >= limit)
		return -ENODATA;
	uint64_t available = limit - start.offset;
	if (pread_full(log->fd, &wire, MIN(sizeof(wire), available), start.offset) < 0 ||
	    frame_span(&wire.header) > available)
		return -EBADMSG;

	struct log_frame frame = {
		.type = wire.header.type, .length = wire.header.length, .start = start, .end = start};
	frame.end.offset += frame_span(&wire.header);
	switch (frame.type) {
	case SINKD_FRAME_CHUNK:
		if (frame.length < sizeof(wire.chunk) || wire.chunk.aux_size > frame.length)
			return -EBADMSG;
		frame.end.totals.bytes += wire.chunk.aux_size;
		frame.end.totals.chunks++;
		break;
	case SINKD_FRAME_GAP:
		if (frame.length < sizeof(wire.gap) || wire.gap.cause >= GAP_CAUSES)
			return -EBADMSG;
		frame.cause = wire.gap.cause;
		frame.end.totals.gaps++;
		frame.end.totals.certain_gaps += (wire.gap.flags & SINKD_GAP_POSSIBLE) == 0;
		break;
	case SINKD_FRAME_SEGMENT:
	case SINKD_FRAME_RECORDS:
	case SINKD_FRAME_WINDOW:
		break;
	default:
		return -EBADMSG;
	}
	*ret = frame;
	return 0;
}

static void absorb(const struct log *log, const struct log_frame *frame, struct catch_up *catch_up)
{
	_cleanup_buffer_ struct buffer payload = {0};

	if (catch_up_needs_payload(frame->type) &&
	    (!buffer_extend(&payload, frame->length) ||
	     pread_full(log->fd, payload.data, payload.size,
			frame->start.offset + sizeof(struct sinkd_wire_frame)) < 0))
		catch_up->damaged = true;
	else
		catch_up_absorb(catch_up, frame->type, (struct frame_cursor){payload.data, payload.size});
}

int log_commit(struct log *log, uint64_t offset)
{
	struct stat st;

	if (offset < log->head.offset || fstat(log->fd, &st) < 0 || offset > (uint64_t)st.st_size)
		return -EBADMSG;

	while (log->head.offset < offset) {
		struct log_frame frame;

		int r = read_frame(log, log->head, offset, &frame);
		if (r < 0)
			return r;
		if (frame.type == SINKD_FRAME_CHUNK)
			log->newest_chunk = frame.start.offset;
		else if (frame.type == SINKD_FRAME_GAP)
			log->gaps[frame.cause]++;
		absorb(log, &frame, &log->at_head);
		log->head = frame.end;
	}
	return 0;
}

void log_lend(struct log *log)
{
	log->lent = true;
}

void log_take_back(struct log *log)
{
	log->lent = false;
	log_trim_until(&log->trim, log->fd, log->tail.offset);

	/* Should this fail, the bytes are still never read: the next writer overwrites them. */
	_unused_ int r = ftruncate(log->fd, (off_t)log->head.offset);
}

int log_append_gap(struct log *log, const struct gap *gap)
{
	_cleanup_buffer_ struct buffer frame = {0};

	gap_put(&frame, gap);
	int r = frame.error < 0 ? frame.error
				: pwrite_full(log->fd, frame.data, frame.size, log->head.offset);
	return r < 0 ? r : log_commit(log, log->head.offset + frame.size);
}

int log_peek_oldest(const struct log *log, struct log_frame *ret)
{
	return read_frame(log, log->tail, log->head.offset, ret);
}

void log_drop_oldest(struct log *log, const struct log_frame *oldest)
{
	absorb(log, oldest, &log->at_tail);
	log->tail = oldest->end;
	log->control->tail = log->tail.offset;
	if (!log->lent)
		log_trim_until(&log->trim, log->fd, log->tail.offset);
}

int log_describe(const struct log *log, uint64_t offset, struct buffer *buffer)
{
	const struct catch_up *catch_up = offset == log->tail.offset ? &log->at_tail : &log->at_head;

	assert(offset == log->tail.offset || offset == log->head.offset);
	catch_up_write(catch_up, buffer);
	return buffer->error < 0 ? buffer->error : catch_up_is_partial(catch_up);
}

void log_set_room(struct log *log, uint64_t until, uint64_t taken)
{
	log->control->room_until = until;
	log->control->taken = taken;
}

int log_fd(const struct log *log)
{
	return log->fd;
}

struct log_mark log_tail(const struct log *log)
{
	return log->tail;
}

struct log_mark log_head(const struct log *log)
{
	return log->head;
}

uint64_t log_newest_chunk(const struct log *log)
{
	return log->newest_chunk;
}

uint64_t log_count_gaps(const struct log *log, enum sinkd_gap_cause cause)
{
	return log->gaps[cause];
}

uint64_t log_memory(const struct log *log)
{
	return log->head.offset - log->tail.offset + catch_up_size(&log->at_tail) +
	       catch_up_size(&log->at_head);
}

void totals_add(struct totals *totals, const struct totals *from, const struct totals *to)
{
	totals->bytes += to->bytes - from->bytes;
	totals->chunks += to->chunks - from->chunks;
	totals->gaps += to->gaps - from->gaps;
	totals->certain_gaps += to->certain_gaps - from->certain_gaps;
}

enum sinkd_completeness totals_completeness(const struct totals *totals)
{
	return totals->certain_gaps > 0 ? SINKD_GAPS
	       : totals->gaps > 0       ? SINKD_POSSIBLE_GAPS
					: SINKD_COMPLETE;
}

void gap_put(struct buffer *buffer, const struct gap *gap)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC), start = gap->since_nsec ?: now;
	struct sinkd_wire_gap wire = {
		.size = sizeof(wire),
		.cause = gap->cause,
		.flags = gap->possible ? SINKD_GAP_POSSIBLE : 0,
		.cpu = SINKD_CPU_ANY,
		.monotonic_nsec = start,
		.duration_nsec = now - start,
		.bytes = gap->bytes,
	};

	frame_put(buffer, SINKD_FRAME_GAP, &wire, sizeof(wire), gap->text);
}
