/* SPDX-License-Identifier: MIT */
/* The bus API as docs/bus-api.md states it. */
#include "harness.h"

#include <signal.h>

#include "fileio.h"
#include "text.h"

#define TEXT_MAX 16384

static char signals[TEXT_MAX];

static int on_signal(sd_bus_message *message, void *userdata _unused_, sd_bus_error *error _unused_)
{
	text_append(signals, sizeof(signals), "%s %s\n", sd_bus_message_get_member(message),
		    describe(message));
	return 0;
}

static void watch_signals(struct client *client)
{
	signals[0] = '\0';
	assert_ok(sd_bus_match_signal(client->bus, NULL, SERVICE, NULL, NULL, NULL, on_signal, NULL));
}

static const char *call_standard(const char *path, const char *interface, const char *method)
{
	sd_bus_message *reply = NULL;

	assert_ok(
		sd_bus_call_method(world.observer->bus, SERVICE, path, interface, method, NULL, &reply, ""));
	return describe(keep_message(reply));
}

/* One interface of introspection data, without annotations and blanks, and with no empty element. */
static const char *normalize(const char *xml, const char *interface)
{
	const char *at = strstr(xml, format("<interface name=\"%s\">", interface));
	char *text = keep(calloc(1, TEXT_MAX));

	if (!at)
		fail_msg("no %s in %s", interface, xml);
	for (; strncmp(at, "</interface>", strlen("</interface>")) != 0; at = strchrnul(at + 1, '<')) {
		int length = (int)strcspn(at, "/>");

		assert_int_equal(*at, '<');
		if (length > 1 && strncmp(at, "<annotation", strlen("<annotation")) != 0)
			text_append(text, TEXT_MAX, "%.*s>\n", length, at);
	}
	return text;
}

static const char *read_source(const char *name)
{
	char *text = keep(malloc(4 * TEXT_MAX));

	assert_ok(read_text_at(AT_FDCWD, format(SOURCE_DIR "/%s", name), text, 4 * TEXT_MAX));
	return text;
}

TEST(introspection_matches_the_shipped_xml)
{
	world_start("shared", "");
	const char *const objects[][2] = {
		{MANAGER, SERVICE ".Manager"},
		{SINK("tmc_5fetr0"), SERVICE ".Sink"},
		{acquire(connect_as(ALICE), ""), SERVICE ".Lease"},
	};

	FOREACH_ELEMENT(object, objects) {
		const char *xml =
			call_standard((*object)[0], "org.freedesktop.DBus.Introspectable", "Introspect");

		assert_string_equal(normalize(xml, (*object)[1]),
				    normalize(read_source("dbus/io.sinkd1.xml"), (*object)[1]));
	}
}

TEST(every_feature_is_documented)
{
	world_start("none", "");
	const char *manual = read_source("docs/bus-api.md");
	char *features = keep(strdup(property(MANAGER, "Features")));

	assert_contains(features, "flight-size");
	for (const char *name; (name = strsep(&features, "[ ]"));)
		if (*name)
			assert_contains(manual, format("`%s` ", name));
}

TEST(sinks_show_the_topology)
{
	world_start("juno", "");
	const char *objects =
		call_standard(MANAGER, "org.freedesktop.DBus.ObjectManager", "GetManagedObjects");

	assert_contains(objects, SINK("tmc_5fetf0"));
	assert_null(strstr(objects, "tpiu"));
	expect_property(SINK("tmc_5fetr0"), "Name", "tmc_etr0");
	expect_property(SINK("tmc_5fetr0"), "Kind", "etr");
	expect_property(SINK("tmc_5fetr0"), "Cpus", "0-5");
	assert_contains(property(SINK("tmc_5fetf0"), "Paths"), "{1 [etm1 funnel1 funnel0 tmc_etf0]}");

	const char *holder = acquire(connect_as(ALICE), "");
	const char *waiter = acquire(connect_as(ALICE), "sinks=tmc_etf0 wait-usec=infinity");
	expect_property(holder, "Sinks", "[tmc_etr0]");
	expect_property(SINK("tmc_5fetf0"), "State", "leased");
	expect_property(SINK("tmc_5fetf0"), "Holders", format("[%s]", holder));
	expect_property(SINK("tmc_5fetf0"), "Waiters", format("[%s]", waiter));
	expect_property(SINK("tmc_5fetf1"), "State", "free");
}

