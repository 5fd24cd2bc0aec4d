/* SPDX-License-Identifier: MIT */
#include "reader.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "fileio.h"
#include "text.h"
#include "totals.h"
#include "vdso.h"

/* Memory grows with the bytes that really come, whatever length a frame claims. */
#define READ_STEP MIB

/*
 * How long to wait after END for a pipe to close or bring more. A caller may hold its other end open for
 * good.
 */
#define CLOSE_WAIT_MSEC 1000

int sinkd_reader_new(int fd, struct sinkd_reader **ret, struct sinkd_error *error)
{
	_cleanup_close_ int copy = duplicate_fd(fd);
	if (copy < 0)
		return report(error, SINKD_ERROR_IO, copy, "cannot read the stream: %m");

	struct sinkd_reader *reader = calloc(1, sizeof(*reader));
	if (!reader)
		return report_oom(error);

	reader->refs = 1;
	reader->fd = take_fd(&copy);
	reader->totals.message = "";
	reader->totals.warning = "";
	*ret = reader;
	return 0;
}

void sinkd_reader_free(struct sinkd_reader *reader)
{
	if (!reader || --reader->refs > 0)
		return;
	closep(&reader->fd);
	buffer_done(&reader->raw);
	frame_parser_done(&reader->parser);
	free(reader);
}

int sinkd_reader_get_fd(const struct sinkd_reader *reader)
{
	return reader->fd;
}

void sinkd_reader_set_local(struct sinkd_reader *reader)
{
	reader->local = true;
}

bool sinkd_reader_is_local(const struct sinkd_reader *reader)
{
	return reader->local;
}

const uint8_t *sinkd_reader_get_vdso(const struct sinkd_reader *reader, size_t *ret_size)
{
	const struct buffer *saved = &reader->parser.host.vdso;
	struct frame_cursor image =
		reader->local ? own_vdso() : (struct frame_cursor){saved->data, saved->size};

	if (image.size == 0)
		return NULL;
	*ret_size = image.size;
	return image.data;
}

int sinkd_reader_set_nonblocking(struct sinkd_reader *reader, bool nonblocking, struct sinkd_error *error)
{
	int flags = fcntl(reader->fd, F_GETFL);

	if (flags < 0 ||
	    fcntl(reader->fd, F_SETFL, nonblocking ? flags | O_NONBLOCK : flags & ~O_NONBLOCK) < 0)
		return report(error, SINKD_ERROR_IO, negative_errno(), "cannot set the stream's mode: %m");
	return 0;
}

const struct sinkd_totals *sinkd_reader_get_totals(const struct sinkd_reader *reader)
{
	return &reader->totals;
}

static void infer_gap(struct sinkd_reader *reader)
{
	const struct sinkd_totals *totals = &reader->totals;
	const struct sinkd_frame *last = &reader->parser.frame;
	char *message = reader->inferred.message;
	size_t size = sizeof(reader->inferred.message);

	if (!totals_lack_cut_short_gap(totals))
		return;

	if (totals->ended)
		text_append(message, size, "the lease ended early (%s)%s%s",
			    sinkd_reason_name(totals->reason), *totals->message ? ": " : "", totals->message);
	else
		text_append(message, size, "%s",
			    reader->local ? "sinkd went away before the recording ended"
					  : "the stream stops before its end");
	reader->inferred.state = INFERRED_GAP_DUE;
	reader->inferred.gap = (struct sinkd_gap){
		.cause = SINKD_GAP_CUT_SHORT,
		.cpu = SINKD_CPU_ANY,
		.monotonic_nsec = last->end ? last->end->monotonic_nsec : 0,
		.message = message,
	};
	reader->inferred.frame = (struct sinkd_frame){
		.type = SINKD_FRAME_GAP, .segment = last->segment, .gap = &reader->inferred.gap};
	totals_add_gap(&reader->totals, &reader->inferred.gap);
}

const struct sinkd_frame *reader_take_inferred(struct sinkd_reader *reader)
{
	switch (reader->inferred.state) {
	case INFERRED_GAP_DUE:
		reader->inferred.state = reader->totals.ended ? INFERRED_END_DUE : INFERRED_GIVEN;
		return &reader->inferred.frame;
	case INFERRED_END_DUE:
		reader->inferred.state = INFERRED_GIVEN;
		return &reader->parser.frame;
	default:
		return NULL;
	}
}

