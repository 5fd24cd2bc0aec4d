/* SPDX-License-Identifier: MIT */
/* What a bus test is written with. All that these functions return lasts until the test ends. */
#pragma once

#include <systemd/sd-bus.h>

#include "testing.h"

#include "clock.h"
#include "cue.h"
#include "fixture.h"

#define SERVICE "io.sinkd1"
#define MANAGER "/io/sinkd1"
#define SINK(name) MANAGER "/sink/" name

/* No test waits for this long unless it fails. */
#define PATIENCE_USEC (60 * USEC_PER_SEC)

#define await(condition)                                                              \
	for (uint64_t began_ = now_usec(CLOCK_MONOTONIC); !(condition); usleep(2000)) \
		if (now_usec(CLOCK_MONOTONIC) - began_ > PATIENCE_USEC)               \
	fail_msg("never came true: %s", #condition)

/* world.c: a bus and a broker for each test. */

#define BUS_TEST(name) cmocka_unit_test_teardown(name, world_end)

/* An argument is a pattern for the names of the tests to run. */
void select_tests(int argc, char **argv);

/* `limits` is the inside of the configuration's "limits" object. */
void world_start(const char *machine, const char *limits);
void world_start_with_store(const char *machine, const char *limits); /* as under systemd */

/* Fails unless the broker then exits cleanly, and so without a sanitizer's complaint. */
int world_end(void **state);

struct world {
	struct scratch dir; /* the broker's sysfs, its files, and the workers' stage */
	pid_t bus, broker;
	struct client *observer; /* ALICE's, for what is public */
};

extern struct world world;

void broker_start(void);
void broker_expect_exit(int status);
void broker_reload(const char *json);
const char *broker_check_config(void); /* what --check-config prints of the file, which must be valid */
const char *broker_log(void);          /* its last few KiB */
unsigned broker_count_fds(void);
uint64_t broker_count_io(const char *counter); /* one of those in /proc/PID/io */

/* Frees the memory at the end of the test. */
void *keep(void *memory);
const char *format(const char *format, ...) _printf_(1, 2);

/* client.c */

/* ALICE and BOB are in the group. Without root, ALICE is oneself, and needing another skips the test. */
enum user {
	ALICE,
	BOB,
	CAROL,
	ROOT
};

/* A connection made by an idle process of that user, which is also its default target. */
struct client {
	sd_bus *bus;
	pid_t pid;
	int pidfd;
	int orders;
	struct client *next;
};

uid_t user_uid(enum user user);
gid_t trusted_group(void);
struct client *connect_as(enum user user);
void disconnect(struct client *client);
void end_process(struct client *client);
void make_undumpable(struct client *client);
void make_exec(struct client *client); /* which works once, and returns when the new program runs */
void clients_end(void);

/* message.c */

/*
 * Options are words such as "cpus=0-1 detach", or NULL for a method without any. Acquire and Check aim
 * at the client's own process, on CPUs 0-3, unless they say otherwise.
 */
sd_bus_message *new_call(struct client *client, const char *path, const char *method, const char *options);

struct pending {
	sd_bus *bus;
	sd_bus_message *reply;
};

struct pending *begin(sd_bus_message *call);
sd_bus_message *finish(struct pending *pending);
sd_bus_message *keep_message(sd_bus_message *message);
void messages_end(void);

#define call_with(client, path, method, options) finish(begin(new_call(client, path, method, options)))
#define call(client, path, method) call_with(client, path, method, NULL)
#define try_acquire(client, options) call_with(client, MANAGER, "Acquire", options)
#define acquire(client, options) expect_ok(try_acquire(client, options))

/* A message's body, as in "{a 1} [x y]". An error reads "NAME: MESSAGE", with the name's last part. */
const char *describe(sd_bus_message *message);

#define expect_ok(reply)                                          \
	({                                                        \
		sd_bus_message *reply_ = (reply);                 \
		if (sd_bus_message_is_method_error(reply_, NULL)) \
			fail_msg("%s", describe(reply_));         \
		describe(reply_);                                 \
	})

#define expect_error(reply, name, words)                  \
	do {                                              \
		const char *described_ = describe(reply); \
		assert_contains(described_, name ": ");   \
		assert_contains(described_, words);       \
	} while (0)

const char *property(const char *path, const char *name);
uint64_t number(const char *text);

#define expect_property(path, name, value) assert_string_equal(property(path, name), value)
#define await_property(path, name, value)                   \
	do {                                                \
		const char *path_ = (path);                 \
		await(streq(property(path_, name), value)); \
	} while (0)
#define await_removal(path) await(strstr(property(path, "Id"), "UnknownObject"))
#define expect_detail(client, lease, entry) \
	assert_contains(expect_ok(call(client, lease, "GetDetails")), "{" entry "}")

#define await_end(lease, reason)                           \
	do {                                               \
		const char *lease_ = (lease);              \
		await_property(lease_, "State", "ended");  \
		expect_property(lease_, "Reason", reason); \
	} while (0)

/* worker.c: the stand-in worker that traces the client's process. */

#define CUE(name, ...) ((struct cue){.kind = CUE_##name, __VA_ARGS__})

/* Returns the worker's PID once it has taken the cue. */
pid_t cue_worker(const struct client *target, struct cue cue);
pid_t try_cue_worker(const struct client *target, struct cue cue);         /* 0 if there is none */
struct cue_answer ask_worker(const struct client *target, struct cue cue); /* likewise */

/* For each worker from now on. */
void cue_opening(const struct client *target, struct cue cue);

/* Returns once the broker has them in the log. */
void capture(struct client *owner, const char *lease, uint32_t chunks, uint32_t size);

bool process_exists(pid_t pid);
bool process_is_stopped(pid_t pid);

/* store.c: systemd's fd store. Each new broker is given what is in it. */

size_t store_count(void);
int store_find(const char *name);             /* borrowed; -1 if there is none */
void store_replace(const char *name, int fd); /* takes over the fd; -1 only removes */

/* These are for world.c. store_pass runs in the broker's process, and returns the first fd that is free. */
void store_start(void);
void store_prepare_passing(void);
int store_pass(void);
void store_end(void);

/* stream.c */

struct stream;

struct stream *stream_from(sd_bus_message *reply);
#define open_stream(client, lease, options) stream_from(call_with(client, lease, "OpenStream", options))
#define snapshot(client, lease) stream_from(call_with(client, lease, "Snapshot", ""))

/* Reads the header, which tells the broker that the pipe has arrived. */
struct stream *stream_begin(struct stream *stream);

/* Reads until the stream has carried this many chunks. */
void stream_await_chunks(struct stream *stream, uint64_t chunks);
void stream_close(struct stream *stream);
void streams_end(void);

/*
 * Reads to the end, checks every chunk's bytes and END's totals, and tells what came, as in
 * "segment start 0-9 gap:slow-reader segment 20-29 stop end:released".
 */
const char *stream_finish(struct stream *stream);

/* The bytes of trace that came, plus those that gaps owned up to. */
uint64_t stream_accounted(const struct stream *stream);

#define expect_stream(stream, text) assert_string_equal(stream_finish(stream), text)
