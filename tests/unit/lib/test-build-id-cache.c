/* SPDX-License-Identifier: MIT */
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "fileio.h"
#include "synthetic.h"
#include "testing.h"

#define ENTRY ".build-id/7b/9379ab8ac6e928cb7e4431eb9baa027e3023f0/elf"
#define TICKS_SIZE 1136

static char home[PATH_MAX];
static char warning[4096];
static size_t n_copies;
static uint8_t ticks[TICKS_SIZE];

static int remove_one(const char *path, const struct stat *status _unused_, int type _unused_,
		      struct FTW *walk _unused_)
{
	return remove(path);
}

static int count_copy(const char *path, const struct stat *status _unused_, int type _unused_,
		      struct FTW *walk)
{
	n_copies += streq(path + walk->base, "elf");
	return 0;
}

static size_t count_copies(void)
{
	n_copies = 0;
	assert_ok(nftw(home, count_copy, 16, FTW_PHYS));
	return n_copies;
}

static void put_file(const char *path, const void *bytes, size_t size)
{
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT, 0644);

	assert_ok(write_full(fd, bytes, size));
}

static int enter_home(void **state _unused_)
{
	_cleanup_close_ int fd = open(TICKS_PATH, O_RDONLY);

	strcpy(home, "/tmp/sinkd-test-XXXXXX");
	if (!mkdtemp(home) || chdir(home) < 0 || pread_full(fd, ticks, sizeof(ticks), 0) < 0)
		return -1;
	put_file("program", ticks, sizeof(ticks));
	return setenv("HOME", home, 1) || unsetenv("PERF_CONFIG");
}

static int leave_home(void **state _unused_)
{
	return nftw(home, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

/* Converts a stream that maps ticks from PREFIX + the home folder + NAME. Tells if the file has a table. */
static bool record(const char *prefix, const char *name, unsigned flags)
{
	char path[2 * PATH_MAX];
	_cleanup_synthetic_ struct synthetic stream = {.path = path};
	struct sinkd_reader *reader;
	struct sinkd_writer *writer;
	uint8_t features;

	(void)snprintf(path, sizeof(path), "%s%s/%s", prefix, home, name);
	put_segment(&stream);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
	_cleanup_close_ int output = file_of(NULL, 0);

	assert_ok(sinkd_reader_new(input, &reader, NULL));
	assert_ok(sinkd_writer_new(reader, output, flags, &writer, NULL));
	assert_ok(sinkd_writer_run(writer, NULL));
	(void)snprintf(warning, sizeof(warning), "%s", sinkd_writer_get_warning(writer));
	sinkd_writer_free(writer);
	sinkd_reader_free(reader);

	assert_ok(pread_full(output, &features, 1, 72));
	return features & 1 << 2;
}

static void assert_is_ticks(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY);
	uint8_t bytes[TICKS_SIZE];

	assert_ok(pread_full(fd, bytes, sizeof(bytes), 0));
	assert_memory_equal(bytes, ticks, sizeof(bytes));
}

TEST(the_copy_outlives_a_rebuild_in_place)
{
	assert_true(record("", "program", 0));
	put_file("program", "rebuilt", 7);
	assert_is_ticks(".debug/" ENTRY);

	record("", "program", 0);
	assert_string_equal(warning, "");
}

TEST(a_spoiled_entry_is_replaced)
{
	record("", "program", 0);
	put_file(".debug/" ENTRY, "spoiled", 7);
	record("", "program", 0);
	assert_is_ticks(".debug/" ENTRY);
}

TEST(another_build_is_never_cached)
{
	*(uint8_t *)memmem(ticks, sizeof(ticks), ticks_build_id, sizeof(ticks_build_id)) ^= 1;
	put_file("program", ticks, sizeof(ticks));

	assert_true(record("", "program", 0));
	assert_int_equal(count_copies(), 0);
	assert_contains(warning, "/program: it is no longer the file that ran");
}

TEST(both_can_be_turned_off)
{
	assert_true(record("", "program", SINKD_WRITE_NO_BUILD_ID_CACHE));
	assert_false(record("", "program", SINKD_WRITE_NO_BUILD_IDS));
	assert_int_equal(access(".debug", F_OK), -1);
}

TEST(perfs_configuration_moves_the_cache)
{
	const char config[] = "[report]\ndir = wrong\n[buildid]\n\tdir = \"elsewhere\" # a comment\n";

	put_file(".perfconfig", config, strlen(config));
	record("", "program", 0);
	assert_is_ticks("elsewhere/" ENTRY);
}

TEST(no_path_leads_out_of_the_cache)
{
	record("/..", "program", 0);
	assert_contains(warning, "Invalid argument");

	assert_ok(mkdir("outside", 0755));
	assert_ok(symlink("../outside", ".debug/tmp"));
	record("", "program", 0);
	assert_contains(warning, "Not a directory");
	assert_int_equal(count_copies(), 0);
}

TEST(a_fifo_is_not_waited_for)
{
	assert_ok(mkfifo("fifo", 0600));
	record("", "fifo", 0);
	assert_contains(warning, "/fifo: Exec format error");
}

TEST(every_binary_that_is_not_cached_is_named)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	struct sinkd_totals *totals;
	char path[64];

	put_segment(&stream);
	put_mapping(&stream, TICKS_PID, 0x7000, "/no-id", NULL);
	put_mapping(&stream, TICKS_PID, 0x8000, "//anon", NULL);
	put_mapping(&stream, TICKS_PID, 0x9000, "/memfd:gone (deleted)", (uint8_t[20]){1});
	for (unsigned i = 0; i < 200; i++) {
		(void)snprintf(path, sizeof(path), "/missing-%u", i);
		put_mapping(&stream, TICKS_PID, 0x10000 + i * 4096, path, (uint8_t[20]){2});
	}
	_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
	_cleanup_close_ int output = file_of(NULL, 0);

	assert_ok(sinkd_convert(input, output, 0, &totals, NULL));
	assert_contains(
		totals->warning,
		"perf's build-id cache lacks /no-id: no build-id is known for it, so perf needs the same file at that path"
		", and /memfd:gone (deleted): No such file or directory, and /missing-0: No such");

	unsigned long named = strtoul(strrchr(totals->warning, '-') + 1, NULL, 10) + 1;
	(void)snprintf(path, sizeof(path), ", and %lu more", 200 - named);
	assert_contains(totals->warning, path);
	sinkd_totals_free(totals);
}