/* Makes final the failure that has just been reported into reader->failure. */
static int give_up(struct sinkd_reader *reader, int code, struct sinkd_error *error)
{
	reader->totals.completeness = SINKD_GAPS;
	if (reader->failure.kind == SINKD_ERROR_CUT_SHORT)
		infer_gap(reader);
	(void)error_forward(error, &reader->failure);
	return code;
}

int reader_report_short_read(struct sinkd_reader *reader, ssize_t result, struct sinkd_error *error)
{
	int r = result < 0 ? negative_errno() : -ENODATA;

	if (r == -EAGAIN || r == -EINTR)
		return report(error, SINKD_ERROR_AGAIN, r, "no more of the stream has come yet");
	if (result < 0)
		r = report(&reader->failure, SINKD_ERROR_IO, r, "cannot read the stream: %m");
	else if (reader->stage == STAGE_STREAM_HEADER && !reader->local)
		r = report_bad_stream(&reader->failure, "the input is not a sinkd stream: it is %s",
				      reader->raw.size == 0 ? "empty" : "too short");
	else
		r = report(&reader->failure, SINKD_ERROR_CUT_SHORT, r,
			   "the stream was cut short after %" PRIu64 " whole chunks%s", reader->totals.chunks,
			   reader->local ? ": sinkd went away; see 'journalctl -u sinkd'" : "");
	return give_up(reader, r, error);
}

/* Reads until the raw bytes number this many, and never past that. */
static int fill(struct sinkd_reader *reader, size_t size, struct sinkd_error *error)
{
	struct buffer *raw = &reader->raw;

	while (raw->size < size) {
		size_t step = MIN(size - raw->size, READ_STEP);
		uint8_t *room = buffer_extend(raw, step);
		if (!room)
			return give_up(reader, report_oom(&reader->failure), error);

		ssize_t n = read(reader->fd, room, step);
		raw->size -= step;
		if (n <= 0)
			return reader_report_short_read(reader, n, error);
		raw->size += (size_t)n;
	}
	return 0;
}

static int check_stream_header(const struct sinkd_wire_header *header, struct sinkd_error *error)
{
	if (memcmp(header->magic, "PERFILE2", sizeof(header->magic)) == 0)
		return report_bad_stream(
			error, "the input is a perf.data, not a stream; to repair one, give it as a file");
	if (memcmp(header->magic, SINKD_STREAM_MAGIC, sizeof(header->magic)) != 0)
		return report_bad_stream(error, "the input is not a sinkd stream");
	if (header->version != SINKD_STREAM_VERSION)
		return report_bad_stream(error,
					 "the stream has version %" PRIu32 ", which needs a newer libsinkd",
					 header->version);
	if (header->size < sizeof(*header) || header->size > STRUCTURE_SIZE_MAX)
		return report_bad_stream(error, "the stream is damaged: a bad header");
	return 0;
}

static int read_stream_header(struct sinkd_reader *reader, struct sinkd_error *error)
{
	struct sinkd_wire_header header;

	int r = fill(reader, sizeof(header), error);
	if (r < 0)
		return r;

	memcpy(&header, reader->raw.data, sizeof(header));
	r = check_stream_header(&header, &reader->failure);
	return r < 0 ? give_up(reader, r, error) : fill(reader, header.size, error);
}

int reader_parse(struct sinkd_reader *reader, struct sinkd_error *error)
{
	const struct sinkd_wire_frame *header = (const struct sinkd_wire_frame *)reader->raw.data;

	int r = frame_parser_parse(&reader->parser, header, reader->raw.data + sizeof(*header),
				   &reader->failure);
	if (r < 0)
		return give_up(reader, r, error);

	reader->unread = frame_span(header) - reader->raw.size;
	if (reader->unread > 0 && reader->parser.frame.chunk)
		reader->parser.chunk.data = NULL;
	return 0;
}

static int read_frame_head(struct sinkd_reader *reader, struct sinkd_error *error)
{
	size_t needed;

	int r = fill(reader, sizeof(struct sinkd_wire_frame), error);
	if (r < 0)
		return r;

	r = frame_parser_admit(&reader->parser, (const struct sinkd_wire_frame *)reader->raw.data, &needed,
			       &reader->failure);
	if (r < 0)
		return give_up(reader, r, error);

	r = fill(reader, sizeof(struct sinkd_wire_frame) + needed, error);
	return r < 0 ? r : reader_parse(reader, error);
}

