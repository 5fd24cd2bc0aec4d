/* SPDX-License-Identifier: MIT */
#include "writer.h"

#include <poll.h>
#include <sys/stat.h>

#include "host.h"
#include "locate.h"
#include "perfdata.h"

#define WRITER_FLAGS                                                                     \
	(SINKD_WRITE_STREAM | SINKD_WRITE_NO_BUILD_ID_CACHE | SINKD_WRITE_NO_BUILD_IDS | \
	 SINKD_WRITE_KEEP_DATA | SINKD_WRITE_AWAIT_CLOSE)

struct sinkd_writer {
	struct sinkd_reader *reader;
	struct destination destination;
	struct perfdata *perfdata; /* NULL when copying the stream */
	unsigned flags;
	bool header_copied;
	bool host_gathered;
	bool frame_begun;
	bool finished;
	struct sinkd_error failure; /* final */
};

int writer_check_arguments(int input_fd, int output_fd, unsigned flags, struct sinkd_error *error)
{
	struct stat in;
	struct stat out;

	if (flags & ~(unsigned)WRITER_FLAGS)
		return report_invalid(error, "unknown writer flags in %#x", flags);
	if (fstat(input_fd, &in) == 0 && fstat(output_fd, &out) == 0 && S_ISREG(in.st_mode) &&
	    in.st_dev == out.st_dev && in.st_ino == out.st_ino)
		return report_invalid(error, "the input and the output are the same file");
	return 0;
}

int sinkd_writer_new(struct sinkd_reader *reader, int fd, unsigned flags, struct sinkd_writer **ret,
		     struct sinkd_error *error)
{
	int r = writer_check_arguments(reader->fd, fd, flags, error);
	if (r < 0)
		return r;
	if (reader->stage != STAGE_STREAM_HEADER || reader->refs > 1)
		return report_invalid(error, "a writer needs a reader of its own that has not been read");

	_cleanup_(sinkd_writer_freep) struct sinkd_writer *writer = malloc(sizeof(*writer));
	if (!writer)
		return report_oom(error);

	reader->refs++;
	*writer = (struct sinkd_writer){.reader = reader, .destination = DESTINATION_INIT, .flags = flags};
	r = destination_open(&writer->destination, fd, error);
	if (r >= 0 && !(flags & SINKD_WRITE_STREAM))
		r = perfdata_new(reader, &writer->destination, flags, &writer->perfdata, error);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(writer);
	return 0;
}

void sinkd_writer_free(struct sinkd_writer *writer)
{
	if (!writer)
		return;
	perfdata_free(writer->perfdata);
	destination_done(&writer->destination);
	sinkd_reader_free(writer->reader);
	free(writer);
}

static int copy_frame(struct sinkd_writer *writer, bool with_host, struct sinkd_error *error)
{
	const struct sinkd_reader *reader = writer->reader;
	_cleanup_buffer_ struct buffer before = {0};

	if (!writer->header_copied)
		frame_put_stream_header(&before);
	if (with_host)
		host_put_frames(&reader->parser.host, &before);
	if (before.error < 0)
		return report_oom(error);

	writer->header_copied = true;
	return destination_write(&writer->destination, (struct frame_cursor){before.data, before.size},
				 (struct frame_cursor){reader->raw.data, reader->raw.size}, error);
}

static int begin_frame(struct sinkd_writer *writer, struct sinkd_error *error)
{
	struct sinkd_reader *reader = writer->reader;
	const struct sinkd_frame *frame = &reader->parser.frame;
	bool needs_host = reader->local && frame->type == SINKD_FRAME_SEGMENT && !writer->host_gathered;

	if (needs_host) {
		host_gather(&reader->parser.host, frame->segment);
		writer->host_gathered = true;
	}

	/*
	 * A copy of a stored stream stays as it is. A local one is given its build-ids while they can be
	 * found.
	 */
	if (!(writer->flags & SINKD_WRITE_NO_BUILD_IDS) && (reader->local || writer->perfdata) &&
	    identify_mappings(frame, &reader->parser.host, reader->local)) {
		int r = reader_parse(reader, error);
		if (r < 0)
			return r;
	}

	if (frame->chunk && (reader->loading || (writer->flags & SINKD_WRITE_KEEP_DATA))) {
		int r = reader_load_rest(reader, error);
		if (r < 0)
			return r;
	}
	return writer->perfdata ? perfdata_begin_frame(writer->perfdata, error)
				: copy_frame(writer, needs_host, error);
}