/* Returns how many copies there were before the writer was finished, by when the program had been deleted. */
static size_t record_and_delete(uint32_t flags)
{
	char path[2 * PATH_MAX];
	_cleanup_synthetic_ struct synthetic stream = {.path = path, .flags = flags};
	struct sinkd_reader *reader;
	struct sinkd_writer *writer;

	(void)snprintf(path, sizeof(path), "%s/program", home);
	put_segment(&stream);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	_cleanup_close_ int input = file_of(stream.bytes.data, stream.bytes.size);
	_cleanup_close_ int output = file_of(NULL, 0);

	assert_ok(sinkd_reader_new(input, &reader, NULL));
	assert_ok(sinkd_writer_new(reader, output, 0, &writer, NULL));
	while (sinkd_writer_next(writer, NULL, NULL) > 0)
		continue;
	size_t early_copies = count_copies();

	assert_ok(unlink("program"));
	assert_ok(sinkd_writer_finish(writer, NULL));
	assert_string_equal(sinkd_writer_get_warning(writer), "");
	assert_is_ticks(".debug/" ENTRY);
	sinkd_writer_free(writer);
	sinkd_reader_free(reader);
	return early_copies;
}

TEST(a_small_binary_is_copied_at_once)
{
	assert_int_equal(record_and_delete(0), 1);
}

TEST(a_large_binary_is_pinned_while_the_stream_is_read)
{
	assert_ok(truncate("program", 17 * MIB));
	assert_int_equal(record_and_delete(0), 0);
}

TEST(a_cpu_wide_recording_does_not_trace_its_own_copying)
{
	assert_int_equal(record_and_delete(SINKD_SEGMENT_CPU_WIDE), 0);
}

#define IN_HOME(test) cmocka_unit_test_setup_teardown(test, enter_home, leave_home)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_HOME(the_copy_outlives_a_rebuild_in_place),
		IN_HOME(a_spoiled_entry_is_replaced),
		IN_HOME(another_build_is_never_cached),
		IN_HOME(both_can_be_turned_off),
		IN_HOME(perfs_configuration_moves_the_cache),
		IN_HOME(no_path_leads_out_of_the_cache),
		IN_HOME(a_fifo_is_not_waited_for),
		IN_HOME(every_binary_that_is_not_cached_is_named),
		IN_HOME(a_small_binary_is_copied_at_once),
		IN_HOME(a_large_binary_is_pinned_while_the_stream_is_read),
		IN_HOME(a_cpu_wide_recording_does_not_trace_its_own_copying),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