TEST(without_coresight_until_the_driver_loads)
{
	world_start("none", "");
	struct client *alice = connect_as(ALICE);

	assert_null(strstr(call_standard(MANAGER, "org.freedesktop.DBus.ObjectManager", "GetManagedObjects"),
			   "/sink/"));
	expect_error(try_acquire(alice, "sinks=tmc_etr9"), "NoHardware", "no cs_etm PMU");
	expect_error(call_with(alice, MANAGER, "Check", ""), "NoHardware", "no cs_etm PMU");

	watch_signals(alice);
	scratch_copy_machine(&world.dir, "shared");
	expect_property(acquire(alice, ""), "State", "ready");
	assert_contains(signals, "InterfacesAdded " SINK("tmc_5fetr0"));
}

TEST(a_lease_from_ready_to_gone)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);

	watch_signals(alice);
	expect_ok(call_with(alice, MANAGER, "Check", ""));
	assert_string_equal(signals, "");

	const char *lease = acquire(alice, "name=first aux-size=100K");
	assert_contains(signals, format("InterfacesAdded %s", lease));
	assert_string_equal(lease, format(MANAGER "/lease/%s", property(lease, "Id")));
	assert_int_equal(number(property(lease, "Uid")), user_uid(ALICE));
	expect_property(lease, "Name", "first");
	expect_property(lease, "State", "ready");
	expect_property(lease, "Deadline", "0");
	expect_detail(alice, lease, "aux-size 131072");

	struct stream *stream = open_stream(alice, lease, "");
	for (int repeat = 0; repeat < 2; repeat++)
		expect_ok(call(alice, lease, "Start"));
	assert_contains(signals, "{State running} {Started true}");
	for (int repeat = 0; repeat < 2; repeat++)
		expect_ok(call(alice, lease, "Stop"));
	expect_property(lease, "State", "ready");
	expect_detail(alice, lease, "chunks 1");

	expect_ok(call(alice, lease, "Start"));
	for (int repeat = 0; repeat < 2; repeat++)
		expect_ok(call(alice, lease, "Release"));
	assert_contains(signals, "{State ended} {Started false} {Reason released}");
	expect_property(SINK("tmc_5fetr0"), "State", "free");
	expect_stream(stream, "segment start 0 stop start 1 stop end:released");
	expect_error(call(alice, lease, "Start"), "WrongState", "released");
	expect_error(call(alice, lease, "Renew"), "WrongState", "released");

	expect_ok(call(alice, lease, "Discard"));
	expect_error(call(alice, lease, "GetDetails"), "UnknownObject", "");
	assert_contains(signals, format("InterfacesRemoved %s", lease));
}

TEST(pipelined_calls_take_effect_in_order)
{
	static const char *const methods[] = {"Start", "Stop", "Start", "Stop", "Start"};
	struct pending *last = NULL;

	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "");
	struct stream *stream = open_stream(alice, lease, "");

	FOREACH_ELEMENT(method, methods)
		last = begin(new_call(alice, lease, *method, NULL));
	expect_ok(finish(last));
	expect_ok(call(alice, lease, "Release"));
	expect_stream(stream, "segment start 0 stop start 1 stop start 2 stop end:released");
}

TEST(bad_options_are_refused_with_the_choices)
{
	static const char *const cases[][2] = {
		{"colour=red", "valid: pidfd, pid, scope"},
		{"start=yes", "has type b, not s"},
		{"start start", "given twice"},
		{"priority=urgent", "background, normal, high"},
		{"drain=fast", "auto, gapless, off"},
		{"sinks=tmc_etr7", "valid sinks: tmc_etr0"},
		{"cpus=9", "valid CPUs: 0-3"},
		{"pid=0", "no target"},
		{"pid=1 pidfd=2", "give one"},
		{"pidfd=2", "not a pidfd"},
		{"share detach", "drop 'share' or 'detach'"},
		{"log-size=1T", "at most 64 GiB"},
	};

	world_start("shared", "");
	struct client *alice = connect_as(ALICE), *gone = connect_as(ALICE);
	FOREACH_ELEMENT(pair, cases) {
		expect_error(try_acquire(alice, (*pair)[0]), "InvalidArgs", (*pair)[1]);
		expect_error(call_with(alice, MANAGER, "Check", (*pair)[0]), "InvalidArgs", (*pair)[1]);
	}
	end_process(gone);
	expect_error(try_acquire(alice, format("pidfd=%d", gone->pidfd)), "UnixProcessIdUnknown", "exited");
	expect_error(try_acquire(alice, "pid=2147483647"), "UnixProcessIdUnknown", "no process");

	const char *lease = acquire(alice, format("pid=%d", alice->pid));
	expect_error(call_with(alice, lease, "OpenStream", "from=then"), "InvalidArgs", "oldest, now");
	expect_error(call_with(alice, lease, "Snapshot", "from=now"), "InvalidArgs", "unknown option");
}

