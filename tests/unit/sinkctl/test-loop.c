/* SPDX-License-Identifier: MIT */
/* The recording loop, with a stand-in for libsinkd's bus side that fixes the order of events. */
#include "testing.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "clock.h"
#include "fileio.h"
#include "loop.h"
#include "synthetic.h"

#define PATIENCE_SEC 30

struct sinkd_call {
	sinkd_call_fn callback;
	void *userdata;
	bool finished;
};

static struct sinkd_error error;
static struct options options;
static struct recording recording;
static struct sinkd_call call;
static struct sinkd_lease_info info;
static int bus_fd;

int sinkd_client_new(_unused_ struct sinkd_client **ret, _unused_ struct sinkd_error *error)
{
	return 0;
}

int sinkd_client_get_fd(_unused_ const struct sinkd_client *client)
{
	return bus_fd;
}

int sinkd_client_dispatch(_unused_ struct sinkd_client *client, _unused_ struct sinkd_error *error)
{
	assert_ok(eventfd_read(bus_fd, &(eventfd_t){0}));
	TAKE_PTR(call.callback)(&call, call.userdata);
	return 0;
}

/* The lease ends after one call, once the command is gone. */
const struct sinkd_lease_info *sinkd_lease_get_info(_unused_ struct sinkd_lease *lease)
{
	info.state = call.finished && !recording.workload.running ? SINKD_STATE_ENDED : SINKD_STATE_RUNNING;
	return &info;
}

int sinkd_lease_get_details(_unused_ struct sinkd_lease *lease, _unused_ struct sinkd_details **ret,
			    _unused_ struct sinkd_error *error)
{
	return -ENOENT;
}

struct sinkd_call *sinkd_lease_start_async(_unused_ struct sinkd_lease *lease)
{
	assert_ok(eventfd_write(bus_fd, 1));
	return &call;
}

struct sinkd_call *sinkd_lease_release_async(struct sinkd_lease *lease)
{
	return sinkd_lease_start_async(lease);
}

int sinkd_call_set_callback(struct sinkd_call *call, sinkd_call_fn callback, void *userdata)
{
	call->callback = callback;
	call->userdata = userdata;
	return 0;
}

int sinkd_call_finish(struct sinkd_call *call, _unused_ struct sinkd_error *error)
{
	call->finished = true;
	return 0;
}

void sinkd_call_cancel(_unused_ struct sinkd_call *call)
{
}

static int set_up(_unused_ void **state)
{
	(void)alarm(PATIENCE_SEC);
	say_set_quiet(true);
	call = (struct sinkd_call){0};
	info.reason = SINKD_REASON_RELEASED;
	options = (struct options){.no_build_ids = true};
	recording = (struct recording){
		.options = &options,
		.saver.output.fd = -1,
		.control = {.fd = -1, .ack_fd = -1},
		.snapshots.feed_fd = -1,
		.owns_lease = true,
	};
	recording.saver.outcome = &recording.outcome;
	bus_fd = eventfd(0, EFD_CLOEXEC);
	return connection_open(&recording.connection, &options, &error);
}

static int tear_down(_unused_ void **state)
{
	workload_done(&recording.workload);
	saver_done(&recording.saver);
	snapshots_done(&recording.snapshots);
	outcome_done(&recording.outcome);
	control_done(&recording.control);
	connection_done(&recording.connection);
	return close(bus_fd);
}

/* With -S the stream is the loop's own, and ends with the lease. */
static void record_snapshots(void)
{
	struct sinkd_reader *reader;

	options.snapshots = true;
	recording.saver.output.fd = file_of(NULL, 0);
	assert_ok(snapshots_open(&recording.snapshots, 0, &reader, &error));
	assert_ok(saver_begin(&recording.saver, reader, &options, &error));
	loop_run(&recording);
}

TEST(a_delay_starts_tracing)
{
	options.delay = (struct delay){.given = true, .toggles_usec = {1}, .n_toggles = 1};
	record_snapshots();
	assert_true(call.finished);
}

TEST(an_early_expiry_without_a_gap_still_cuts_short)
{
	info.reason = SINKD_REASON_EXPIRED;
	call.finished = true;
	options.duration_usec = USEC_PER_HOUR;
	recording.connection.asked_usec = now_usec(CLOCK_MONOTONIC);
	record_snapshots();
	assert_int_equal(outcome_exit_status(&recording.outcome, &options), 76);
}

TEST(commands_may_come_from_a_regular_file)
{
	recording.control.fd = file_of("ping\nstop\n", strlen("ping\nstop\n"));
	record_snapshots();
	assert_true(call.finished);
}

TEST(a_command_that_only_set_the_time_stays_dismissed)
{
	static char *const command[] = {"sleep", "1000", NULL};

	options.tid = getpid();
	options.command = command;
	assert_ok(workload_hold(&recording.workload, command, false, &error));
	assert_ok(workload_run(&recording.workload, &recording.outcome, &error));
	assert_ok(kill(getpid(), SIGTERM));
	record_snapshots();
	assert_int_equal(recording.outcome.command_status, 128 + SIGTERM);
	assert_true(recording.outcome.command_dismissed);
}

TEST(a_second_signal_ends_the_wait_for_a_streams_reader)
{
	static const uint8_t trace[96 << 10];
	_cleanup_synthetic_ struct synthetic stream = {0};
	struct sinkd_reader *reader;
	int ends[2], status;

	put_segment(&stream);
	put_chunk(&stream, 0, 0x10, trace, sizeof(trace));
	assert_ok(pipe(ends));
	_cleanup_close_ int input = ends[0], feed = ends[1];
	assert_ok(pipe(ends));
	_cleanup_close_ int unread = ends[0];
	recording.saver.output = (struct output){.is_stream = true, .fd = ends[1]};
	assert_ok(sinkd_reader_new(input, &reader, &error));
	assert_ok(saver_begin(&recording.saver, reader, &options, &error));

	pid_t child = fork();
	assert_ok(child);
	if (child == 0) {
		(void)alarm(PATIENCE_SEC / 2);
		/* An event loop does not survive a fork. */
		if (connection_open(&recording.connection, &options, &error) >= 0)
			loop_run(&recording);
		_exit(0);
	}
	assert_ok(write_full(feed, stream.bytes.data, stream.bytes.size));
	assert_int_equal(read(unread, &(char){0}, 1), 1);
	while (waitpid(child, &status, WNOHANG) == 0) {
		assert_ok(kill(child, SIGTERM));
		(void)usleep(100 * USEC_PER_MSEC);
	}
	assert_true(WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), 128 + SIGTERM);
}

#define LOOP_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LOOP_TEST(a_delay_starts_tracing),
		LOOP_TEST(an_early_expiry_without_a_gap_still_cuts_short),
		LOOP_TEST(commands_may_come_from_a_regular_file),
		LOOP_TEST(a_command_that_only_set_the_time_stays_dismissed),
		LOOP_TEST(a_second_signal_ends_the_wait_for_a_streams_reader),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
