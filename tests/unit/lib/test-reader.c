/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <linux/perf_event.h>

#include "fileio.h"
#include "synthetic.h"
#include "testing.h"

DEFINE_CLEANUP(struct sinkd_reader *, sinkd_reader_free)
#define _cleanup_reader_ _cleanup_(sinkd_reader_freep)

static struct sinkd_error error;

static struct sinkd_reader *reader_of(const struct buffer *bytes, size_t size)
{
	_cleanup_close_ int fd = file_of(bytes->data, size);
	struct sinkd_reader *reader;

	assert_ok(sinkd_reader_new(fd, &reader, NULL));
	return reader;
}

static const struct sinkd_frame *next(struct sinkd_reader *reader, enum sinkd_frame_type type)
{
	const struct sinkd_frame *frame;

	if (sinkd_reader_next(reader, &frame, &error) != 1)
		fail_msg("no frame: %s", error.message);
	assert_int_equal(frame->type, type);
	return frame;
}

static int read_all(struct sinkd_reader *reader)
{
	int r;

	while ((r = sinkd_reader_next(reader, NULL, &error)) > 0)
		continue;
	return r;
}

static void put_everything(struct synthetic *stream)
{
	stream->flags = SINKD_SEGMENT_PID_NAMESPACE;
	stream->time_conv = true;
	put_segment(stream);
	put_window(stream, true);
	put_mapping(stream, TICKS_PID, 0x7000, "//anon", NULL);
	put_unknown(stream, 0, 13);
	put_chunk(stream, 2, 0x14, "trace", 5);
	put_gap(stream, SINKD_GAP_SINK_RACE, SINKD_GAP_POSSIBLE, "a \033[31mrace");
	put_calls(stream, 1, 0x12, 3);
	put_end(stream, SINKD_REASON_BUDGET, "spent");
}

TEST(frames_and_totals)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_everything(&stream);
	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);
	const struct sinkd_totals *totals = sinkd_reader_get_totals(reader);

	const struct sinkd_frame *frame = next(reader, SINKD_FRAME_SEGMENT);
	assert_int_equal(frame->segment->n_tracers, 4);
	assert_int_equal(frame->segment->tracers[3]->trcidr1, 0x4100f403);
	assert_string_equal(frame->segment->events[2]->name, "page-faults:u");
	assert_int_equal(frame->segment->events[2]->attr->config, PERF_COUNT_SW_PAGE_FAULTS);
	assert_int_equal(frame->n_mappings, 1);
	assert_string_equal(frame->mappings[0]->path, TICKS_PATH);
	assert_memory_equal(frame->mappings[0]->build_id, ticks_build_id, sizeof(ticks_build_id));

	assert_true(next(reader, SINKD_FRAME_WINDOW)->window->started);
	assert_true(next(reader, SINKD_FRAME_RECORDS)->mappings[0]->anonymous);

	frame = next(reader, SINKD_FRAME_CHUNK);
	assert_int_equal(frame->chunk->size, 5);
	assert_memory_equal(frame->chunk->data, "trace", 5);
	assert_int_equal(frame->chunk->sources[0].trace_id, 0x14);
	assert_ptr_equal(frame->chunk->tracers[0], frame->segment->tracers[2]);
	assert_int_equal(totals->completeness, SINKD_COMPLETE);

	assert_string_equal(next(reader, SINKD_FRAME_GAP)->gap->message, "a \\x1b[31mrace");
	next(reader, SINKD_FRAME_CHUNK);
	assert_int_equal(next(reader, SINKD_FRAME_END)->end->reason, SINKD_REASON_BUDGET);
	assert_int_equal(sinkd_reader_next(reader, &frame, NULL), 0);

	assert_int_equal(totals->bytes, stream.trace_bytes);
	assert_int_equal(totals->chunks, 2);
	assert_int_equal(totals->windows, 1);
	assert_int_equal(totals->gaps_by_cause[SINKD_GAP_SINK_RACE], 1);
	assert_int_equal(totals->lost_bytes, 300);
	assert_int_equal(totals->completeness, SINKD_POSSIBLE_GAPS);
	assert_int_equal(totals->anonymous_mappings, 1);
	assert_true(totals->pid_namespace && totals->ended);
	assert_string_equal(totals->message, "spent");
}

