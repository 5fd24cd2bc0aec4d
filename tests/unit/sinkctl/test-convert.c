/* SPDX-License-Identifier: MIT */
/* Runs sinkctl convert, which needs no daemon. */
#include "testing.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "fileio.h"
#include "synthetic.h"

#define PATIENCE_SEC 60

static char home[PATH_MAX];
static char said[8192];
static struct synthetic stream;
static size_t fed;
static int feed_fd = -1;
static pid_t child;

static int enter_home(_unused_ void **state)
{
	stream = (struct synthetic){0};
	fed = 0;
	(void)alarm(PATIENCE_SEC);
	(void)snprintf(home, sizeof(home), "%s/sinkctl-convert.XXXXXX", P_tmpdir);
	return !mkdtemp(home) || chdir(home) < 0 || setenv("HOME", home, 1) || unsetenv("PERF_CONFIG");
}

static int remove_one(const char *path, _unused_ const struct stat *status, _unused_ int type,
		      _unused_ struct FTW *walk)
{
	return remove(path);
}

static int leave_home(_unused_ void **state)
{
	synthetic_done(&stream);
	closep(&feed_fd);
	return nftw(home, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static void start(const char *input, rlim_t room)
{
	int ends[2];

	assert_ok(pipe2(ends, O_CLOEXEC));
	child = fork();
	assert_ok(child);
	if (child == 0) {
		(void)signal(SIGINT, SIG_DFL);
		if (room > 0)
			(void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
		if (dup2(ends[0], STDIN_FILENO) >= 0 && freopen("log", "w", stderr))
			(void)execl(SINKCTL_PATH, "sinkctl", "convert", input, NULL);
		_exit(127);
	}
	close(ends[0]);
	feed_fd = ends[1];
}

/* Sends what has been put since the last time. */
static void feed(void)
{
	assert_ok(write_full(feed_fd, stream.bytes.data + fed, stream.bytes.size - fed));
	fed = stream.bytes.size;
}

static void await_reading(void)
{
	int unread;

	while (ioctl(feed_fd, FIONREAD, &unread) == 0 && unread > 0)
		(void)usleep(1000);
}

/* The status as a shell reports it. */
static int finish(void)
{
	int status;

	closep(&feed_fd);
	assert_ok(waitpid(child, &status, 0));
	assert_ok(read_text_at(AT_FDCWD, "log", said, sizeof(said)));
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void assert_draft_is_named_and_converts(void)
{
	char draft[PATH_MAX];
	glob_t files;

	assert_int_equal(glob("perf.data*", 0, NULL, &files), 0);
	assert_int_equal(files.gl_pathc, 1);
	(void)snprintf(draft, sizeof(draft), "%s", files.gl_pathv[0]);
	globfree(&files);
	assert_string_not_equal(draft, "perf.data");
	assert_contains(said, draft);

	start(draft, 0);
	assert_int_equal(finish(), 0);
}

static void begin(rlim_t room)
{
	start("-", room);
	put_segment(&stream);
	put_calls(&stream, 0, 0x10, 10);
	put_window(&stream, false);
	feed();
	await_reading();
}

TEST(a_pipe_outlasts_one_interrupt)
{
	begin(0);
	assert_ok(kill(child, SIGINT));
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	feed();
	assert_int_equal(finish(), 0);
	assert_contains(said, "perf.data: complete");
}

TEST(a_second_interrupt_names_the_draft)
{
	begin(0);
	assert_ok(kill(child, SIGINT));
	/* Two frames take several reads, so the signal has been handled once they are gone. */
	put_window(&stream, true);
	put_window(&stream, false);
	feed();
	await_reading();
	assert_ok(kill(child, SIGINT));
	assert_int_equal(finish(), 128 + SIGINT);
	assert_draft_is_named_and_converts();
}

TEST(a_bad_frame_keeps_what_came_before)
{
	begin(0);
	put_unknown(&stream, SINKD_FRAME_CRITICAL, 8);
	feed();
	assert_int_equal(finish(), 65);
	assert_draft_is_named_and_converts();
}

TEST(a_full_disk_keeps_what_came_before)
{
	static const uint8_t trace[32768];

	begin(sizeof(trace));
	put_chunk(&stream, 0, 0x10, trace, sizeof(trace));
	feed();
	assert_int_equal(finish(), 74);
	assert_draft_is_named_and_converts();
}

TEST(a_draft_without_trace_is_removed)
{
	glob_t files;

	start("-", 0);
	put_segment(&stream);
	put_unknown(&stream, SINKD_FRAME_CRITICAL, 8);
	feed();
	assert_int_equal(finish(), 65);
	assert_int_equal(glob("perf.data*", 0, NULL, &files), GLOB_NOMATCH);
}

TEST(a_stream_cut_before_its_first_chunk_does_not_blame_the_target)
{
	start("-", 0);
	put_segment(&stream);
	feed();
	assert_int_equal(finish(), 65);
	assert_contains(said, "no trace was captured: the recording was cut short before its first trace");
	assert_null(strstr(said, "doctor"));
}

TEST(the_backup_does_not_replace_the_inputs_directory)
{
	assert_ok(mkdir("perf.data.old", 0700));
	assert_ok(mkdir("perf.data.old/kcore_dir", 0700));
	assert_ok(close(creat("perf.data.old/data", 0600)));
	assert_ok(close(creat("perf.data", 0600)));
	start("perf.data.old/data", 0);
	assert_int_equal(finish(), 64);
	assert_contains(said, "would remove the directory of perf.data.old/data");
}

TEST(a_binary_that_was_not_cached_is_named)
{
	static const char *const inputs[] = {"-", "stream", "perf.data"};
	_cleanup_close_ int fd = open("stream", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	stream.path = "/missing/ticks";
	put_segment(&stream);
	put_calls(&stream, 0, 0x10, 10);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	assert_ok(write_full(fd, stream.bytes.data, stream.bytes.size));
	FOREACH_ELEMENT(input, inputs) {
		start(*input, 0);
		if (streq(*input, "-"))
			feed();
		assert_int_equal(finish(), 0);
		assert_contains(said, "warning: perf's build-id cache lacks /missing/ticks");
	}
}

#define IN_HOME(test) cmocka_unit_test_setup_teardown(test, enter_home, leave_home)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_HOME(a_pipe_outlasts_one_interrupt),
		IN_HOME(a_second_interrupt_names_the_draft),
		IN_HOME(a_bad_frame_keeps_what_came_before),
		IN_HOME(a_full_disk_keeps_what_came_before),
		IN_HOME(a_draft_without_trace_is_removed),
		IN_HOME(a_binary_that_was_not_cached_is_named),
		IN_HOME(the_backup_does_not_replace_the_inputs_directory),
		IN_HOME(a_stream_cut_before_its_first_chunk_does_not_blame_the_target),
	};

	(void)signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
