/* SPDX-License-Identifier: MIT */
/* How the writer treats its files. Whether perf decodes them is for the script "decode". */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "fileio.h"
#include "format.h"
#include "synthetic.h"
#include "testing.h"

#define NO_CACHE SINKD_WRITE_NO_BUILD_ID_CACHE
#define TAIL 16U /* what the writer adds to a chunk */
#define LARGE 100003U

DEFINE_CLEANUP(struct sinkd_writer *, sinkd_writer_free)
DEFINE_CLEANUP(struct sinkd_totals *, sinkd_totals_free)
#define _cleanup_writer_ _cleanup_(sinkd_writer_freep)
#define _cleanup_totals_ _cleanup_(sinkd_totals_freep)

static struct sinkd_error error;
static uint8_t pattern[LARGE];

static int late_error;

/* Stands in for the C library's, to fail as NFS does: once, at the next close. */
SINKD_PUBLIC int close(int fd)
{
	int r = (int)syscall(SYS_close, fd);

	if (late_error == 0)
		return r;
	errno = late_error;
	late_error = 0;
	return -1;
}

static struct sinkd_writer *writer_of(int input, int output, unsigned flags)
{
	struct sinkd_reader *reader;
	struct sinkd_writer *writer;

	assert_ok(sinkd_reader_new(input, &reader, NULL));
	assert_ok(sinkd_writer_new(reader, output, flags, &writer, NULL));
	sinkd_reader_free(reader);
	return writer;
}

static struct buffer contents(int fd)
{
	struct buffer bytes = {0};
	size_t size = (size_t)lseek(fd, 0, SEEK_END);

	assert_ok(pread_full(fd, buffer_extend(&bytes, size), size, 0));
	return bytes;
}

static void assert_holds(int fd, const struct buffer *expected)
{
	_cleanup_buffer_ struct buffer actual = contents(fd);

	assert_int_equal(actual.size, expected->size);
	assert_true(memcmp(actual.data, expected->data, actual.size) == 0);
}

static struct buffer converted(const struct buffer *input, size_t size, struct sinkd_totals **ret)
{
	_cleanup_close_ int in = file_of(input->data, size);
	_cleanup_close_ int out = file_of("old", 3);

	if (sinkd_convert(in, out, NO_CACHE, ret, &error) < 0)
		fail_msg("%s", error.message);
	return contents(out);
}

/* Its last chunk must be renumbered, and so loaded. */
static void put_recording(struct synthetic *stream)
{
	for (size_t i = 0; i < LARGE; i++)
		pattern[i] = (uint8_t)(i * 7 / 5);

	put_segment(stream);
	put_chunk(stream, 0, 0x10, pattern, LARGE);
	put_gap(stream, SINKD_GAP_RING_FULL, 0, NULL);
	put_unknown(stream, 0, 40001);
	put_chunk(stream, 1, 0x12, pattern, 100);
	put_chunk(stream, 1, 0x14, pattern, LARGE);
	put_end(stream, SINKD_REASON_EXPIRED, NULL);
}

/* Feeds the stream in pieces that fit no frame, through an fd that never blocks. */
static void trickle(const struct buffer *bytes, int fds[2], int output, unsigned flags)
{
	_cleanup_writer_ struct sinkd_writer *writer = writer_of(fds[0], output, flags | NO_CACHE);
	const struct sinkd_frame *frame;
	size_t chunks = 0;
	int r = -EAGAIN;

	for (size_t at = 0; at < bytes->size; at += 4999) {
		assert_int_equal(r, -EAGAIN);
		assert_ok(write_full(fds[1], bytes->data + at, MIN(4999, bytes->size - at)));
		while ((r = sinkd_writer_next(writer, &frame, &error)) > 0) {
			chunks += frame->chunk != NULL;
			if (frame->chunk && (flags & SINKD_WRITE_KEEP_DATA))
				assert_memory_equal(frame->chunk->data, pattern, frame->chunk->size);
			else if (frame->chunk)
				assert_null(frame->chunk->data);
		}
	}
	assert_int_equal(r, 0);
	assert_int_equal(chunks, 3);
	assert_ok(sinkd_writer_finish(writer, &error));
	close(fds[0]);
	close(fds[1]);
}

