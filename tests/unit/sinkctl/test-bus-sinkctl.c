/* SPDX-License-Identifier: MIT */
/* Runs sinkctl against the real broker, with the stand-in for the capture worker. */
#include "harness.h"

#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "fileio.h"

#define OUTPUT_MAX (1 << 20)

/* The stand-in's trace cannot become a perf.data, but it can be saved as a stream. */
#define NOWHERE "-o /dev/null"

static pid_t sinkctl;
static int output_fd = -1; /* its standard output and error */
static char *output;
static size_t output_size;

static void start_world(const char *machine, const char *limits)
{
	world_start(machine, limits);
	assert_ok(mkdir(SCRATCH_PATH(&world.dir, "home"), 0777));
	assert_ok(chmod(SCRATCH_PATH(&world.dir, "home"), 0777));
}

/* Alice may not be able to reach the build, so the child opens it before it becomes her. */
static void exec_as_alice(char *const *argv, int fd)
{
	int program = open(SINKCTL_PATH, O_RDONLY | O_CLOEXEC), library = open(LIBRARY_PATH, O_RDONLY);
	gid_t group = trusted_group();
	uid_t uid = user_uid(ALICE);

	if (dup2(fd, STDOUT_FILENO) >= 0 && dup2(fd, STDERR_FILENO) >= 0 &&
	    chdir(SCRATCH_PATH(&world.dir, "home")) == 0 &&
	    setenv("LD_PRELOAD", format("/proc/self/fd/%d", library), 1) == 0 &&
	    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1) == 0 &&
	    (getuid() != 0 || (setgroups(1, &group) == 0 && setgid(uid) == 0 && setuid(uid) == 0)) &&
	    prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
		(void)fexecve(program, argv, environ);
	_exit(127);
}

/* Splits the line at blanks. If held, sinkctl blocks in its first message, until that is read. */
static void launch(const char *line, bool held)
{
	char *argv[32] = {"sinkctl"}, *rest = keep(strdup(line));
	int ends[2];

	for (size_t i = 1; rest; i++)
		argv[i] = strsep(&rest, " ");
	assert_ok(pipe2(ends, O_CLOEXEC));
	if (held) {
		int size = fcntl(ends[1], F_SETPIPE_SZ, 1);

		assert_ok(write_full(ends[1], memset(keep(malloc((size_t)size)), '\n', (size_t)size),
				     (size_t)size));
	}
	assert_ok(sinkctl = fork());
	if (sinkctl == 0)
		exec_as_alice(argv, ends[1]);
	closep(&ends[1]);
	closep(&output_fd);
	output_fd = ends[0];
	output = keep(calloc(1, OUTPUT_MAX + 1));
	output_size = 0;
	assert_ok(fcntl(output_fd, F_SETFL, O_NONBLOCK));
}

static const char *said(void)
{
	for (ssize_t n; (n = read(output_fd, output + output_size, OUTPUT_MAX - output_size)) > 0;)
		output_size += (size_t)n;
	return output + strspn(output, "\n");
}

static void expect_exit(int expected)
{
	int status = 0;

	await((said(), waitpid(sinkctl, &status, WNOHANG) == sinkctl));
	if (status != W_EXITCODE(expected, 0))
		fail_msg("wait status %#x, not exit status %d: %s", status, expected, said());
}

static const char *run(const char *line, int status)
{
	launch(line, false);
	expect_exit(status);
	return said();
}

static bool is_held(void)
{
	char call[256];

	return read_text_at(AT_FDCWD, format("/proc/%d/syscall", sinkctl), call, sizeof(call)) == 0 &&
	       strstr(call, format("%d 0x2 ", SYS_write)) == call;
}

static bool command_ran(void)
{
	return access(SCRATCH_PATH(&world.dir, "home/ran"), F_OK) == 0;
}

/* Ids count up, so this is the path of the next lease to be made. */
static const char *next_lease(struct client *client)
{
	const char *lease = acquire(client, "");

	expect_ok(call(client, lease, "Discard"));
	return format(MANAGER "/lease/%ju", (uintmax_t)number(strrchr(lease, '/') + 1) + 1);
}

/* -v prints between the grant and Start, which holds sinkctl there. Yields the lease that took its place. */
static const char *preempt_before_start(struct client *rival, const char *options)
{
	const char *background = next_lease(rival);

	launch(format("record -v --priority background %s -- touch ran", options), true);
	await(is_held());
	const char *lease = acquire(rival, "wait-usec=infinity");
	await_property(lease, "State", "ready");
	expect_property(background, "State", "queued");
	return lease;
}