/* Returns 1 with the frame, which is NULL if callers are not shown it. */
static int save_frame(struct sinkd_writer *writer, const struct sinkd_frame **ret, struct sinkd_error *error)
{
	int r = reader_open_frame(writer->reader, error);
	if (r <= 0)
		return r;

	r = writer->frame_begun ? 0 : begin_frame(writer, error);
	if (r < 0)
		return r;

	writer->frame_begun = true;
	r = destination_move_rest(&writer->destination, writer->reader, error);
	if (r < 0)
		return r;

	writer->frame_begun = false;
	*ret = reader_close_frame(writer->reader);
	if (!(writer->flags & SINKD_WRITE_KEEP_DATA) && *ret && (*ret)->chunk)
		writer->reader->parser.chunk.data = NULL;
	r = writer->perfdata ? perfdata_end_frame(writer->perfdata, error) : 0;
	return r < 0 ? r : 1;
}

int sinkd_writer_next(struct sinkd_writer *writer, const struct sinkd_frame **ret, struct sinkd_error *error)
{
	const struct sinkd_frame *frame = NULL;
	struct sinkd_error failure;
	int r;

	if (writer->failure.code < 0)
		return error_forward(error, &writer->failure);
	if (writer->finished)
		return report_invalid(error, "the writer has finished");

	while ((r = save_frame(writer, &frame, &failure)) > 0 && !frame)
		continue;
	if (r == 0 || (r < 0 && failure.kind == SINKD_ERROR_CUT_SHORT)) {
		frame = reader_take_inferred(writer->reader);
		r = frame ? 1 : r;
	}
	if (r > 0 && ret)
		*ret = frame;
	if (r >= 0)
		return r;

	if (failure.kind != SINKD_ERROR_AGAIN) {
		writer->failure = failure;
		writer->reader->totals.completeness = SINKD_GAPS;
	}
	return error_forward(error, &failure);
}

int sinkd_writer_finish(struct sinkd_writer *writer, struct sinkd_error *error)
{
	if (writer->finished)
		return report_invalid(error, "the writer has finished");

	writer->finished = true;
	int r = writer->perfdata ? perfdata_finish(writer->perfdata, error) : 0;
	if (r >= 0) {
		r = collect_late_error(writer->destination.fd);
		if (r < 0)
			r = destination_fail(&writer->destination, r, error);
	}
	if (r < 0)
		writer->reader->totals.completeness = SINKD_GAPS;
	return r;
}

const char *sinkd_writer_get_warning(const struct sinkd_writer *writer)
{
	return writer->perfdata ? perfdata_get_warning(writer->perfdata) : "";
}

/* Leaves the reason for stopping, if it was not END, in writer->failure. */
static void save_rest(struct sinkd_writer *writer)
{
	while (writer->failure.code == 0 && !writer->finished) {
		int r = sinkd_writer_next(writer, NULL, NULL);
		if (r == 0)
			break;
		if (r == -EAGAIN)
			(void)poll(&(struct pollfd){.fd = writer->reader->fd, .events = POLLIN}, 1, -1);
	}
}

int sinkd_writer_run(struct sinkd_writer *writer, struct sinkd_error *error)
{
	save_rest(writer);

	int r = sinkd_writer_finish(writer, error);
	if (r < 0 && writer->failure.kind == SINKD_ERROR_CUT_SHORT)
		return r;
	if (writer->failure.code < 0)
		return error_forward(error, &writer->failure);
	return r < 0 ? r
		     : reader_check_nothing_follows(writer->reader, writer->flags & SINKD_WRITE_AWAIT_CLOSE,
						    error);
}