TEST(every_cut_is_reported_and_keeps_the_whole_frames)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_segment(&stream);
	put_calls(&stream, 0, 0x10, 1);
	size_t first_chunk_end = stream.bytes.size;
	put_end(&stream, SINKD_REASON_RELEASED, NULL);

	for (size_t size = 0; size < stream.bytes.size; size++) {
		_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, size);
		const struct sinkd_totals *totals = sinkd_reader_get_totals(reader);

		assert_true(read_all(reader) < 0);
		assert_int_equal(error.kind, size < sizeof(struct sinkd_wire_header) ? SINKD_ERROR_BAD_STREAM
										     : SINKD_ERROR_CUT_SHORT);
		assert_int_equal(totals->chunks, size >= first_chunk_end);
		assert_int_equal(totals->completeness, SINKD_GAPS);
		assert_int_equal(totals->gaps_by_cause[SINKD_GAP_CUT_SHORT],
				 error.kind == SINKD_ERROR_CUT_SHORT);
		assert_int_equal(sinkd_reader_next(reader, NULL, NULL), error.code);
	}
}

TEST(a_byte_at_a_time)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	_cleanup_reader_ struct sinkd_reader *reader = NULL;
	int fds[2];

	put_everything(&stream);
	assert_ok(pipe2(fds, O_NONBLOCK));
	assert_ok(sinkd_reader_new(fds[0], &reader, NULL));
	for (size_t i = 0; i < stream.bytes.size; i++) {
		assert_int_equal(read_all(reader), -EAGAIN);
		assert_int_equal(error.kind, SINKD_ERROR_AGAIN);
		assert_ok(write_full(fds[1], stream.bytes.data + i, 1));
	}
	assert_int_equal(read_all(reader), 0);
	assert_int_equal(sinkd_reader_get_totals(reader)->bytes, stream.trace_bytes);
	close(fds[0]);
	close(fds[1]);
}

static void assert_refused(const struct synthetic *stream, const char *words)
{
	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream->bytes, stream->bytes.size);

	assert_int_equal(read_all(reader), -EBADMSG);
	assert_int_equal(error.kind, SINKD_ERROR_BAD_STREAM);
	assert_contains(error.message, words);
}

TEST(refusals_name_their_cause)
{
	_cleanup_synthetic_ struct synthetic stream = {0};

	put_chunk(&stream, 0, 0x10, "x", 1);
	assert_refused(&stream, "CHUNK comes before any SEGMENT");
	stream.bytes.data[offsetof(struct sinkd_wire_header, version)] = 2;
	assert_refused(&stream, "version 2");
	stream.bytes.data[0] = 'x';
	assert_refused(&stream, "not a sinkd stream");

	stream.bytes.size = 0;
	put_unknown(&stream, SINKD_FRAME_CRITICAL, 8);
	assert_refused(&stream, "type 999, which needs a newer libsinkd");

	stream.bytes.size = 0;
	put_segment(&stream);
	size_t segment_end = stream.bytes.size;
	put_chunk(&stream, 4, 0x10, "x", 1);
	assert_refused(&stream, "a bad CHUNK");

	stream.bytes.size = segment_end;
	buffer_append(&stream.bytes, &(struct sinkd_wire_frame){SINKD_FRAME_GAP, 0, 65537},
		      sizeof(struct sinkd_wire_frame));
	assert_refused(&stream, "the limit is 65536");
}

TEST(a_newer_stream_is_understood)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	struct {
		struct sinkd_wire_gap known;
		uint64_t later;
	} gap = {{.size = sizeof(gap), .cause = 200}, UINT64_MAX};

	put_unknown(&stream, 0, 100001);
	frame_put(&stream.bytes, SINKD_FRAME_GAP, &gap, sizeof(gap), "words");
	put_end(&stream, 77, NULL);

	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);
	const struct sinkd_frame *frame = next(reader, SINKD_FRAME_GAP);
	assert_int_equal(frame->gap->cause, SINKD_GAP_UNKNOWN);
	assert_string_equal(frame->gap->message, "words");
	assert_int_equal(next(reader, SINKD_FRAME_END)->end->reason, SINKD_REASON_UNKNOWN);
}