TEST(a_command_does_not_start_while_its_lease_has_stepped_aside)
{
	start_world("shared", "");
	struct client *rival = connect_as(ALICE);
	const char *lease = preempt_before_start(rival, NOWHERE);

	await(strstr(said(), "waiting for tmc_etr0") || command_ran());
	assert_false(command_ran());
	expect_ok(call(rival, lease, "Release"));
	expect_exit(65); /* the stand-in does not see the exec, so it writes no trace */
	assert_true(command_ran());
	assert_null(strstr(said(), "yielded"));
}

TEST(the_time_of_wait_holds_until_the_command_starts)
{
	start_world("shared", "");
	preempt_before_start(connect_as(ALICE), "--wait=1");
	expect_exit(75);
	assert_false(command_ran());
	assert_int_equal(access(SCRATCH_PATH(&world.dir, "home/perf.data"), F_OK), -1);
}

static void cut_short_by_a_waiter(const char *lease)
{
	struct client *waiter = connect_as(BOB);
	const char *waiting = acquire(waiter, "wait-usec=infinity");

	await_end(lease, "expired");
	expect_ok(call(waiter, waiting, "Release"));
}

TEST(a_recording_that_a_waiter_cut_short_never_exits_with_0)
{
	start_world("shared", "\"contested-time\": \"100ms\"");
	struct client *target = connect_as(ALICE);
	const char *lease = acquire(target, "detach start name=web");

	cut_short_by_a_waiter(lease);
	assert_contains(run("attach web " NOWHERE, 76), "cut short (expired)");
	assert_contains(said(), "cut-short (1)");

	/* Without -e no snapshot has the daemon's gap, so sinkctl has to add it. */
	lease = next_lease(target);
	launch(format("record " NOWHERE " -S -p %d --duration 1h", target->pid), false);
	await_property(lease, "State", "running");
	assert_ok(kill(sinkctl, SIGUSR2));
	await(strstr(said(), "snapshot 1:"));
	cut_short_by_a_waiter(lease);
	expect_exit(76);
	assert_contains(said(), "cut-short (1)");
}

TEST(limits_that_the_user_chose_are_told_in_the_users_words)
{
	start_world("shared", "");
	struct client *target = connect_as(ALICE);

	assert_contains(run(format("record " NOWHERE " -p %d --duration 1s", target->pid), 0),
			"stopped after 1 s, as --duration asked");
	assert_contains(said(), "/dev/null: complete");
	assert_null(strstr(said(), "expired"));
}

TEST(refusals_use_no_name_from_the_bus)
{
	start_world("shared", "");
	struct client *holder = connect_as(BOB);
	const char *id = strrchr(acquire(holder, "detach"), '/') + 1;
	const struct {
		const char *line;
		int status;
		const char *words;
	} cases[] = {
		{"record -- true", 75, "--wait"},          {"record -m,64G -- true", 64, "at most 1 GiB"},
		{"record -S1000G -- true", 64, "at most"}, {"record --log-size 1000G -- true", 64, "at most"},
		{format("attach %s", id), 77, "lease"},    {format("snapshot %s", id), 77, "lease"},
	};
	static const char *const bus_names[] = {"-usec",      "aux-size",   "flight-size",
						"'log-size'", "OpenStream", "Snapshot"};

	FOREACH_ELEMENT(refusal, cases) {
		assert_contains(run(refusal->line, refusal->status), refusal->words);
		FOREACH_ELEMENT(name, bus_names)
			if (strstr(said(), *name))
				fail_msg("%s", said());
	}
}

/* Records until the worker has reported a sink wrap. */
static const char *record_a_gap(struct client *target, const char *options)
{
	const char *lease = next_lease(target);

	launch(format("record " NOWHERE " -p %d %s", target->pid, options), false);
	await_property(lease, "State", "running");
	cue_worker(target, CUE(GAP));
	assert_ok(kill(sinkctl, SIGINT));
	expect_exit(0);
	return said();
}

/* Each larger buffer that sinkctl offers is granted, until it offers none. */
TEST(no_remedy_is_refused_by_the_default_quota)
{
	static const char *const cpus[] = {"0-3", "0-71", "0-143"};

	start_world("trbe", "");
	struct client *target = connect_as(ALICE);
	unsigned n_offers = 0;

	FOREACH_ELEMENT(list, cpus) {
		const char *offer = "--no-bpf-event)";

		for (; offer; n_offers += offer != NULL) {
			const char *summary = record_a_gap(
				target, format("-C %s %.*s", *list, (int)strcspn(offer, ")"), offer));

			assert_contains(summary, "remedy: ");
			offer = strstr(summary, "-m,");
		}
	}
	assert_true(n_offers > 0);
}

