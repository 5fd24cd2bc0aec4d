/* SPDX-License-Identifier: MIT */
#include "log.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "cell.h"
#include "checkpoint.h"
#include "clock.h"
#include "fileio.h"
#include "protocol.h"
#include "trim.h"

/*
 * The first page of a log. The second half is for the next run of the daemon, and so never changes its shape.
 */
struct log_front {
	struct capture_control control;
	_Alignas(
		1024) _Atomic uint64_t committed; /* the head: nothing after it has passed the access check */
	_Atomic uint64_t committed_nsec;
	_Atomic uint64_t worker_committed_ticks; /* the last commit of a worker's frames, as a task's start */
};

_Static_assert(offsetof(struct log_front, committed) == 1024, "this offset is part of the saved state");

struct log {
	int fd;
	struct log_front *front;
	struct log_mark tail;
	struct log_mark head;
	bool lent; /* to a worker */
	struct log_trim trim;
	uint64_t newest_chunk;
	enum sinkd_gap_cause final_gap;
	uint64_t gaps[GAP_CAUSES];
	uint64_t dropped_gaps[GAP_CAUSES];
	/* Both are kept up to date frame by frame, so that no reader costs the loop a pass over the log. */
	struct catch_up at_tail;
	struct catch_up at_head;
	struct cell checkpoint; /* of the tail as the control page gives it; without an fd if none is kept */
};

DEFINE_CLEANUP(struct log *, log_free)

/* Takes over the fd, which may be a negative errno. */
static int log_map(int fd, size_t catch_up_max, struct log **ret)
{
	_cleanup_(log_freep) struct log *log = malloc(sizeof(*log));
	if (!log) {
		closep(&fd);
		return -ENOMEM;
	}
	*log = (struct log){
		.fd = fd,
		.tail.offset = CAPTURE_LOG_START,
		.head.offset = CAPTURE_LOG_START,
		.at_tail.size_max = catch_up_max,
		.at_head.size_max = catch_up_max,
		.checkpoint = CELL_NONE,
	};
	int r = fd < 0 ? fd : log_trim_init(&log->trim, log->fd, 0);
	if (r < 0)
		return r;

	void *front = mmap(NULL, sizeof(*log->front), PROT_READ | PROT_WRITE, MAP_SHARED, log->fd, 0);
	if (front == MAP_FAILED)
		return negative_errno();
	log->front = front;
	log_set_room(log, UINT64_MAX, 0);

	*ret = TAKE_PTR(log);
	return 0;
}

int log_new(size_t catch_up_max, enum log_pages pages, struct log **ret)
{
	_cleanup_close_ int fd = log_file_open(pages);

	if (fd < 0)
		return fd;
	if (ftruncate(fd, CAPTURE_LOG_START) < 0)
		return negative_errno();
	int r = log_map(take_fd(&fd), catch_up_max, ret);
	if (r == 0)
		(*ret)->front->committed = CAPTURE_LOG_START;
	return r;
}

struct log *log_free(struct log *log)
{
	if (!log)
		return NULL;
	if (log->front)
		(void)munmap(log->front, sizeof(*log->front));
	cell_done(&log->checkpoint);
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
	case SINKD_FRAME_TRIGGER:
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

static int advance_head(struct log *log, uint64_t offset)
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
		log->final_gap = frame.cause;
		absorb(log, &frame, &log->at_head);
		log->head = frame.end;
	}
	return 0;
}

int log_commit(struct log *log, uint64_t offset)
{
	int r = advance_head(log, offset);

	log->front->committed = log->head.offset;
	log->front->committed_nsec = now_nsec(CLOCK_MONOTONIC);
	if (log->lent)
		log->front->worker_committed_ticks = task_ticks_now();
	return r;
}

static int read_checkpoint(struct log *log, int fd)
{
	_cleanup_buffer_ struct buffer bytes = {0};
	struct checkpoint checkpoint;

	int r = cell_open(&log->checkpoint, fd, &bytes)
			?: checkpoint_read(&bytes, &checkpoint, &log->at_tail)
			?: checkpoint_read(&bytes, &checkpoint, &log->at_head);
	if (r < 0)
		return r;
	log->head = log->tail = checkpoint.tail;
	memcpy(log->gaps, checkpoint.gaps, sizeof(log->gaps));
	memcpy(log->dropped_gaps, checkpoint.gaps, sizeof(log->dropped_gaps));
	return log->tail.offset < CAPTURE_LOG_START ? -EBADMSG : 0;
}

int log_reopen(int fd, int checkpoint_fd, size_t catch_up_max, struct log **ret)
{
	_cleanup_(log_freep) struct log *log = NULL;
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || (uint64_t)st.st_size < CAPTURE_LOG_START)
		return -EBADMSG;
	int r = log_map(duplicate_fd(fd), catch_up_max, &log);
	if (r == 0 && checkpoint_fd >= 0)
		r = read_checkpoint(log, checkpoint_fd);
	if (r == 0)
		r = advance_head(log, log->front->committed);
	if (r < 0)
		return r;

	log->front->control.tail = log->tail.offset;
	log_take_back(log);
	*ret = TAKE_PTR(log);
	return 0;
}

