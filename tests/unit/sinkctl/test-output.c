/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <glob.h>
#include <sys/stat.h>

#include "fileio.h"
#include "output.h"

static char directory[PATH_MAX];
static struct sinkd_error error;

static int enter_directory(_unused_ void **state)
{
	(void)snprintf(directory, sizeof(directory), "%s/sinkctl-output.XXXXXX", P_tmpdir);
	return mkdtemp(directory) ? chdir(directory) : -1;
}

/* Also counts the files, and removes them. */
static size_t sweep(void)
{
	glob_t files;

	if (glob("*", 0, NULL, &files) != 0)
		return 0;

	size_t count = files.gl_pathc;
	for (size_t i = 0; i < count; i++)
		(void)remove(files.gl_pathv[i]);
	globfree(&files);
	return count;
}

static int leave_directory(_unused_ void **state)
{
	(void)sweep();
	return rmdir(directory);
}

static void save(const char *name, const char *text, bool commit)
{
	_cleanup_(output_done) struct output output = {.fd = -1};

	assert_int_equal(output_prepare(&output, name, &error), 0);
	assert_int_equal(output_open(&output, &error), 0);
	assert_int_equal(write_full(output.fd, text, strlen(text)), 0);
	if (commit)
		assert_int_equal(output_commit(&output, &error), 0);
}

static void assert_holds(const char *name, const char *expected)
{
	char text[64];

	assert_int_equal(read_text_at(AT_FDCWD, name, text, sizeof(text)), 0);
	assert_string_equal(text, expected);
}

TEST(the_last_file_is_kept_as_old)
{
	struct stat status;

	save(NULL, "first", true);
	save(NULL, "second", true);
	save(NULL, "never committed", false);
	assert_holds("perf.data", "second");
	assert_holds("perf.data.old", "first");
	assert_int_equal(stat("perf.data", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_int_equal(sweep(), 2);
}

static void assert_private(const char *name)
{
	struct stat status;

	assert_int_equal(stat(name, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
}

TEST(an_empty_file_may_be_another_recordings)
{
	_cleanup_(output_done) struct output first = {.fd = -1}, second = {.fd = -1};

	assert_ok(output_prepare(&first, "out", &error));
	assert_ok(output_open(&first, &error));
	assert_ok(output_commit(&first, &error));
	assert_ok(fchmod(first.fd, 0644));
	assert_ok(output_prepare(&second, "out", &error));
	assert_ok(write_full(first.fd, "first", 5));
	assert_ok(output_open(&second, &error));
	assert_ok(write_full(second.fd, "second", 6));
	assert_ok(output_commit(&second, &error));
	assert_holds("out", "second");
	assert_holds("out.old", "first");
	assert_private("out");
	assert_int_equal(sweep(), 2);
}

static void prepare_as_stdout(struct output *output, int fd)
{
	_cleanup_close_ int saved = dup(STDOUT_FILENO);

	assert_ok(dup2(fd, STDOUT_FILENO));
	int r = output_prepare(output, "out", &error);
	assert_ok(dup2(saved, STDOUT_FILENO));
	assert_ok(r);
}

TEST(standard_output_is_filled_in_place_while_it_is_unused)
{
	_cleanup_(output_done) struct output first = {.fd = -1}, second = {.fd = -1};
	_cleanup_close_ int fd = open("out", O_WRONLY | O_CREAT, 0600);

	assert_ok(fchmod(fd, 0644));
	prepare_as_stdout(&first, fd);
	prepare_as_stdout(&second, fd);
	assert_ok(output_open(&first, &error));
	assert_private("out");
	assert_int_equal(output_open(&second, &error), -EEXIST);

	assert_ok(write_full(first.fd, "first", 5));
	output_done(&first);
	assert_int_equal(output_open(&second, &error), -EEXIST);
	assert_holds("out", "first");
	assert_int_equal(sweep(), 1);
}

TEST(a_link_stays_a_link)
{
	save("real", "first", true);
	assert_int_equal(symlink("real", "link"), 0);
	save("link", "second", true);
	assert_holds("real", "second");
	assert_holds("real.old", "first");
	assert_int_equal(sweep(), 3);
}

TEST(a_fifo_takes_the_stream)
{
	struct output output = {.fd = -1};

	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_int_equal(output_prepare(&output, "fifo", &error), 0);
	assert_true(output.is_stream);
	assert_int_equal(sweep(), 1);
}

TEST(a_blocked_backup_loses_neither_file)
{
	struct output output = {.fd = -1};

	save("out", "first", true);
	assert_int_equal(mkdir("out.old", 0700), 0);
	assert_int_equal(output_prepare(&output, "out", &error), 0);
	assert_int_equal(output_open(&output, &error), 0);
	assert_int_equal(output_commit(&output, &error), -EISDIR);
	assert_contains(error.message, output.name);
	output_done(&output);
	assert_holds("out", "first");
	assert_int_equal(sweep(), 3);
}

static void make_kcore_directory(const char *name)
{
	assert_ok(mkdir(name, 0700));
	assert_ok(chdir(name));
	assert_ok(mkdir("kcore_dir", 0700));
	save("kcore_dir/kallsyms", "symbols", true);
	save("data", "before its repair", true);
	save("data", "with kcore", true);
	assert_ok(chdir(".."));
}

TEST(a_kcore_directory_takes_its_turn_as_the_old_recording)
{
	save("out.old", "oldest", true);
	make_kcore_directory("out");
	save("out", "second", true);
	assert_holds("out.old/data", "with kcore");
	save("out", "third", true);
	assert_holds("out.old", "second");
	assert_int_equal(sweep(), 2);
}

TEST(a_kcore_directory_with_other_files_is_left_whole)
{
	save("out", "first", true);
	make_kcore_directory("out.old");
	save("out.old/notes", "mine", true);
	assert_int_equal(output_prepare(&(struct output){.fd = -1}, "out", &error), -ENOTEMPTY);
	kcore_remove_directory("out.old");
	assert_holds("out.old/kcore_dir/kallsyms", "symbols");
	assert_ok(unlink("out.old/notes"));
	kcore_remove_directory("out.old");
	assert_int_equal(sweep(), 1);
}

TEST(bad_places_are_found_early)
{
	assert_int_equal(output_prepare(&(struct output){.fd = -1}, "missing/out", &error), -ENOENT);
	assert_int_equal(output_prepare(&(struct output){.fd = -1}, ".", &error), -EISDIR);
	assert_int_equal(error.kind, SINKD_ERROR_IO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_file_is_kept_as_old),
		cmocka_unit_test(an_empty_file_may_be_another_recordings),
		cmocka_unit_test(standard_output_is_filled_in_place_while_it_is_unused),
		cmocka_unit_test(a_link_stays_a_link),
		cmocka_unit_test(a_fifo_takes_the_stream),
		cmocka_unit_test(a_blocked_backup_loses_neither_file),
		cmocka_unit_test(a_kcore_directory_takes_its_turn_as_the_old_recording),
		cmocka_unit_test(a_kcore_directory_with_other_files_is_left_whole),
		cmocka_unit_test(bad_places_are_found_early),
	};

	return cmocka_run_group_tests(tests, enter_directory, leave_directory);
}
