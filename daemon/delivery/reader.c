/* SPDX-License-Identifier: MIT */
#include "reader.h"

#include <sys/sendfile.h>
#include <sys/socket.h>

#include "fileio.h"
#include "loop.h"
#include "relay.h"

static void put_gap(struct reader *reader, struct gap gap)
{
	gap_put(&reader->own, &gap);
	reader->carried.gaps++;
	reader->carried.certain_gaps++;
}

static int put_segment(struct reader *reader)
{
	int r = log_describe(reader->log, reader->offset, &reader->own);

	if (r > 0)
		put_gap(reader, (struct gap){.cause = SINKD_GAP_RECORDS_LOST,
					     .text = "the log could not keep every name and mapping"});
	return r;
}

static int put_loss(struct reader *reader)
{
	put_gap(reader, (struct gap){.cause = SINKD_GAP_SLOW_READER,
				     .since_nsec = reader->losing_since,
				     .bytes = reader->lost_bytes});
	reader->losing_since = 0;
	reader->lost_bytes = 0;
	/* If the log has moved past this stream's end, there is nothing left to explain. */
	return reader->offset < log_tail(reader->log).offset ? 0 : put_segment(reader);
}

static void put_end(struct reader *reader)
{
	if (reader->cut_short)
		put_gap(reader, (struct gap){.cause = SINKD_GAP_CUT_SHORT, .text = reader->message});

	struct totals totals = reader->carried;
	totals_add(&totals, &reader->counted_from, &reader->end.totals);
	struct sinkd_wire_end end = {
		.size = sizeof(end),
		.reason = reader->reason,
		.completeness = totals_completeness(&totals),
		.monotonic_nsec = now_nsec(CLOCK_MONOTONIC),
		.bytes = totals.bytes,
		.chunks = totals.chunks,
		.gaps = totals.gaps,
	};
	frame_put(&reader->own, SINKD_FRAME_END, &end, sizeof(end), reader->message);
	reader->state = READER_CLOSING;
}

static int send_own(struct reader *reader)
{
	ssize_t n = write(reader->socket, reader->own.data + reader->own_sent,
			  reader->own.size - reader->own_sent);
	if (n < 0)
		return negative_errno();

	reader->own_sent += (size_t)n;
	reader->taken += (size_t)n;
	if (reader->own_sent == reader->own.size) {
		buffer_done(&reader->own);
		reader->own_sent = 0;
		charge_refund(&reader->own_charge);
	}
	return 1;
}

static int send_log(struct reader *reader, uint64_t until)
{
	off_t offset = (off_t)reader->offset;

	ssize_t n = sendfile(reader->socket, log_fd(reader->log), &offset, until - reader->offset);
	if (n <= 0)
		return n < 0 ? negative_errno() : -ENODATA;
	reader->offset += (size_t)n;
	reader->taken += (size_t)n;
	return 1;
}

/* 1 if there may be more to do. */
static int step(struct reader *reader)
{
	uint64_t until =
		reader->state == READER_FOLLOWING ? log_head(reader->log).offset : reader->end.offset;

	if (reader->own.error < 0)
		return reader->own.error;
	if (reader->own.size > 0)
		return send_own(reader);
	if (reader->losing_since > 0) {
		int r = put_loss(reader);
		return r < 0 ? r : 1;
	}
	if (reader->offset < until)
		return send_log(reader, until);
	if (reader->state != READER_FINISHING)
		return 0;
	put_end(reader);
	return 1;
}

/* If no END was sent before this, its absence tells the client that the stream was cut short. */
static void stop_sending(struct reader *reader)
{
	reader->state = READER_RELAYING;
	(void)event_del(reader->writable);
	(void)shutdown(reader->socket, SHUT_WR);
}

void reader_pump(struct reader *reader)
{
	int r;

	if (reader->state > READER_CLOSING)
		return;
	do
		r = step(reader);
	while (r > 0);

	if (r == -EAGAIN && event_add(reader->writable, NULL) == 0)
		return;
	if (r < 0 || reader->state == READER_CLOSING)
		stop_sending(reader);
}

static void on_writable(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct reader *reader = userdata;

	reader_pump(reader);
	reader->progressed(reader);
}