TEST(the_file_is_the_same_however_the_stream_arrives)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_recording(&stream);
	_cleanup_buffer_ struct buffer expected = converted(&stream.bytes, stream.bytes.size, NULL);

	assert_non_null(memmem(expected.data, expected.size, pattern, LARGE));
	for (unsigned way = 0; way < 8; way++) {
		unsigned flags = (way & 1 ? SINKD_WRITE_KEEP_DATA : 0) | (way & 2 ? SINKD_WRITE_STREAM : 0);
		_cleanup_close_ int output = file_of(NULL, 0);
		int fds[2];

		assert_ok(way & 4 ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds)
				  : pipe2(fds, O_NONBLOCK));
		trickle(&stream.bytes, fds, output, flags);
		assert_holds(output, way & 2 ? &stream.bytes : &expected);
	}
}

TEST(a_stream_goes_where_splice_cannot)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_recording(&stream);
	_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
	_cleanup_close_ int output = file_of(NULL, 0);

	assert_ok(fcntl(output, F_SETFL, O_APPEND));
	assert_ok(sinkd_convert(input, output, SINKD_WRITE_STREAM, NULL, &error));
	assert_holds(output, &stream.bytes);
}

TEST(a_closed_pipe_is_an_error_and_no_signal)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_recording(&stream);
	_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
	int fds[2];

	assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	assert_ok(pipe(fds));
	close(fds[0]);
	assert_int_equal(sinkd_convert(input, fds[1], SINKD_WRITE_STREAM, NULL, &error), -EPIPE);
	assert_int_equal(error.kind, SINKD_ERROR_IO);

	assert_int_equal(sinkd_convert(input, fds[1], 0, NULL, &error), -EINVAL);
	assert_contains(error.message, "regular file");
	assert_int_equal(sinkd_convert(input, input, 0, NULL, &error), -EINVAL);
	assert_holds(input, &stream.bytes);
	close(fds[1]);
}

TEST(a_killed_writer_leaves_all_that_finishing_needs)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_recording(&stream);
	_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
	_cleanup_close_ int output = file_of(NULL, 0);
	_cleanup_writer_ struct sinkd_writer *writer = writer_of(input, output, NO_CACHE);
	_cleanup_totals_ struct sinkd_totals *totals = NULL;

	while (sinkd_writer_next(writer, NULL, NULL) > 0)
		continue;
	_cleanup_buffer_ struct buffer unfinished = contents(output);
	_cleanup_buffer_ struct buffer recovered = converted(&unfinished, unfinished.size, &totals);
	_cleanup_buffer_ struct buffer again = converted(&recovered, recovered.size, NULL);

	assert_ok(sinkd_writer_finish(writer, NULL));
	assert_holds(output, &recovered);
	assert_holds(output, &again);
	assert_int_equal(totals->bytes, stream.trace_bytes);
	assert_int_equal(totals->gaps_by_cause[SINKD_GAP_RING_FULL], 1);
	assert_int_equal(totals->reason, SINKD_REASON_EXPIRED);
}

TEST(a_file_cut_anywhere_keeps_its_whole_chunks)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_segment(&stream);
	put_chunk(&stream, 0, 0x10, "the first chunk.", 16);
	put_chunk(&stream, 1, 0x12, "and the next one", 16);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	_cleanup_buffer_ struct buffer file = converted(&stream.bytes, stream.bytes.size, NULL);
	size_t first =
		(size_t)((uint8_t *)memmem(file.data, file.size, "the first", 9) - file.data) + 16 + TAIL;
	size_t second =
		(size_t)((uint8_t *)memmem(file.data, file.size, "and the", 7) - file.data) + 16 + TAIL;

	for (size_t size = first - 300; size < file.size; size++) {
		_cleanup_totals_ struct sinkd_totals *totals = NULL;
		_cleanup_buffer_ struct buffer recovered = converted(&file, size, &totals);

		assert_int_equal(memmem(recovered.data, recovered.size, "and the", 7) != NULL,
				 size >= second);
		assert_int_equal(totals->chunks, (size >= first) + (size >= second));
		assert_int_equal(totals->ended, size >= second);
		assert_int_equal(totals->gaps_by_cause[SINKD_GAP_CUT_SHORT], size < second);
		assert_int_equal(totals->completeness, size >= second ? SINKD_COMPLETE : SINKD_GAPS);
	}
}