TEST(a_missing_frame_is_a_gap)
{
	_cleanup_synthetic_ struct synthetic stream = {.trace_bytes = 16};
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);

	assert_int_equal(read_all(reader), 0);
	assert_int_equal(sinkd_reader_get_totals(reader)->completeness, SINKD_GAPS);
}

TEST(a_stream_that_stops_ends_in_a_gap)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_segment(&stream);
	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);

	next(reader, SINKD_FRAME_SEGMENT);
	const struct sinkd_gap *gap = next(reader, SINKD_FRAME_GAP)->gap;
	assert_int_equal(gap->cause, SINKD_GAP_CUT_SHORT);
	assert_string_equal(gap->message, "the stream stops before its end");
	assert_int_equal(sinkd_reader_next(reader, NULL, &error), -ENODATA);
	assert_int_equal(error.kind, SINKD_ERROR_CUT_SHORT);
}

TEST(an_end_that_nobody_asked_for_has_one_gap)
{
	static const struct {
		enum sinkd_reason reason;
		enum sinkd_gap_cause sent; /* by the daemon, before END */
		const char *text;
		const char *inferred;
	} cases[] = {
		{SINKD_REASON_NONE, 0, "", NULL},
		{SINKD_REASON_RELEASED, 0, "", NULL},
		{SINKD_REASON_TARGET_EXITED, 0, "", NULL},
		{SINKD_REASON_EXPIRED, 0, "", NULL},
		{SINKD_REASON_BUDGET, 0, "spent", NULL},
		{SINKD_REASON_OWNER_EXITED, 0, "its owner left", NULL},
		{SINKD_REASON_OWNER_EXITED, 0, "", "the lease ended early (owner-exited)"},
		{SINKD_REASON_SHUTDOWN, 0, "", "the lease ended early (shutdown)"},
		{SINKD_REASON_REVOKED, 0, "by root", "the lease ended early (revoked): by root"},
		{SINKD_REASON_FAILED, 0, "", "the lease ended early (failed)"},
		{SINKD_REASON_ACCESS_LOST, 0, "", "the lease ended early (access-lost)"},
		{SINKD_REASON_TIMED_OUT, 0, "", "the lease ended early (timed-out)"},
		{SINKD_REASON_UNKNOWN, 0, "", "the lease ended early (unknown)"},
		{SINKD_REASON_SHUTDOWN, SINKD_GAP_CUT_SHORT, "", NULL},
		{SINKD_REASON_FAILED, SINKD_GAP_CAPTURE_FAILED, "", NULL},
		{SINKD_REASON_ACCESS_LOST, SINKD_GAP_WITHHELD, "", NULL},
	};

	FOREACH_ELEMENT(ending, cases) {
		_cleanup_synthetic_ struct synthetic stream = {0};
		put_segment(&stream);
		put_calls(&stream, 0, 0x10, 1);
		if (ending->sent)
			put_gap(&stream, ending->sent, 0, NULL);
		put_end(&stream, ending->reason, ending->text);
		_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);
		const struct sinkd_totals *totals = sinkd_reader_get_totals(reader);
		bool has_gap = ending->sent || ending->inferred;

		next(reader, SINKD_FRAME_SEGMENT);
		next(reader, SINKD_FRAME_CHUNK);
		if (has_gap)
			assert_string_equal(next(reader, SINKD_FRAME_GAP)->gap->message,
					    ending->inferred ? ending->inferred : "");
		assert_string_equal(next(reader, SINKD_FRAME_END)->end->message, ending->text);
		assert_int_equal(sinkd_reader_next(reader, NULL, NULL), 0);
		assert_int_equal(totals->gaps, has_gap);
		assert_int_equal(totals->completeness, has_gap ? SINKD_GAPS : SINKD_COMPLETE);
	}
}

TEST(no_trace_is_not_complete)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_segment(&stream);
	put_end(&stream, SINKD_REASON_TARGET_EXITED, NULL);
	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);

	assert_int_equal(read_all(reader), 0);
	assert_int_equal(sinkd_reader_get_totals(reader)->completeness, SINKD_GAPS);
}

static bool sees_pid_namespace(uint32_t flags, uint64_t inode)
{
	_cleanup_synthetic_ struct synthetic stream = {.flags = flags};
	put_segment(&stream);
	put_pid_namespace(&stream, inode);
	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);

	read_all(reader);
	return sinkd_reader_get_totals(reader)->pid_namespace;
}

