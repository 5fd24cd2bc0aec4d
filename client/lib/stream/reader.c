/* SPDX-License-Identifier: MIT */
#include "reader.h"

#include <inttypes.h>

#include "fileio.h"
#include "vdso.h"

/* Memory grows with the bytes that really come, whatever length a frame claims. */
#define READ_STEP MIB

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
	reader->parser.totals.message = "";
	reader->parser.totals.warning = "";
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
	return &reader->parser.totals;
}

/* For once reader->failure has been filled in, with this code. */
static int give_up(struct sinkd_reader *reader, int code, struct sinkd_error *error)
{
	reader->parser.totals.completeness = SINKD_GAPS;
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
			   "the stream was cut short after %" PRIu64 " whole chunks%s",
			   reader->parser.totals.chunks,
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

static int parse(struct sinkd_reader *reader, struct sinkd_error *error)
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
	return r < 0 ? r : parse(reader, error);
}

int reader_open_frame(struct sinkd_reader *reader, struct sinkd_error *error)
{
	int r = error_forward(error, &reader->failure);
	if (r < 0 || reader->parser.totals.ended)
		return r;

	if (reader->stage == STAGE_STREAM_HEADER) {
		r = read_stream_header(reader, error);
		if (r < 0)
			return r;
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
	return r < 0 ? r : parse(reader, error);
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
	frame_parser_count(&reader->parser);
	reader->stage = STAGE_BETWEEN_FRAMES;
	return reader->parser.frame.type != 0 ? &reader->parser.frame : NULL;
}

int sinkd_reader_next(struct sinkd_reader *reader, const struct sinkd_frame **ret, struct sinkd_error *error)
{
	const struct sinkd_frame *frame = NULL;

	while (!frame) {
		int r = reader_open_frame(reader, error);
		if (r <= 0)
			return r;

		r = reader->parser.frame.chunk ? reader_load_rest(reader, error)
					       : reader_skip_rest(reader, error);
		if (r < 0)
			return r;
		frame = reader_close_frame(reader);
	}
	if (ret)
		*ret = frame;
	return 1;
}
