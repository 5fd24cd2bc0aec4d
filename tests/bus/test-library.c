/* SPDX-License-Identifier: MIT */
/* libsinkd's client against the real broker. */
#include "harness.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sinkd/sinkd.h>
#include <sys/wait.h>

#include "text.h"

#define must(expression)                                                \
	do {                                                            \
		if ((expression) < 0)                                   \
			fail_msg("%s: %s", #expression, error.message); \
	} while (0)

#define must_fail(expression, expected_kind, words)                        \
	do {                                                               \
		assert_true((expression) < 0);                             \
		assert_contains(error.message, words);                     \
		assert_int_equal(error.kind, SINKD_ERROR_##expected_kind); \
	} while (0)

/* Runs the client as an event loop would: only when its fd says so. */
#define dispatch_until(condition)                                                                  \
	while (!(condition)) {                                                                     \
		assert_int_equal(poll(&(struct pollfd){sinkd_client_get_fd(client), POLLIN, 0}, 1, \
				      PATIENCE_USEC / 1000),                                       \
				 1);                                                               \
		(void)sinkd_client_dispatch(client, &error);                                       \
	}

static struct sinkd_error error;
static struct sinkd_client *client;
static struct sinkd_request *request; /* for this process, on CPUs 0-3 */
static struct sinkd_lease *lease;
static char seen[4096];

static int set_up(void **state _unused_)
{
	world_start("shared", "");
	must(sinkd_client_new(&client, &error));
	request = sinkd_request_new();
	sinkd_request_set_process(request, 0);
	sinkd_request_set_cpus(request, "0-3");
	seen[0] = '\0';
	return 0;
}

static int tear_down(void **state)
{
	sinkd_client_free(TAKE_PTR(client)); /* first, as any order must do */
	sinkd_lease_free(TAKE_PTR(lease));
	sinkd_request_free(request);
	return world_end(state);
}

static const char *path_of(struct sinkd_lease *any)
{
	return format(MANAGER "/lease/%llu", (unsigned long long)sinkd_lease_get_info(any)->id);
}

static void note_change(const struct sinkd_change *change, void *userdata _unused_)
{
	static const char *const words[] = {"", "+", "", "-", "+", "", "-", "gone", "back"};
	const char *state = change->lease  ? sinkd_state_name(change->lease->state)
			    : change->sink ? change->sink->state
					   : "";

	text_append(seen, sizeof(seen), "%s%s ", words[change->type],
		    change->type < SINKD_CHANGE_DAEMON_GONE ? state : "");
}

static void take_lease(struct sinkd_call *call, void *userdata _unused_)
{
	must(sinkd_call_finish_lease(call, &lease, &error));
}

static size_t count_leases(void)
{
	struct sinkd_status *status;

	must(sinkd_get_status(client, &status, &error));
	size_t count = status->n_leases;
	sinkd_status_free(status);
	return count;
}

static struct sinkd_totals finish_stream(struct sinkd_reader *reader)
{
	while (sinkd_reader_next(reader, NULL, &error) > 0)
		continue;

	struct sinkd_totals totals = *sinkd_reader_get_totals(reader);
	sinkd_reader_free(reader);
	return totals;
}

TEST(a_lease_from_start_to_end)
{
	struct sinkd_details *details;
	struct sinkd_reader *reader;
	struct sinkd_status *status;

	sinkd_request_set_name(request, "mine");
	sinkd_request_set_aux_size(request, 1 << 20);
	sinkd_request_set_drain(request, SINKD_DRAIN_OFF);
	sinkd_request_set_term(request, "timestamp", 0);
	sinkd_request_set_term(request, "timestamp", 1);
	sinkd_request_add_sink(request, "tmc_etr0");
	sinkd_request_add_sample(request, "cpu-clock", 99, SINKD_SAMPLE_FREQUENCY | SINKD_SAMPLE_USER);
	sinkd_request_add_filter(request, SINKD_FILTER_RANGE, "/proc/self/exe", 4096, 16);
	must(sinkd_check(client, request, &error));
	must(sinkd_acquire(client, request, &lease, &error));
	must(sinkd_lease_wait_ready(lease, 0, &error));
	must(sinkd_lease_open_stream(lease, SINKD_FROM_NOW, &reader, &error));
	must(sinkd_lease_start(lease, &error));
	assert_int_equal(sinkd_lease_get_info(lease)->state, SINKD_STATE_RUNNING);
	must(sinkd_lease_stop(lease, &error));

	must(sinkd_get_status(client, &status, &error));
	assert_string_equal(status->version, sinkd_version());
	assert_string_equal(status->leases[0]->name, "mine");
	assert_string_equal(status->leases[0]->sinks[0], "tmc_etr0");
	assert_int_equal(status->sinks[0]->holders[0], status->leases[0]->id);
	assert_int_equal(status->sinks[0]->n_paths, 4);
	const struct sinkd_path *path = status->sinks[0]->paths[3];
	assert_string_equal(path->devices[path->n_devices - 1], "tmc_etr0");
	sinkd_status_free(status);

	must(sinkd_lease_release(lease, &error));
	assert_int_equal(sinkd_lease_get_info(lease)->reason, SINKD_REASON_RELEASED);
	must_fail(sinkd_lease_start(lease, &error), WRONG_STATE, "");
	assert_int_equal(finish_stream(reader).bytes, DRAINED_CHUNK_SIZE);

	must(sinkd_lease_get_details(lease, &details, &error));
	assert_int_equal(details->pid, getpid());
	assert_int_equal(details->aux_size, 1 << 20);
	assert_int_equal(details->drain, SINKD_DRAIN_OFF);
	assert_int_equal(details->chunks, 1);
	sinkd_details_free(details);

	must(sinkd_lease_discard(lease, &error));
	must_fail(sinkd_lease_renew(lease, &error), NO_LEASE, "no longer exists");
}

TEST(bad_requests_leave_the_connection_usable)
{
	sinkd_request_add_sink(request, "nowhere");
	must_fail(sinkd_acquire(client, request, &lease, &error), INVALID, "tmc_etr0");
	for (unsigned i = 0; i < 15; i++)
		sinkd_request_add_filter(request, SINKD_FILTER_START, "/proc/self/exe", i, 0);
	must_fail(sinkd_check(client, request, &error), INVALID, "");

	sinkd_request_set_name(request, "\xff");
	sinkd_request_set_process(request, INT32_MAX);
	must_fail(sinkd_acquire(client, request, &lease, &error), INVALID, "name must be printable");
	must_fail(sinkd_acquire(client, NULL, &lease, &error), FAILED, "memory");
	must_fail(sinkd_find_lease(client, "7", &lease, &error), NO_LEASE, "'7'");
	must_fail(sinkd_find_lease(client, NULL, &lease, &error), NO_LEASE, "no lease");
	assert_int_equal(count_leases(), 0);
}

TEST(an_event_loop_never_waits_for_a_stopped_daemon)
{
	assert_ok(kill(world.broker, SIGSTOP));
	struct sinkd_call *call = sinkd_acquire_async(client, request);
	assert_ok(sinkd_call_set_callback(call, take_lease, NULL));
	must(sinkd_client_dispatch(client, &error));
	assert_false(sinkd_call_is_done(call));

	assert_ok(kill(world.broker, SIGCONT));
	dispatch_until(lease);
	sinkd_lease_set_callback(lease, note_change, NULL);
	must(sinkd_lease_start(lease, &error));
	assert_string_equal(seen, "");
	dispatch_until(streq(seen, "running "));

	must(sinkd_lease_discard(lease, &error));
	dispatch_until(strstr(seen, "ended -ended "));
	must(sinkd_client_dispatch(client, &error));
	assert_int_equal(poll(&(struct pollfd){sinkd_client_get_fd(client), POLLIN, 0}, 1, 0), 0);
}

static void free_everything(const struct sinkd_change *change _unused_, void *userdata _unused_)
{
	sinkd_lease_free(TAKE_PTR(lease));
	sinkd_client_free(TAKE_PTR(client));
}

TEST(a_callback_may_free_everything)
{
	must(sinkd_acquire(client, request, &lease, &error));
	sinkd_lease_set_callback(lease, free_everything, NULL);
	must(sinkd_lease_start(lease, &error));
	must(sinkd_lease_stop(lease, &error));
	dispatch_until(!client);
}

TEST(waiting_in_the_queue)
{
	struct client *holder = connect_as(ALICE);
	const char *held = acquire(holder, "");

	must_fail(sinkd_acquire(client, request, &lease, &error), BUSY, "tmc_etr0");

	/* On a slow machine, the time runs out before Acquire replies. */
	sinkd_request_set_wait(request, 300 * USEC_PER_MSEC);
	int r = sinkd_acquire(client, request, &lease, &error);
	must_fail(r < 0 ? r : sinkd_lease_wait_ready(lease, SINKD_FOREVER, &error), BUSY,
		  "did not come free");
	sinkd_lease_free(TAKE_PTR(lease));

	sinkd_request_set_wait(request, SINKD_FOREVER);
	must(sinkd_acquire(client, request, &lease, &error));
	assert_int_equal(sinkd_lease_get_info(lease)->position, 1);
	must_fail(sinkd_lease_wait_ready(lease, 1000, &error), AGAIN, "still queued");
	expect_ok(call(holder, held, "Release"));
	must(sinkd_lease_wait_ready(lease, SINKD_FOREVER, &error));
	assert_int_equal(sinkd_lease_get_info(lease)->state, SINKD_STATE_READY);
}

TEST(only_an_owners_attached_lease_goes_with_its_handle)
{
	struct sinkd_client *other;
	struct sinkd_lease *second;

	sinkd_request_set_start(request, true);
	sinkd_request_set_share(request, true);
	sinkd_request_set_name(request, "mine");
	must(sinkd_acquire(client, request, &lease, &error));
	assert_false(sinkd_lease_is_shared(lease));
	const char *path = path_of(lease);

	must(sinkd_client_new(&other, &error));
	sinkd_request_set_name(request, "theirs");
	must(sinkd_acquire(other, request, &second, &error));
	assert_true(sinkd_lease_is_shared(second));
	sinkd_lease_free(second);
	sinkd_client_free(other);

	must(sinkd_find_lease(client, "mine", &second, &error));
	sinkd_lease_free(second);
	must(sinkd_lease_renew(lease, &error));
	expect_property(path, "State", "running");
	sinkd_lease_free(TAKE_PTR(lease));
	await_removal(path);

	sinkd_request_set_share(request, false);
	sinkd_request_set_detach(request, true);
	must(sinkd_acquire(client, request, &second, &error));
	path = path_of(second);
	sinkd_lease_free(second);
	must(sinkd_find_lease(client, strrchr(path, '/') + 1, &lease, &error));
	must(sinkd_lease_stop(lease, &error));
}

TEST(a_cancelled_acquire_leaves_no_lease)
{
	must(sinkd_monitor(client, note_change, NULL, &error));
	sinkd_request_set_detach(request, true);
	sinkd_call_cancel(sinkd_acquire_async(client, request));
	dispatch_until(strstr(seen, "-ended"));
	assert_int_equal(count_leases(), 0);

	sinkd_call_cancel(sinkd_acquire_async(client, request)); /* the client is freed before the reply */
}

TEST(the_daemons_death_and_return)
{
	struct sinkd_reader *reader;
	struct sinkd_status *status;

	must(sinkd_acquire(client, request, &lease, &error));
	must(sinkd_lease_open_stream(lease, SINKD_FROM_OLDEST, &reader, &error));
	must(sinkd_monitor(client, note_change, NULL, &error));
	assert_ok(kill(world.broker, SIGKILL));
	broker_expect_exit(SIGKILL);

	dispatch_until(streq(seen, "+leased +ready gone "));
	assert_int_equal(sinkd_lease_get_info(lease)->reason, SINKD_REASON_FAILED);
	assert_false(finish_stream(reader).ended);
	assert_int_equal(error.kind, SINKD_ERROR_CUT_SHORT);
	must_fail(sinkd_get_status(client, &status, &error), NO_DAEMON, "systemctl start sinkd");

	broker_start();
	dispatch_until(streq(seen, "+leased +ready gone back +free "));
	must_fail(sinkd_lease_start(lease, &error), DAEMON_DIED, "went away");
	must_fail(sinkd_lease_release(lease, &error), DAEMON_DIED, "went away");
}

TEST(the_buss_death)
{
	must(sinkd_acquire(client, request, &lease, &error));
	sinkd_lease_set_callback(lease, note_change, NULL);
	assert_ok(kill(world.broker, SIGSTOP));
	struct sinkd_call *call = sinkd_lease_release_async(lease);
	assert_ok(kill(world.bus, SIGKILL));

	must_fail(sinkd_call_finish(call, &error), DAEMON_DIED, "");
	dispatch_until(streq(seen, "ended gone "));
	must_fail(sinkd_client_dispatch(client, &error), DAEMON_DIED, "went away");
	must_fail(sinkd_lease_stop(lease, &error), DAEMON_DIED, "went away");
	must_fail(sinkd_check(client, request, &error), DAEMON_DIED, "went away");
	assert_int_equal(poll(&(struct pollfd){sinkd_client_get_fd(client), POLLIN, 0}, 1, 0), 0);

	assert_ok(kill(world.broker, SIGKILL));
	broker_expect_exit(SIGKILL);
	must_fail(sinkd_client_new(&(struct sinkd_client *){NULL}, &error), NO_DAEMON, "system bus");
}

TEST(a_launch_runs_only_once_it_is_traced)
{
	const char *mark = SCRATCH_PATH(&world.dir, "ran");
	struct sinkd_launch *launch = sinkd_launch_new((char *[]){"touch", (char *)mark, NULL});
	struct client *holder = connect_as(ALICE);
	const char *held = acquire(holder, "");
	struct sinkd_reader *reader;

	must_fail(sinkd_launch_trace(launch, client, request, &lease, &reader, &error), BUSY, "");
	expect_ok(call(holder, held, "Release"));
	assert_int_equal(access(mark, F_OK), -1);

	must(sinkd_launch_trace(launch, client, request, &lease, &reader, &error));
	must(sinkd_launch_wait(launch, NULL, &error));
	assert_ok(access(mark, F_OK));
	must(sinkd_lease_release(lease, &error));
	assert_int_equal(finish_stream(reader).windows, 1);
	sinkd_launch_free(launch);
}

TEST(more_processes_than_a_message_has_fds)
{
	struct sinkd_details *details;
	pid_t children[20];

	FOREACH_ELEMENT(child, children) {
		*child = fork();
		if (*child == 0)
			_exit((int)sleep(60));
		sinkd_request_add_process(request, *child);
	}
	int r = sinkd_acquire(client, request, &lease, &error);
	if (r >= 0)
		r = sinkd_get_details(client, sinkd_lease_get_info(lease)->id, &details, &error);
	FOREACH_ELEMENT(child, children) {
		(void)kill(*child, SIGKILL);
		(void)waitpid(*child, NULL, 0);
	}
	if (r < 0) {
		fail_msg("%s", error.message);
		return;
	}

	assert_int_equal(details->scope, SINKD_SCOPE_PROCESSES);
	assert_int_equal(details->n_pids, 1 + ELEMENTSOF(children));
	FOREACH_ELEMENT(child, children)
		assert_non_null(memmem(details->pids, details->n_pids * sizeof(pid_t), child, sizeof(pid_t)));
	sinkd_details_free(details);
}

#define LIBRARY_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static void count_kept(const struct sinkd_change *change, void *userdata)
{
	*(unsigned *)userdata += change->type == SINKD_CHANGE_SNAPSHOT_KEPT;
}

TEST(a_trigger_keeps_a_snapshot_and_tells_of_it)
{
	_cleanup_close_ int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	const struct sinkd_frame *frame;
	struct sinkd_details *details;
	struct sinkd_reader *reader;
	unsigned n_kept = 0;

	sinkd_request_add_crash_trigger(request, NULL);
	sinkd_request_add_slow_trigger(request, "late", program, 4096, 50);
	must(sinkd_acquire(client, request, &lease, &error));
	sinkd_lease_set_callback(lease, count_kept, &n_kept);
	cue_worker(&(struct client){.pid = getpid()}, CUE(FIRE, .count = 1, .size = 64));
	dispatch_until(n_kept == 1);

	must(sinkd_lease_get_details(lease, &details, &error));
	assert_true(details->n_triggers == 2 && details->n_snapshots == 1 && details->missed == 0);
	assert_string_equal(details->triggers[0], "crash");
	assert_string_equal(details->snapshots[0]->trigger, "late");
	assert_true(details->snapshots[0]->kind == SINKD_TRIGGER_SLOW && details->snapshots[0]->bytes == 64);
	sinkd_details_free(details);

	must(sinkd_lease_open_kept(lease, 1, &reader, &error));
	must(sinkd_reader_next(reader, &frame, &error));
	assert_true(frame->type == SINKD_FRAME_TRIGGER && frame->trigger->number == 1);
	assert_int_equal(frame->trigger->tid, 41);
	assert_string_equal(frame->trigger->name, "late");
	sinkd_reader_free(reader);
	must(sinkd_lease_discard_kept(lease, 1, &error));
	must_fail(sinkd_lease_open_kept(lease, 1, &reader, &error), WRONG_STATE, "no snapshot 1");

	sinkd_request_add_call_trigger(request, NULL, program, 4098);
	must_fail(sinkd_check(client, request, &error), INVALID, "not a multiple of 4");
	sinkd_request_add_call_trigger(request, NULL, program, GIB);
	must_fail(sinkd_check(client, request, &error), INVALID, "within a regular file");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		LIBRARY_TEST(a_lease_from_start_to_end),
		LIBRARY_TEST(bad_requests_leave_the_connection_usable),
		LIBRARY_TEST(an_event_loop_never_waits_for_a_stopped_daemon),
		LIBRARY_TEST(a_trigger_keeps_a_snapshot_and_tells_of_it),
		LIBRARY_TEST(a_callback_may_free_everything),
		LIBRARY_TEST(waiting_in_the_queue),
		LIBRARY_TEST(only_an_owners_attached_lease_goes_with_its_handle),
		LIBRARY_TEST(a_cancelled_acquire_leaves_no_lease),
		LIBRARY_TEST(the_daemons_death_and_return),
		LIBRARY_TEST(the_buss_death),
		LIBRARY_TEST(more_processes_than_a_message_has_fds),
		LIBRARY_TEST(a_launch_runs_only_once_it_is_traced),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