static int write_checkpoint(struct log *log)
{
	_cleanup_buffer_ struct buffer bytes = {0};
	struct checkpoint checkpoint = {.tail = log->tail};

	memcpy(checkpoint.gaps, log->dropped_gaps, sizeof(checkpoint.gaps));
	checkpoint_write(&checkpoint, &log->at_tail, &bytes);
	return cell_write(&log->checkpoint, &bytes);
}

int log_start_checkpoints(struct log *log)
{
	return cell_create(&log->checkpoint, "sinkd-tail") ?: write_checkpoint(log);
}

/*
 * Lets the dropped frames be trimmed. The next run would need those after the checkpoint, so they stay until
 * there are enough of them to be worth a new one.
 */
static void release_dropped(struct log *log)
{
	if (log->checkpoint.fd >= 0) {
		if (log->tail.offset - log->front->control.tail < MAX(log->trim.unit, log->checkpoint.size))
			return;
		/* The log must not grow for ever. Without its checkpoint, the next run reports it as lost. */
		if (write_checkpoint(log) < 0)
			cell_spoil(&log->checkpoint);
	}
	log->front->control.tail = log->tail.offset;
	if (!log->lent)
		log_trim_until(&log->trim, log->fd, log->tail.offset);
}

void log_lend(struct log *log)
{
	log->lent = true;
}

void log_take_back(struct log *log)
{
	log->lent = false;
	log_trim_until(&log->trim, log->fd, log->front->control.tail);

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

/* Writes at the destination's file position. */
static int send_frames(const struct log *log, int destination)
{
	for (off_t offset = (off_t)log->tail.offset; (uint64_t)offset < log->head.offset;) {
		ssize_t n = sendfile(destination, log->fd, &offset, log->head.offset - (uint64_t)offset);
		if (n <= 0)
			return n < 0 ? negative_errno() : -ENODATA;
	}
	return 0;
}

int log_copy(const struct log *log, const struct buffer *first, struct log **ret)
{
	_cleanup_(log_freep) struct log *copy = NULL;
	_cleanup_buffer_ struct buffer start = {0};

	buffer_append(&start, first->data, first->size);
	if (log_describe(log, log->tail.offset, &start) > 0)
		gap_put(&start, &(struct gap){.cause = SINKD_GAP_RECORDS_LOST,
					      .text = "the log could not keep every name and mapping"});
	if (first->error < 0 || start.error < 0)
		return -ENOMEM;

	int r = log_new(log->at_head.size_max, LOG_PAGES_ORDINARY, &copy);
	if (r < 0)
		return r;
	if (lseek(copy->fd, CAPTURE_LOG_START, SEEK_SET) < 0)
		return negative_errno();

	r = write_full(copy->fd, start.data, start.size) ?: send_frames(log, copy->fd);
	if (r >= 0)
		r = log_commit(copy, CAPTURE_LOG_START + start.size + (log->head.offset - log->tail.offset));
	if (r < 0)
		return r;
	*ret = TAKE_PTR(copy);
	return 0;
}

int log_peek_oldest(const struct log *log, struct log_frame *ret)
{
	return read_frame(log, log->tail, log->head.offset, ret);
}

void log_drop_oldest(struct log *log, const struct log_frame *oldest)
{
	absorb(log, oldest, &log->at_tail);
	log->tail = oldest->end;
	log->dropped_gaps[oldest->cause] += oldest->type == SINKD_FRAME_GAP;
	release_dropped(log);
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
	log->front->control.room_until = until;
	log->front->control.taken = taken;
}

void log_find_task_name(const struct log *log, pid_t pid, pid_t tid, char *buffer, size_t size)
{
	if (log->at_head.tasks)
		taskmap_find_name(log->at_head.tasks, (uint32_t)pid, (uint32_t)tid, buffer, size);
}

void log_list_survivors(const struct log *log, struct survivors *ret)
{
	ret->alive_at_ticks = log->front->worker_committed_ticks;
	ret->count =
		log->at_head.tasks ? taskmap_list_living(log->at_head.tasks, ret->pids, SURVIVORS_MAX) : 0;
}

int log_fd(const struct log *log)
{
	return log->fd;
}

int log_checkpoint_fd(const struct log *log)
{
	return log->checkpoint.fd;
}

uint64_t log_last_commit(const struct log *log)
{
	return log->front->committed_nsec;
}

enum sinkd_gap_cause log_final_gap(const struct log *log)
{
	return log->final_gap;
}

uint32_t log_next_generation(const struct log *log)
{
	struct sinkd_wire_segment segment;

	if (log->at_head.segment.size < sizeof(segment))
		return 0;
	memcpy(&segment, log->at_head.segment.data, sizeof(segment));
	return segment.generation + 1;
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