static unsigned count_lines(const char *text)
{
	unsigned count = 0;

	for (; (text = strchr(text, '\n')); text++)
		count++;
	return count;
}

static sd_bus *monitor_calls(void)
{
	sd_bus *bus;

	assert_ok(sd_bus_new(&bus));
	assert_ok(sd_bus_set_address(bus, getenv("DBUS_SYSTEM_BUS_ADDRESS")));
	assert_ok(sd_bus_set_bus_client(bus, true));
	assert_ok(sd_bus_set_monitor(bus, true));
	assert_ok(sd_bus_start(bus));
	assert_ok(sd_bus_call_method(bus, "org.freedesktop.DBus", "/org/freedesktop/DBus",
				     "org.freedesktop.DBus.Monitoring", "BecomeMonitor", NULL, NULL, "asu", 1,
				     "type='method_call',path_namespace='" MANAGER "'", 0));
	return bus;
}

/*
 * In descriptions of one lease: GetManagedObjects yields one for every lease, and any other call one at most.
 */
static unsigned cost_of_listing(struct client *owner, unsigned n_leases)
{
	_cleanup_(sd_bus_close_unrefp) sd_bus *monitor = monitor_calls();
	uint64_t began = now_usec(CLOCK_MONOTONIC);
	unsigned cost = 0;

	const char *listing = run("leases", 0);
	print_message("Listing %u leases took %ju ms.\n", n_leases,
		      (uintmax_t)((now_usec(CLOCK_MONOTONIC) - began) / USEC_PER_MSEC));
	assert_int_equal(count_lines(listing), n_leases + 1);
	assert_contains(listing + strlen(listing) - 80, format("process %d", owner->pid));

	expect_ok(call_with(owner, MANAGER, "Check", ""));
	for (;;) {
		_cleanup_(sd_bus_message_unrefp) sd_bus_message *message = NULL;

		assert_ok(sd_bus_process(monitor, &message));
		if (!message)
			assert_true(sd_bus_wait(monitor, PATIENCE_USEC) > 0);
		else if (sd_bus_message_is_method_call(message, NULL, "Check"))
			return cost;
		else
			cost += sd_bus_message_is_method_call(message, NULL, "GetManagedObjects") ? n_leases
												  : 1;
	}
}

TEST(listing_costs_in_proportion_to_the_leases)
{
	unsigned cost_of_100 = 0;

	start_world("shared", "\"leases\": 1000, \"memory\": \"unlimited\"");
	struct client *owner = connect_as(ALICE);

	for (unsigned count = 1; count <= 1000; count++) {
		acquire(owner, "wait-usec=infinity");
		if (count == 100)
			cost_of_100 = cost_of_listing(owner, count);
	}
	assert_in_range(cost_of_listing(owner, 1000), cost_of_100, 15 * cost_of_100);
}

TEST(many_sinks_take_few_lines)
{
	start_world("trbe", "");
	assert_string_equal(run("sinks", 0), "trbe0 and 143 more (trbe, one for each of CPUs 0-143): free\n");

	acquire(connect_as(ALICE), "cpus=4-7");
	assert_contains(run("sinks", 0), "(trbe, one for each of CPUs 0-3,8-143): free\n");
	assert_contains(said(), "trbe4 and 3 more (trbe, one for each of CPUs 4-7): leased\n");
	assert_contains(said(), "held by lease ");
	assert_int_equal(count_lines(said()), 3);
}

/* The stand-in's chunks are too small to be the test program's trace. */
TEST(doctor_tells_a_program_that_ran_from_its_trace)
{
	start_world("trbe", "");
	assert_contains(run("doctor", 69), "a test program ran, but no trace reached trbe");
	assert_in_range(count_lines(said()), 8, 20);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(a_command_does_not_start_while_its_lease_has_stepped_aside),
		BUS_TEST(the_time_of_wait_holds_until_the_command_starts),
		BUS_TEST(a_recording_that_a_waiter_cut_short_never_exits_with_0),
		BUS_TEST(limits_that_the_user_chose_are_told_in_the_users_words),
		BUS_TEST(refusals_use_no_name_from_the_bus),
		BUS_TEST(no_remedy_is_refused_by_the_default_quota),
		BUS_TEST(listing_costs_in_proportion_to_the_leases),
		BUS_TEST(many_sinks_take_few_lines),
		BUS_TEST(doctor_tells_a_program_that_ran_from_its_trace),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