static void on_news(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct reader *reader = userdata;
	uint8_t news;

	if (read(reader->socket, &news, 1) != 1)
		reader->state = READER_DONE;
	else if (news == RELAY_RECEIVED)
		reader->received = true;
	else
		reader->state = READER_LINGERING;
	reader->progressed(reader);
}

static int open_pipe(struct event_base *loop, struct reader *reader, int *ret_fd)
{
	_cleanup_close_ int read_end = -1;

	int r = relay_start(&reader->socket, &read_end);
	if (r < 0)
		return r;
	reader->writable = event_new(loop, reader->socket, EV_WRITE, on_writable, reader);
	reader->readable = event_watch(loop, reader->socket, EV_READ | EV_PERSIST, on_news, reader);
	if (!reader->writable || !reader->readable)
		return -ENOMEM;
	*ret_fd = take_fd(&read_end);
	return 0;
}

DEFINE_CLEANUP(struct reader *, reader_free)

int reader_new(struct event_base *loop, const struct log *log, const struct reader_setup *setup,
	       bool is_flight, struct reader **ret, int *ret_fd)
{
	struct log_mark start = setup->start == READER_FROM_NOW ? log_head(log) : log_tail(log);

	_cleanup_(reader_freep) struct reader *reader = malloc(sizeof(*reader));
	if (!reader)
		return -ENOMEM;
	*reader = (struct reader){
		.log = log,
		.setup = *setup,
		.socket = -1,
		.offset = start.offset,
		.counted_from = start.totals,
	};
	caller_ref(setup->caller);

	int r = quotas_charge(setup->quotas, caller_uid(setup->caller), RESOURCE_READERS, 1,
			      setup->readers_max, &reader->charge);
	if (r < 0)
		return r;

	frame_put_stream_header(&reader->own);
	r = put_segment(reader);
	if (r < 0)
		return r;
	if (setup->start == READER_FROM_OLDEST && !is_flight && start.totals.chunks + start.totals.gaps > 0)
		put_gap(reader, (struct gap){.cause = SINKD_GAP_LATE_READER, .bytes = start.totals.bytes});

	r = open_pipe(loop, reader, ret_fd);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(reader);
	return 0;
}

struct reader *reader_free(struct reader *reader)
{
	if (!reader)
		return NULL;
	event_freep(&reader->writable);
	event_freep(&reader->readable);
	closep(&reader->socket);
	buffer_done(&reader->own);
	charge_refund(&reader->own_charge);
	charge_refund(&reader->charge);
	caller_unref(reader->setup.caller);
	free(reader->message);
	free(reader);
	return NULL;
}

void reader_finish(struct reader *reader, const struct stream_end *end)
{
	if (reader->state != READER_FOLLOWING)
		return;
	reader->state = READER_FINISHING;
	reader->end = log_head(reader->log);
	reader->reason = end->reason;
	reader->message = end->message ? strdup(end->message) : NULL;
	reader->cut_short = end->cut_short;
}

bool reader_needs(const struct reader *reader, uint64_t offset)
{
	if (reader->state == READER_FINISHING)
		offset = MIN(offset, reader->end.offset);
	return reader->state <= READER_FINISHING && reader->offset < offset;
}

/* A frame that was begun must be finished, so the reader takes its own copy of the rest. */
static int copy_rest(struct reader *reader, uint64_t until)
{
	const struct reader_setup *setup = &reader->setup;
	size_t size = until - reader->offset;

	int r = quotas_charge(setup->quotas, caller_uid(setup->caller), RESOURCE_MEMORY, size,
			      setup->memory_max, &reader->own_charge);
	if (r < 0)
		return r;
	uint8_t *room = buffer_extend(&reader->own, size);
	return room ? pread_full(log_fd(reader->log), room, size, reader->offset) : -ENOMEM;
}

void reader_give_up(struct reader *reader, const struct log_frame *frame)
{
	if (!reader_needs(reader, frame->end.offset))
		return;

	if (reader->offset == frame->start.offset) {
		totals_add(&reader->carried, &reader->counted_from, &frame->start.totals);
		reader->counted_from = frame->end.totals;
		reader->lost_bytes += frame->end.totals.bytes - frame->start.totals.bytes;
		if (reader->losing_since == 0)
			reader->losing_since = now_nsec(CLOCK_MONOTONIC);
	} else if (copy_rest(reader, frame->end.offset) < 0) {
		stop_sending(reader);
	}
	reader->offset = frame->end.offset;
}
