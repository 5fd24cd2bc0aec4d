/* SPDX-License-Identifier: MIT */
/* Reads a stream without libsinkd, so that the two do not share a mistake. */
#include "harness.h"

#include <inttypes.h>
#include <poll.h>

#include "fileio.h"
#include "frame.h"
#include "names.h"
#include "text.h"

struct stream {
	int fd;
	bool begun;
	uint64_t chunks, bytes, gaps, certain_gaps, lost_bytes;
	uint64_t run_first, run_length; /* consecutive chunks not yet in the story */
	char story[4096];
	struct stream *next;
};

static struct stream *streams;

struct stream *stream_from(sd_bus_message *reply)
{
	struct stream *stream = keep(calloc(1, sizeof(*stream)));
	int fd;

	(void)expect_ok(reply);
	assert_ok(sd_bus_message_read(reply, "h", &fd));
	assert_ok(stream->fd = duplicate_fd(fd));
	/* The message lasts until the test ends, and must not keep the pipe open. */
	_cleanup_close_ int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	assert_ok(dup3(nothing, fd, O_CLOEXEC));
	stream->next = streams;
	return streams = stream;
}

void stream_close(struct stream *stream)
{
	closep(&stream->fd);
}

void streams_end(void)
{
	for (; streams; streams = streams->next)
		stream_close(streams);
}

/* False at the end of the file, which may not come in the middle. */
static bool read_exactly(const struct stream *stream, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		assert_int_equal(poll(&(struct pollfd){.fd = stream->fd, .events = POLLIN}, 1,
				      PATIENCE_USEC / USEC_PER_MSEC),
				 1);

		ssize_t n = read(stream->fd, (uint8_t *)bytes + done, size - done);
		if (n == 0 && done == 0)
			return false;
		if (n <= 0)
			fail_msg("cut within a frame, after:%s", stream->story);
		done += (size_t)n;
	}
	return true;
}

#define tell(stream, ...) text_append((stream)->story, sizeof((stream)->story), " " __VA_ARGS__)

static void end_run(struct stream *stream)
{
	if (stream->run_length == 1)
		tell(stream, "%" PRIu64, stream->run_first);
	else if (stream->run_length > 1)
		tell(stream, "%" PRIu64 "-%" PRIu64, stream->run_first,
		     stream->run_first + stream->run_length - 1);
	stream->run_length = 0;
}

static void take_chunk(struct stream *stream, const struct sinkd_wire_chunk *chunk)
{
	const uint8_t *bytes = (const uint8_t *)chunk + chunk->size;

	assert_int_equal(bytes[0], chunk_filler(chunk->aux_offset));
	assert_true(memcmp(bytes, bytes + 1, chunk->aux_size - 1) == 0);
	if (chunk->aux_offset != stream->run_first + stream->run_length)
		end_run(stream);
	if (stream->run_length++ == 0)
		stream->run_first = chunk->aux_offset;
	stream->chunks++;
	stream->bytes += chunk->aux_size;
}

static void take_gap(struct stream *stream, const struct sinkd_wire_gap *gap)
{
	tell(stream, "gap:%s", gap_cause_name(gap->cause));
	stream->gaps++;
	stream->certain_gaps += !(gap->flags & SINKD_GAP_POSSIBLE);
	stream->lost_bytes += gap->bytes;
}

static void take_end(struct stream *stream, const struct sinkd_wire_end *end)
{
	tell(stream, "end:%s", reason_name(end->reason));
	assert_int_equal(end->chunks, stream->chunks);
	assert_int_equal(end->bytes, stream->bytes);
	assert_int_equal(end->gaps, stream->gaps);
	assert_int_equal(end->completeness, stream->certain_gaps ? SINKD_GAPS
					    : stream->gaps       ? SINKD_POSSIBLE_GAPS
								 : SINKD_COMPLETE);
}

struct stream *stream_begin(struct stream *stream)
{
	struct sinkd_wire_header header;

	if (!stream->begun) {
		assert_true(read_exactly(stream, &header, sizeof(header)));
		assert_memory_equal(header.magic, SINKD_STREAM_MAGIC, sizeof(header.magic));
	}
	stream->begun = true;
	return stream;
}

static bool read_frame(struct stream *stream)
{
	struct sinkd_wire_frame frame;

	stream_begin(stream);
	if (!read_exactly(stream, &frame, sizeof(frame)))
		return false;

	size_t size = frame_span(&frame) - sizeof(frame);
	_cleanup_free_ void *payload = malloc(size);
	if (size == 0 || !payload || !read_exactly(stream, payload, size))
		fail_msg("a frame has no payload, after:%s", stream->story);
	if (frame.type != SINKD_FRAME_CHUNK)
		end_run(stream);

	if (frame.type == SINKD_FRAME_CHUNK)
		take_chunk(stream, payload);
	else if (frame.type == SINKD_FRAME_GAP)
		take_gap(stream, payload);
	else if (frame.type == SINKD_FRAME_END)
		take_end(stream, payload);
	else if (frame.type == SINKD_FRAME_TRIGGER)
		tell(stream, "trigger");
	else if (frame.type == SINKD_FRAME_WINDOW)
		tell(stream, "%s", ((const struct sinkd_wire_window *)payload)->started ? "start" : "stop");
	else
		tell(stream, "%s", frame.type == SINKD_FRAME_SEGMENT ? "segment" : "other");
	return true;
}

void stream_await_chunks(struct stream *stream, uint64_t chunks)
{
	while (stream->chunks < chunks)
		if (!read_frame(stream))
			fail_msg("the stream ended after:%s", stream->story);
}

const char *stream_finish(struct stream *stream)
{
	while (stream->fd >= 0 && read_frame(stream))
		;
	end_run(stream);
	stream_close(stream);
	return stream->story + (stream->story[0] == ' ');
}

uint64_t stream_accounted(const struct stream *stream)
{
	return stream->bytes + stream->lost_bytes;
}
