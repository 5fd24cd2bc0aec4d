/* SPDX-License-Identifier: MIT */
/* Which reuses of an address the writer warns of. The script "decode" shows what perf makes of a blank. */
#include "synthetic.h"
#include "testing.h"

#define PROGRAM 0x500000U
#define LOADER 0x600000U
#define LIBRARY 0x700000U
#define MISREAD "and perf misreads the earlier code's trace as the later's, or stops at it"
#define BLANKED "and perf cannot tell them apart, so it decodes neither at those addresses"

static struct synthetic stream;

static void map(uint64_t address, const char *path)
{
	put_mapping(&stream, TICKS_PID, address, path, NULL);
}

static void run(uint32_t pid, uint64_t program, uint64_t loader)
{
	put_exec(&stream, pid);
	put_mapping(&stream, pid, program, "/program", NULL);
	put_mapping(&stream, pid, loader, "/ld.so", NULL);
}

static void begin(void)
{
	put_segment(&stream);
	run(TICKS_PID, PROGRAM, LOADER);
	map(LIBRARY, "/a.so");
}

static void assert_outcome(const char *warning, bool blanked)
{
	struct sinkd_totals *totals;
	uint8_t bytes[16384];

	put_calls(&stream, 0, 0x10, 1);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
	_cleanup_close_ int output = file_of(NULL, 0);
	synthetic_done(&stream);
	stream = (struct synthetic){0};

	assert_ok(sinkd_convert(input, output, SINKD_WRITE_NO_BUILD_ID_CACHE, &totals, NULL));
	assert_string_equal(totals->warning, warning);
	sinkd_totals_free(totals);

	ssize_t size = pread(output, bytes, sizeof(bytes), 0);
	assert_in_range(size, 1, sizeof(bytes) - 1);
	assert_int_equal(memmem(bytes, (size_t)size, "[ambiguous]", strlen("[ambiguous]")) != NULL, blanked);
}

TEST(two_libraries_in_turn)
{
	begin();
	map(LIBRARY, "/b\033.so");
	assert_outcome("process 4242 mapped /b\\x1b.so where /a.so had been, " MISREAD, false);
}

TEST(one_library_a_little_further_on)
{
	begin();
	map(LIBRARY + 2048, "/a.so");
	assert_outcome("process 4242 mapped /a.so where /a.so had been, " MISREAD, false);
}

TEST(the_same_code_or_a_neighbour_is_no_reuse)
{
	begin();
	map(LIBRARY, "/a.so");
	map(LIBRARY + 4096, "/b.so");
	map(LOADER + 2048, "/in-the-loaders-hole.so");
	put_mapping(&stream, 7, LIBRARY, "/in-another-process.so", NULL);
	assert_outcome("", false);
}

TEST(the_vdso_in_a_hole_is_no_reuse_to_a_late_reader)
{
	put_segment(&stream);
	map(LOADER, "/ld.so");
	map(LOADER + 2048, "[vdso]");
	assert_outcome("", false);
}

TEST(a_chance_overlap_at_an_exec_is_blanked)
{
	begin();
	put_fork(&stream, TICKS_PID, 8, 8);
	run(8, PROGRAM + 0x10000, LIBRARY + 2048);
	assert_outcome("process 8 mapped /ld.so where /a.so had been, " BLANKED, true);
}

TEST(the_new_program_is_never_blanked)
{
	begin();
	run(TICKS_PID, LIBRARY, LOADER + 0x10000);
	assert_outcome("process 4242 mapped /program where /a.so had been, " MISREAD, false);
}

TEST(nothing_is_blanked_without_randomisation)
{
	begin();
	run(TICKS_PID, PROGRAM, LOADER);
	map(LIBRARY, "/b.so");
	assert_outcome("process 4242 mapped /b.so where /a.so had been, " MISREAD, false);
}

TEST(code_that_never_ran_in_the_trace_does_not_count)
{
	stream.on_exec = true;
	put_segment(&stream);
	run(TICKS_PID, PROGRAM, TICKS_ADDRESS + 2048);
	assert_outcome("", false);

	begin();
	put_fork(&stream, TICKS_PID, 8, 8);
	run(8, PROGRAM + 0x10000, TICKS_ADDRESS + 2048);
	assert_outcome("", false);
}

TEST(a_reused_process_id)
{
	begin();
	put_fork(&stream, TICKS_PID, 8, 8);
	put_exit(&stream, 8);
	put_fork(&stream, TICKS_PID, 8, 8);
	assert_outcome("two processes had the id 8, and perf misreads the first's trace as the second's",
		       false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_libraries_in_turn),
		cmocka_unit_test(one_library_a_little_further_on),
		cmocka_unit_test(the_same_code_or_a_neighbour_is_no_reuse),
		cmocka_unit_test(the_vdso_in_a_hole_is_no_reuse_to_a_late_reader),
		cmocka_unit_test(a_chance_overlap_at_an_exec_is_blanked),
		cmocka_unit_test(the_new_program_is_never_blanked),
		cmocka_unit_test(nothing_is_blanked_without_randomisation),
		cmocka_unit_test(code_that_never_ran_in_the_trace_does_not_count),
		cmocka_unit_test(a_reused_process_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