TEST(a_full_disk_keeps_the_whole_chunks)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_recording(&stream);
	_cleanup_buffer_ struct buffer whole = converted(&stream.bytes, stream.bytes.size, NULL);
	size_t first = (size_t)((uint8_t *)memmem(whole.data, whole.size, pattern, LARGE) - whole.data) +
		       LARGE + 5 + TAIL;
	struct rlimit unlimited;

	assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	assert_ok(getrlimit(RLIMIT_FSIZE, &unlimited));
	for (size_t room = first - 96; room < first + 160; room += 8) {
		_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
		_cleanup_close_ int output = file_of(NULL, 0);
		_cleanup_totals_ struct sinkd_totals *totals = NULL;

		assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, unlimited.rlim_max}));
		int r = sinkd_convert(input, output, NO_CACHE, NULL, &error);
		assert_ok(setrlimit(RLIMIT_FSIZE, &unlimited));
		assert_int_equal(r, -EFBIG);
		assert_int_equal(error.kind, SINKD_ERROR_IO);

		_cleanup_buffer_ struct buffer left = contents(output);
		_cleanup_buffer_ struct buffer recovered = converted(&left, left.size, &totals);
		assert_int_equal(recovered.size > LARGE, room >= first);
		assert_int_equal(totals->chunks, room >= first);
		assert_false(totals->ended);
	}
}

enum mishap {
	TRUNCATED,
	NO_ROOM_TO_FINALISE,
	FAILS_AT_CLOSE,
};

/* Saves a complete stream of two chunks, which must not be called complete then. Yields the error's code. */
static int finish_despite(enum mishap mishap, int output, unsigned flags)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_segment(&stream);
	put_chunk(&stream, 0, 0x10, "the first chunk.", 16);
	put_chunk(&stream, 0, 0x10, "and the next one", 16);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
	_cleanup_writer_ struct sinkd_writer *writer = NULL;
	struct sinkd_reader *reader;
	struct rlimit unlimited;

	assert_ok(sinkd_reader_new(input, &reader, NULL));
	assert_ok(sinkd_writer_new(reader, output, flags | NO_CACHE, &writer, NULL));
	const struct sinkd_totals *totals = sinkd_reader_get_totals(reader);
	while (sinkd_writer_next(writer, NULL, NULL) > 0)
		continue;
	assert_int_equal(totals->completeness, SINKD_COMPLETE);

	off_t size = lseek(output, 0, SEEK_END);
	assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	assert_ok(getrlimit(RLIMIT_FSIZE, &unlimited));
	if (mishap == TRUNCATED)
		assert_ok(ftruncate(output, size - 8));
	else if (mishap == NO_ROOM_TO_FINALISE)
		assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)size, unlimited.rlim_max}));
	else
		late_error = EDQUOT;
	int r = sinkd_writer_finish(writer, &error);
	late_error = 0;
	assert_ok(setrlimit(RLIMIT_FSIZE, &unlimited));

	assert_int_equal(totals->completeness, SINKD_GAPS);
	assert_int_equal(totals->chunks, mishap == TRUNCATED ? 1 : 2);
	assert_int_equal(error.kind, SINKD_ERROR_IO);
	sinkd_reader_free(reader);
	return r;
}

