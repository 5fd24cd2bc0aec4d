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
static char warning[2048];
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
