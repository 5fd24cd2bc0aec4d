/* SPDX-License-Identifier: MIT */
/* Many clients, and rude ones. Nothing here is timed: delay is counted in messages. */
#include "harness.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#include <sinkd/stream.h>

#define FLOOD 20000
#define CLIENTS 100
#define CYCLES_EACH 100
#define CLIENTS_PER_TARGET 4 /* these conflict, and so queue */

struct cycler {
	pthread_t thread;
	sd_bus *bus;
	pid_t target;
	unsigned cycles;
	sd_bus_error error;
	int result;
};

static int read_some(int fd)
{
	char bytes[4096];

	if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_USEC / USEC_PER_MSEC) != 1)
		return -ETIMEDOUT;
	return (int)read(fd, bytes, sizeof(bytes));
}

/* Acquires, reads the stream until the grant shows in it, and discards. */
static int cycle(struct cycler *cycler)
{
	_cleanup_(sd_bus_message_unrefp) sd_bus_message *lease = NULL, *stream = NULL;
	const char *path;
	int fd;

	int r = sd_bus_call_method(cycler->bus, SERVICE, MANAGER, SERVICE ".Manager", "Acquire",
				   &cycler->error, &lease, "a{sv}", 4, "pid", "u", cycler->target, "cpus",
				   "s", "0", "start", "b", true, "wait-usec", "t", UINT64_MAX);
	if (r >= 0)
		r = sd_bus_message_read(lease, "o", &path);
	if (r >= 0)
		r = sd_bus_call_method(cycler->bus, SERVICE, path, SERVICE ".Lease", "OpenStream",
				       &cycler->error, &stream, "a{sv}", 0);
	if (r >= 0)
		r = sd_bus_message_read(stream, "h", &fd);
	for (size_t total = 0; r >= 0 && total <= sizeof(struct sinkd_wire_header); total += (size_t)r)
		r = read_some(fd) ?: -ENODATA;
	if (r >= 0)
		r = sd_bus_call_method(cycler->bus, SERVICE, path, SERVICE ".Lease", "Discard",
				       &cycler->error, NULL, "");
	return r;
}

static void *run_cycler(void *userdata)
{
	struct cycler *cycler = userdata;

	for (unsigned i = 0; i < cycler->cycles && cycler->result >= 0; i++)
		cycler->result = cycle(cycler);
	return NULL;
}

static void run_cycles(struct cycler cyclers[static CLIENTS], unsigned cycles)
{
	for (struct cycler *cycler = cyclers; cycler < cyclers + CLIENTS; cycler++) {
		cycler->cycles = cycles;
		assert_int_equal(pthread_create(&cycler->thread, NULL, run_cycler, cycler), 0);
	}
	for (struct cycler *cycler = cyclers; cycler < cyclers + CLIENTS; cycler++)
		assert_int_equal(pthread_join(cycler->thread, NULL), 0);
	for (struct cycler *cycler = cyclers; cycler < cyclers + CLIENTS; cycler++)
		if (cycler->result < 0)
			fail_msg("%s", cycler->error.message ?: strerror(-cycler->result));
}