TEST(a_damaged_file_is_survived)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_segment(&stream);
	put_calls(&stream, 0, 0x10, 1);
	_cleanup_buffer_ struct buffer file = converted(&stream.bytes, stream.bytes.size, NULL);
	_cleanup_close_ int output = file_of(NULL, 0);

	for (size_t i = 0; i < file.size; i++) {
		file.data[i] ^= 0xff;
		_cleanup_close_ int input = file_of(file.data, file.size);
		if (sinkd_convert(input, output, NO_CACHE, NULL, &error) < 0)
			assert_int_equal(error.kind, SINKD_ERROR_BAD_STREAM);
		file.data[i] ^= 0xff;
	}
}

TEST(a_file_that_was_truncated_meanwhile_is_not_complete)
{
	_cleanup_close_ int output = file_of(NULL, 0);
	_cleanup_totals_ struct sinkd_totals *totals = NULL;

	assert_int_equal(finish_despite(TRUNCATED, output, 0), -ENODATA);
	_cleanup_buffer_ struct buffer left = contents(output);
	_cleanup_buffer_ struct buffer again = converted(&left, left.size, &totals);
	assert_holds(output, &again);
	assert_int_equal(totals->completeness, SINKD_GAPS);
}

TEST(a_file_that_cannot_be_finalised_is_not_complete)
{
	_cleanup_close_ int output = file_of(NULL, 0);

	assert_int_equal(finish_despite(NO_ROOM_TO_FINALISE, output, 0), -EFBIG);
}

TEST(an_error_at_close_is_reported)
{
	_cleanup_close_ int output = file_of(NULL, 0);

	assert_int_equal(finish_despite(FAILS_AT_CLOSE, output, SINKD_WRITE_STREAM), -EDQUOT);
	assert_int_equal(finish_despite(FAILS_AT_CLOSE, output, 0), -EDQUOT);

	_cleanup_close_ int copy = file_of(NULL, 0);
	late_error = EDQUOT;
	assert_int_equal(sinkd_convert(output, copy, NO_CACHE, NULL, &error), -EDQUOT);
}

/* Counts the records from which perf reports "AUX data lost". */
static size_t count_losses(const struct buffer *file)
{
	const struct record_aux loss = loss_record(0, 0);
	size_t count = 0;

	for (size_t at = 0; at + sizeof(loss) <= file->size; at += sizeof(uint64_t))
		count += memcmp(file->data + at, &loss, offsetof(struct record_aux, sample)) == 0;
	return count;
}

/* Converts the input, then repairs the result, and finds one gap each time. */
static void assert_cut_short_once(const struct buffer *input)
{
	_cleanup_totals_ struct sinkd_totals *first = NULL;
	_cleanup_totals_ struct sinkd_totals *second = NULL;
	_cleanup_buffer_ struct buffer file = converted(input, input->size, &first);
	_cleanup_buffer_ struct buffer repaired = converted(&file, file.size, &second);

	assert_int_equal(first->gaps_by_cause[SINKD_GAP_CUT_SHORT], 1);
	assert_int_equal(second->gaps_by_cause[SINKD_GAP_CUT_SHORT], 1);
	assert_int_equal(first->completeness, SINKD_GAPS);
	assert_int_equal(second->completeness, SINKD_GAPS);
	assert_int_equal(count_losses(&file), 1);
	assert_int_equal(count_losses(&repaired), 1);
}

TEST(an_early_end_is_a_gap_in_the_file)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	put_segment(&stream);
	put_calls(&stream, 0, 0x10, 1);
	size_t before_end = stream.bytes.size;
	assert_cut_short_once(&stream.bytes);

	put_end(&stream, SINKD_REASON_SHUTDOWN, NULL);
	assert_cut_short_once(&stream.bytes);

	/* libsinkd 1.0 noted the reason in its file, and no gap. */
	stream.bytes.size = before_end;
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	_cleanup_buffer_ struct buffer file = converted(&stream.bytes, stream.bytes.size, NULL);
	assert_int_equal(count_losses(&file), 0);
	((struct file_head *)file.data)->notes.reason = SINKD_REASON_REVOKED;
	assert_cut_short_once(&file);
}