TEST(nested_options_reach_the_worker)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	_cleanup_close_ int file = open(SOURCE_DIR "/LICENSE", O_RDONLY | O_CLOEXEC);
	sd_bus_message *message = new_call(alice, MANAGER, "Acquire", NULL);

	/* The stand-in fails unless it is given the second filter's file, and no other. */
	assert_ok(sd_bus_message_append(message, "a{sv}", 5, "pidfd", "h", alice->pidfd, "cpus", "s", "0",
					"terms", "a{st}", 1, "cycacc", UINT64_C(1), "samples", "aa{sv}", 1, 1,
					"name", "s", "cycles", "filters", "aa{sv}", 2, 1, "size", "t",
					UINT64_C(8), 2, "size", "t", UINT64_C(8), "file", "h", file));
	expect_property(expect_ok(finish(begin(message))), "State", "ready");
}

static sd_bus_message *acquire_named(struct client *client, const char *name)
{
	sd_bus_message *message = new_call(client, MANAGER, "Acquire", NULL);

	assert_ok(sd_bus_message_append(message, "a{sv}", 3, "pidfd", "h", client->pidfd, "cpus", "s", "0",
					"name", "s", name));
	return finish(begin(message));
}

TEST(names_stay_text)
{
	const char *const bad[] = {
		"", "123", "a\nMESSAGE=forged", "\033]0;title\007", "a\xe2\x80\xae", format("%065d-", 0)};
	const char *odd = "%s%n \"$(x)\" caf\xc3\xa9";

	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	FOREACH_ELEMENT(name, bad) {
		sd_bus_message *reply = acquire_named(alice, *name);

		expect_error(reply, "InvalidArgs", "name");
		assert_true(text_is_printable(describe(reply)));
	}
	assert_null(strstr(broker_log(), "\nMESSAGE=forged"));
	assert_null(strchr(broker_log(), '\033'));

	const char *lease = expect_ok(acquire_named(alice, odd));
	expect_property(lease, "Name", odd);
	expect_error(acquire_named(alice, odd), "FileExists", odd);
	expect_error(try_acquire(alice, ""), "Busy", odd);
	expect_ok(call(alice, lease, "Release"));
	expect_ok(acquire_named(alice, odd));
}

TEST(stopping_drains_first_and_ids_do_not_repeat)
{
	world_start("shared", "");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start"), *waiter = acquire(alice, "wait-usec=infinity");
	struct stream *stream = open_stream(alice, lease, ""), *waiting = open_stream(alice, waiter, "");
	uint64_t id = number(property(waiter, "Id"));

	assert_ok(kill(world.broker, SIGTERM));
	expect_stream(stream, "segment start 0 stop gap:cut-short end:shutdown");
	expect_stream(waiting, "end:shutdown");
	broker_expect_exit(0);

	broker_start();
	assert_true(number(property(acquire(alice, ""), "Id")) > id);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(introspection_matches_the_shipped_xml),
		BUS_TEST(every_feature_is_documented),
		BUS_TEST(sinks_show_the_topology),
		BUS_TEST(without_coresight_until_the_driver_loads),
		BUS_TEST(a_lease_from_ready_to_gone),
		BUS_TEST(pipelined_calls_take_effect_in_order),
		BUS_TEST(bad_options_are_refused_with_the_choices),
		BUS_TEST(nested_options_reach_the_worker),
		BUS_TEST(names_stay_text),
		BUS_TEST(stopping_drains_first_and_ids_do_not_repeat),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