int reader_open_frame(struct sinkd_reader *reader, struct sinkd_error *error)
{
	int r = error_forward(error, &reader->failure);
	if (r < 0 || reader->totals.ended)
		return r;

	if (reader->stage == STAGE_STREAM_HEADER) {
		r = read_stream_header(reader, error);
		if (r < 0)
			return r;
		reader->position = reader->raw.size;
		reader->stage = STAGE_BETWEEN_FRAMES;
	}
	if (reader->stage == STAGE_BETWEEN_FRAMES) {
		reader->raw.size = 0;
		reader->stage = STAGE_OPENING;
	}
	if (reader->stage == STAGE_OPENING) {
		r = read_frame_head(reader, error);
		if (r < 0)
			return r;
		reader->stage = STAGE_OPEN;
	}
	return 1;
}

int reader_load_rest(struct sinkd_reader *reader, struct sinkd_error *error)
{
	if (reader->unread == 0)
		return 0;

	/* The bytes may move, so the frame is parsed again. */
	int r = fill(reader, frame_span((const struct sinkd_wire_frame *)reader->raw.data), error);
	reader->loading = r < 0;
	return r < 0 ? r : reader_parse(reader, error);
}

int reader_skip_rest(struct sinkd_reader *reader, struct sinkd_error *error)
{
	uint8_t scratch[CHUNK_HEAD_MAX];

	while (reader->unread > 0) {
		ssize_t n = read(reader->fd, scratch, MIN(reader->unread, sizeof(scratch)));
		if (n <= 0)
			return reader_report_short_read(reader, n, error);
		reader->unread -= (size_t)n;
	}
	return 0;
}

const struct sinkd_frame *reader_close_frame(struct sinkd_reader *reader)
{
	const struct sinkd_frame *frame = &reader->parser.frame;

	reader->position += frame_span((const struct sinkd_wire_frame *)reader->raw.data);
	reader->stage = STAGE_BETWEEN_FRAMES;
	totals_add_frame(&reader->totals, frame);
	if (frame->end)
		infer_gap(reader);
	return frame->type != 0 && reader->inferred.state == INFERRED_NOTHING ? frame : NULL;
}

static bool has_more_input(int fd, int timeout_msec)
{
	struct stat status;
	int waiting = 0;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		return lseek(fd, 0, SEEK_CUR) < status.st_size;
	(void)TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_msec));
	return ioctl(fd, FIONREAD, &waiting) == 0 && waiting > 0;
}

int reader_check_nothing_follows(const struct sinkd_reader *reader, bool await_close,
				 struct sinkd_error *error)
{
	if (reader->local || !has_more_input(reader->fd, await_close ? -1 : CLOSE_WAIT_MSEC))
		return 0;
	return report_bad_stream(
		error,
		"more follows the end of the stream, as when two streams are joined; split the input with 'head -c %" PRIu64
		"' and 'tail -c +%" PRIu64 "', and convert each part",
		reader->position, reader->position + 1);
}

/* Returns 1 with the frame, which is NULL if callers are not shown it. */
static int read_frame(struct sinkd_reader *reader, const struct sinkd_frame **ret, struct sinkd_error *error)
{
	int r = reader_open_frame(reader, error);
	if (r <= 0)
		return r;

	r = reader->parser.frame.chunk ? reader_load_rest(reader, error) : reader_skip_rest(reader, error);
	if (r < 0)
		return r;
	*ret = reader_close_frame(reader);
	return 1;
}

int sinkd_reader_next(struct sinkd_reader *reader, const struct sinkd_frame **ret, struct sinkd_error *error)
{
	const struct sinkd_frame *frame = NULL;
	struct sinkd_error failure;
	int r;

	while ((r = read_frame(reader, &frame, &failure)) > 0 && !frame)
		continue;
	if (r <= 0)
		frame = reader_take_inferred(reader);
	if (!frame)
		return r < 0 ? error_forward(error, &failure) : 0;
	if (ret)
		*ret = frame;
	return 1;
}
