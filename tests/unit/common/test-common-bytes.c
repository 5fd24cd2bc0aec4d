/* SPDX-License-Identifier: MIT */
/* Buffers, frames and files. */
#include "testing.h"

#include <sys/mman.h>

#include "fileio.h"
#include "fixture.h"
#include "frame.h"

TEST(a_buffer_keeps_its_bytes_as_it_grows)
{
	_cleanup_buffer_ struct buffer buffer = {0};

	buffer_append(&buffer, NULL, 0);
	for (unsigned i = 0; i < 5001; i++)
		buffer_append(&buffer, &(uint8_t){(uint8_t)i}, 1);
	buffer_align(&buffer, 8);
	assert_int_equal(buffer.size, 5008);
	for (unsigned i = 0; i < buffer.size; i++)
		assert_int_equal(buffer.data[i], i < 5001 ? (uint8_t)i : 0);
}

TEST(a_buffer_remembers_a_failure)
{
	_cleanup_buffer_ struct buffer buffer = {0};

	buffer_append(&buffer, "a", 1);
	assert_null(buffer_extend(&buffer, SIZE_MAX));
	frame_put(&buffer, SINKD_FRAME_GAP, "b", 1, NULL);
	assert_true(buffer.error == -ENOMEM && buffer.size == 1);
}

TEST(frames_nest_and_are_padded)
{
	_cleanup_buffer_ struct buffer buffer = {0};
	struct frame_cursor payload, inner;
	struct sinkd_wire_frame frame;

	size_t start = frame_begin(&buffer, SINKD_FRAME_SEGMENT);
	frame_put(&buffer, SINKD_SECTION_TASKS, "abc", 3, "de");
	frame_end(&buffer, start);

	struct frame_cursor cursor = {buffer.data, buffer.size};
	assert_int_equal(frame_next(&cursor, &frame, &payload), 1);
	assert_true(frame.type == SINKD_FRAME_SEGMENT && frame.length == 16);
	assert_int_equal(frame_next(&payload, &frame, &inner), 1);
	assert_int_equal(inner.size, 5);
	assert_memory_equal(inner.data, "abcde\0\0", 8);
	assert_int_equal(frame_next(&cursor, &frame, &payload), 0);

	for (size_t size = 1; size < buffer.size; size++)
		assert_int_equal(frame_next(&(struct frame_cursor){buffer.data, size}, &frame, &payload),
				 -EBADMSG);
}

TEST(small_files_are_read_whole_or_not_at_all)
{
	_cleanup_(scratch_done) struct scratch dir = scratch_new();
	const char *path = SCRATCH_PATH(&dir, "file");
	char text[5];

	assert_int_equal(read_text_at(AT_FDCWD, path, text, sizeof(text)), -ENOENT);
	scratch_write(&dir, "file", "abc\n");
	assert_ok(read_text_at(AT_FDCWD, path, text, sizeof(text)));
	assert_string_equal(text, "abc");
	scratch_write(&dir, "file", "abcde");
	assert_int_equal(read_text_at(AT_FDCWD, path, text, sizeof(text)), -EFBIG);
}

TEST(full_reads_and_writes)
{
	_cleanup_close_ int fd = memfd_create("test", 0), copy = duplicate_fd(fd),
			    full = open("/dev/full", O_WRONLY);
	char bytes[4];

	assert_ok(pwrite_full(fd, "abcd", 4, 100));
	assert_ok(pread_full(copy, bytes, 4, 100));
	assert_memory_equal(bytes, "abcd", 4);
	assert_int_equal(pread_full(fd, bytes, 4, 101), -ENODATA);
	assert_int_equal(write_full(full, bytes, 4), -ENOSPC);
	assert_int_equal(fcntl(copy, F_GETFD), FD_CLOEXEC);
	assert_int_equal(duplicate_fd(-1), -EBADF);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_buffer_keeps_its_bytes_as_it_grows),
		cmocka_unit_test(a_buffer_remembers_a_failure),
		cmocka_unit_test(frames_nest_and_are_padded),
		cmocka_unit_test(small_files_are_read_whole_or_not_at_all),
		cmocka_unit_test(full_reads_and_writes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