TEST(a_child_in_a_pid_namespace_is_noticed)
{
	assert_true(sees_pid_namespace(0, 0xf0000123));
	assert_false(sees_pid_namespace(0, 0xeffffffc));
	assert_false(sees_pid_namespace(SINKD_SEGMENT_CPU_WIDE, 0xf0000123));
}

TEST(a_memfd_is_anonymous_unless_it_holds_a_binary)
{
	_cleanup_synthetic_ struct synthetic stream = {.path = "/memfd:program (deleted)"};
	put_segment(&stream);
	put_mapping(&stream, TICKS_PID, 0x7000, "/memfd:jit (deleted)", NULL);
	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);

	assert_false(next(reader, SINKD_FRAME_SEGMENT)->mappings[0]->anonymous);
	assert_true(next(reader, SINKD_FRAME_RECORDS)->mappings[0]->anonymous);
}

TEST(maps_follow_threads_and_forks)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	struct sinkd_maps *maps = sinkd_maps_new();
	const struct sinkd_frame *frame;

	put_segment(&stream);
	put_fork(&stream, TICKS_PID, TICKS_PID, 7);
	put_fork(&stream, TICKS_PID, 8, 8);
	put_mapping(&stream, TICKS_PID, 0x9000, "/after-the-fork", NULL);
	put_mapping(&stream, 8, TICKS_ADDRESS + 2048, "/exec", NULL);

	_cleanup_reader_ struct sinkd_reader *reader = reader_of(&stream.bytes, stream.bytes.size);
	while (sinkd_reader_next(reader, &frame, NULL) > 0)
		assert_ok(sinkd_maps_update(maps, frame, NULL));

	assert_string_equal(sinkd_maps_find(maps, 7, 0x9fff)->path, "/after-the-fork");
	assert_null(sinkd_maps_find(maps, 7, 0xa000));
	assert_null(sinkd_maps_find(maps, 8, 0x9000));
	assert_string_equal(sinkd_maps_find(maps, 8, TICKS_ADDRESS)->path, TICKS_PATH);
	assert_string_equal(sinkd_maps_find(maps, 8, TICKS_ADDRESS + 2048)->path, "/exec");
	assert_string_equal(sinkd_maps_find(maps, TICKS_PID, TICKS_ADDRESS + 2048)->path, TICKS_PATH);
	assert_null(sinkd_maps_find(maps, 9, TICKS_ADDRESS));
	sinkd_maps_free(maps);
}

/* The sanitizers judge this one as much as the assertion does. */
TEST(any_changed_byte_is_survived)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	_cleanup_close_ int output = file_of(NULL, 0);
	size_t refused = 0;

	put_everything(&stream);
	for (size_t i = 0; i < 3 * stream.bytes.size; i++) {
		uint8_t mask = (uint8_t[]){0x01, 0x08, 0xff}[i % 3];

		stream.bytes.data[i / 3] ^= mask;
		_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
		if (sinkd_convert(input, output, SINKD_WRITE_NO_BUILD_ID_CACHE, NULL, &error) < 0) {
			assert_int_equal(error.kind, SINKD_ERROR_BAD_STREAM);
			refused++;
		}
		stream.bytes.data[i / 3] ^= mask;
	}
	assert_true(refused > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_and_totals),
		cmocka_unit_test(every_cut_is_reported_and_keeps_the_whole_frames),
		cmocka_unit_test(a_byte_at_a_time),
		cmocka_unit_test(refusals_name_their_cause),
		cmocka_unit_test(a_newer_stream_is_understood),
		cmocka_unit_test(a_missing_frame_is_a_gap),
		cmocka_unit_test(a_stream_that_stops_ends_in_a_gap),
		cmocka_unit_test(an_end_that_nobody_asked_for_has_one_gap),
		cmocka_unit_test(no_trace_is_not_complete),
		cmocka_unit_test(a_child_in_a_pid_namespace_is_noticed),
		cmocka_unit_test(a_memfd_is_anonymous_unless_it_holds_a_binary),
		cmocka_unit_test(maps_follow_threads_and_forks),
		cmocka_unit_test(any_changed_byte_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