static uint64_t broker_heap(const char *gauge)
{
	char text[32] = "";

	/* Holding the write end too, this cannot meet the end of the previous answer instead of a new one. */
	_cleanup_close_ int fd = open(gauge, O_RDWR | O_CLOEXEC);
	assert_true(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
	return strtoull(text, NULL, 10);
}

TEST(ten_thousand_cycles_leave_fds_and_memory_flat)
{
	struct cycler cyclers[CLIENTS];
	struct client *clients[CLIENTS];
	_cleanup_(scratch_done) struct scratch dir = scratch_new();
	const char *gauge = SCRATCH_PATH(&dir, "gauge");

	assert_ok(mkfifo(gauge, 0600));
	assert_ok(setenv("HEAP_GAUGE", gauge, 1));
	world_start("trbe-small", "\"leases\": 100, \"readers\": 200, \"memory\": \"unlimited\"");
	assert_ok(unsetenv("HEAP_GAUGE"));
	unsigned idle_fds = broker_count_fds();
	uint64_t idle_heap = broker_heap(gauge);
	for (unsigned i = 0; i < CLIENTS; i++) {
		clients[i] = connect_as(ALICE);
		cyclers[i] = (struct cycler){.bus = clients[i]->bus,
					     .target = clients[i - i % CLIENTS_PER_TARGET]->pid};
	}

	run_cycles(cyclers, CYCLES_EACH);

	FOREACH_ELEMENT(client, clients)
		disconnect(*client);
	await(broker_count_fds() == idle_fds);
	/* Tables keep the size that they grew to. A leak of 25 bytes in each cycle would be too much. */
	await(broker_heap(gauge) < idle_heap + 250000);
	print_message("The broker's heap held %ju KiB before the cycles, and %ju KiB after them.\n",
		      (uintmax_t)(idle_heap / KIB), (uintmax_t)(broker_heap(gauge) / KIB));
}

static void record_once(struct client *client, const char *options)
{
	const char *lease = acquire(client, options);
	struct stream *stream = open_stream(client, lease, "");

	expect_ok(call(client, lease, "Start"));
	expect_ok(call(client, lease, "Discard"));
	expect_stream(stream, "segment start 0 stop end:released");
}

static void pipeline_and_stop_reading(struct client *client, const char *lease)
{
	for (int i = 0; i < 450; i++)
		begin(new_call(client, lease, "OpenStream", ""));
}

TEST(a_client_that_never_takes_its_streams_stalls_nobody)
{
	world_start("split", "\"readers\": \"unlimited\"");
	struct client *rude = connect_as(ALICE), *other = connect_as(ALICE);

	pipeline_and_stop_reading(rude, acquire(rude, "cpus=0"));
	for (int i = 0; i < 20; i++)
		record_once(other, "cpus=2");
}

TEST(nor_do_many_such_clients_of_one_user)
{
	world_start("split", "\"readers\": \"unlimited\"");
	struct client *bob = connect_as(BOB);
	const char *lease = acquire(connect_as(ALICE), "cpus=0");

	for (int i = 0; i < 10; i++)
		pipeline_and_stop_reading(connect_as(ALICE), lease);
	for (int i = 0; i < 20; i++)
		record_once(bob, "cpus=2");
}

static void await_the_bus(struct client *client)
{
	assert_ok(sd_bus_call_method(client->bus, "org.freedesktop.DBus", "/", "org.freedesktop.DBus.Peer",
				     "Ping", NULL, NULL, ""));
}

static unsigned count_refusals(void)
{
	_cleanup_fclose_ FILE *log = fopen(SCRATCH_PATH(&world.dir, "broker.log"), "re");
	unsigned count = 0;

	for (char line[1024]; log && fgets(line, sizeof(line), log);)
		count += strstr(line, "Refused Acquire") != NULL;
	return count;
}

/* The bus limits the calls that await a reply, but not the others. Each that is served here is logged. */
TEST(a_flood_is_not_served_ahead_of_others)
{
	world_start("shared", "");
	struct client *rude = connect_as(ALICE), *other = connect_as(ALICE);

	expect_ok(call_with(rude, MANAGER, "Check", ""));
	assert_ok(kill(world.broker, SIGSTOP));
	for (int i = 0; i < FLOOD; i++)
		assert_ok(sd_bus_send(rude->bus, new_call(rude, MANAGER, "Acquire", "scope=cpus cpus=9"),
				      NULL));
	await_the_bus(rude);
	assert_ok(kill(world.broker, SIGCONT));

	record_once(other, "");
	assert_in_range(count_refusals(), 1, FLOOD / 50);
	record_once(rude, "");
}

TEST(a_client_that_waits_for_its_replies_is_no_flood)
{
	struct pending *batch[100];

	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "");

	for (int round = 0; round < 20; round++) {
		FOREACH_ELEMENT(pending, batch)
			*pending = begin(new_call(alice, lease, "GetDetails", NULL));
		FOREACH_ELEMENT(pending, batch)
			expect_ok(finish(*pending));
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(ten_thousand_cycles_leave_fds_and_memory_flat),
		BUS_TEST(a_client_that_never_takes_its_streams_stalls_nobody),
		BUS_TEST(nor_do_many_such_clients_of_one_user),
		BUS_TEST(a_flood_is_not_served_ahead_of_others),
		BUS_TEST(a_client_that_waits_for_its_replies_is_no_flood),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