TEST(a_file_without_trace_is_not_complete)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	_cleanup_totals_ struct sinkd_totals *totals = NULL;
	put_segment(&stream);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	_cleanup_buffer_ struct buffer file = converted(&stream.bytes, stream.bytes.size, NULL);

	((struct file_head *)file.data)->notes.completeness = SINKD_COMPLETE; /* as libsinkd 1.0 noted it */
	_cleanup_buffer_ struct buffer repaired = converted(&file, file.size, &totals);
	assert_int_equal(count_losses(&repaired), 0);
	assert_int_equal(totals->completeness, SINKD_GAPS);
}

static void assert_twice_is_refused(const struct buffer *bytes, bool piped, const char *words)
{
	_cleanup_close_ int output = file_of(NULL, 0);
	_cleanup_buffer_ struct buffer twice = {0};
	int fds[2];

	buffer_append(&twice, bytes->data, bytes->size);
	buffer_append(&twice, bytes->data, bytes->size);
	assert_ok(pipe(fds));
	assert_ok(write_full(fds[1], twice.data, twice.size));
	close(fds[1]);
	_cleanup_close_ int pipe_fd = fds[0];
	_cleanup_close_ int file_fd = file_of(twice.data, twice.size);

	assert_int_equal(sinkd_convert(piped ? pipe_fd : file_fd, output, NO_CACHE, NULL, &error), -EBADMSG);
	assert_contains(error.message, words);
}

TEST(joined_recordings_are_refused)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	char advice[64];

	put_segment(&stream);
	put_calls(&stream, 0, 0x10, 1);
	assert_twice_is_refused(&stream.bytes, false, "a second stream begins where the first was cut short");

	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	(void)snprintf(advice, sizeof(advice), "'head -c %zu'", stream.bytes.size);
	assert_twice_is_refused(&stream.bytes, false, advice);
	assert_twice_is_refused(&stream.bytes, true, advice);

	_cleanup_buffer_ struct buffer file = converted(&stream.bytes, stream.bytes.size, NULL);
	(void)snprintf(advice, sizeof(advice), "'head -c %zu'", file.size);
	assert_twice_is_refused(&file, false, advice);
}

TEST(a_second_stream_is_awaited_however_late)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	_cleanup_close_ int output = file_of(NULL, 0);
	int fds[2];

	put_segment(&stream);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	assert_ok(pipe(fds));
	assert_ok(write_full(fds[1], stream.bytes.data, stream.bytes.size));
	pid_t child = fork();
	if (child == 0) {
		sleep(2); /* longer than the wait without the flag */
		_exit(write_full(fds[1], stream.bytes.data, stream.bytes.size) < 0);
	}
	close(fds[1]);

	assert_int_equal(sinkd_convert(fds[0], output, NO_CACHE | SINKD_WRITE_AWAIT_CLOSE, NULL, &error),
			 -EBADMSG);
	assert_int_equal(waitpid(child, NULL, 0), child);
	close(fds[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_file_is_the_same_however_the_stream_arrives),
		cmocka_unit_test(a_stream_goes_where_splice_cannot),
		cmocka_unit_test(a_closed_pipe_is_an_error_and_no_signal),
		cmocka_unit_test(a_killed_writer_leaves_all_that_finishing_needs),
		cmocka_unit_test(a_file_cut_anywhere_keeps_its_whole_chunks),
		cmocka_unit_test(a_full_disk_keeps_the_whole_chunks),
		cmocka_unit_test(a_damaged_file_is_survived),
		cmocka_unit_test(a_file_that_was_truncated_meanwhile_is_not_complete),
		cmocka_unit_test(a_file_that_cannot_be_finalised_is_not_complete),
		cmocka_unit_test(an_error_at_close_is_reported),
		cmocka_unit_test(an_early_end_is_a_gap_in_the_file),
		cmocka_unit_test(a_file_without_trace_is_not_complete),
		cmocka_unit_test(joined_recordings_are_refused),
		cmocka_unit_test(a_second_stream_is_awaited_however_late),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
