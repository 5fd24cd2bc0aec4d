/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <linux/perf_event.h>

#include "taskmap.h"
#include "text.h"

/* A COMM has its name where an MMAP2 has its address, so one shape serves for both. */
struct record {
	struct perf_event_header header;
	union {
		struct {
			uint32_t pid, tid;
			char what[8];
			uint64_t size; /* of a mapping */
		};
		uint32_t task[4]; /* pid, parent's pid, tid, parent's tid */
	};
	struct sinkd_wire_sample_id trailer;
};

static void fold(struct taskmap *map, uint32_t type, uint16_t misc, struct record record)
{
	record.header = (struct perf_event_header){type, misc, sizeof(record)};
	record.trailer.time = 12345;
	taskmap_fold(map, (struct frame_cursor){(const uint8_t *)&record, sizeof(record)});
}

static void tell(struct taskmap *map, uint32_t type, uint16_t misc, uint32_t pid, uint32_t tid,
		 const char *what)
{
	struct record record = {.pid = pid, .tid = tid};

	(void)snprintf(record.what, sizeof(record.what), "%s", what);
	fold(map, type, misc, record);
}

static void exec_as(struct taskmap *map, uint32_t pid, const char *name, const char *mapping)
{
	tell(map, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, pid, pid, name);
	tell(map, PERF_RECORD_MMAP2, 0, pid, pid, mapping);
}

static void fork_from(struct taskmap *map, uint32_t parent, uint32_t pid, uint32_t tid)
{
	fold(map, PERF_RECORD_FORK, 0, (struct record){.task = {pid, parent, tid, parent}});
}

static void exit_thread(struct taskmap *map, uint32_t pid, uint32_t tid)
{
	fold(map, PERF_RECORD_EXIT, 0, (struct record){.task = {pid, 1, tid, 1}});
}

/* Compares the map's records, as "PID/TID WHAT, ...". */
static void assert_holds(const struct taskmap *map, const char *expected)
{
	_cleanup_buffer_ struct buffer buffer = {0};
	char text[512] = "";

	taskmap_write(map, &buffer);
	for (size_t at = 0; at < buffer.size; at += sizeof(struct record)) {
		struct record record;

		memcpy(&record, buffer.data + at, sizeof(record));
		assert_int_equal(record.trailer.time, 0);
		assert_int_equal(record.trailer.tid, record.tid);
		text_append(text, sizeof(text), "%s%u/%u %s", at > 0 ? ", " : "", record.pid, record.tid,
			    record.what);
	}
	assert_string_equal(text, expected);
}

static void let_drains_pass(struct taskmap *map)
{
	taskmap_age(map);
	taskmap_age(map);
}

DEFINE_CLEANUP(struct taskmap *, taskmap_free)

#define NEW_MAP(map, size_max)                               \
	_cleanup_(taskmap_freep) struct taskmap *map = NULL; \
	assert_ok(taskmap_new(size_max, &map))

TEST(a_name_follows_execs_and_outlasts_its_task)
{
	char name[16] = "unknown";
	NEW_MAP(map, MIB);

	taskmap_find_name(map, 10, 10, name, sizeof(name));
	assert_string_equal(name, "unknown");
	exec_as(map, 10, "sinkctl", "a.so");
	exec_as(map, 10, "app", "b.so");
	exit_thread(map, 10, 10);
	taskmap_find_name(map, 10, 10, name, sizeof(name));
	assert_string_equal(name, "app");
}

TEST(an_exec_replaces_the_process)
{
	NEW_MAP(map, MIB);

	exec_as(map, 10, "sh", "sh.so");
	fork_from(map, 10, 10, 11);
	assert_holds(map, "10/10 sh, 10/10 sh.so, 10/11 sh");
	exec_as(map, 10, "app", "app.so");
	assert_holds(map, "10/10 app, 10/10 app.so");
}

TEST(a_mapping_made_again_comes_last)
{
	NEW_MAP(map, MIB);

	exec_as(map, 10, "app", "a.so");
	tell(map, PERF_RECORD_MMAP2, 0, 10, 10, "b.so");
	tell(map, PERF_RECORD_MMAP2, 0, 10, 10, "a.so");
	assert_holds(map, "10/10 app, 10/10 b.so, 10/10 a.so");
}

TEST(an_mprotect_of_its_first_page_leaves_the_rest_of_a_mapping)
{
	NEW_MAP(map, MIB);

	fold(map, PERF_RECORD_MMAP2, 0, (struct record){.pid = 10, .tid = 10, .what = "app", .size = MIB});
	for (int i = 0; i < 3; i++)
		fold(map, PERF_RECORD_MMAP2, 0,
		     (struct record){.pid = 10, .tid = 11, .what = "app", .size = 4 * KIB});
	assert_holds(map, "10/10 app, 10/11 app");
}

TEST(a_child_keeps_its_dead_parents_mappings)
{
	NEW_MAP(map, MIB);

	exec_as(map, 10, "app", "app.so");
	fork_from(map, 10, 20, 20);
	exit_thread(map, 10, 10);
	taskmap_age(map);
	assert_holds(map, "10/10 app, 10/10 app.so, 20/20 app, 20/20 app.so");
	taskmap_age(map);
	assert_holds(map, "20/20 app, 20/20 app.so");
}

TEST(a_process_lasts_until_its_last_thread)
{
	NEW_MAP(map, MIB);

	exec_as(map, 10, "app", "app.so");
	fork_from(map, 10, 10, 11);
	exit_thread(map, 10, 10);
	let_drains_pass(map);
	assert_holds(map, "10/10 app.so, 10/11 app");
	exit_thread(map, 10, 11);
	let_drains_pass(map);
	assert_holds(map, "");
	assert_int_equal(taskmap_size(map), 0);
}

TEST(a_reused_pid_is_a_new_process)
{
	NEW_MAP(map, MIB);

	exec_as(map, 10, "sh", "sh.so");
	exec_as(map, 20, "old", "old.so");
	exit_thread(map, 20, 20);
	fork_from(map, 10, 20, 20);
	let_drains_pass(map);
	assert_holds(map, "10/10 sh, 10/10 sh.so, 20/20 sh, 20/20 sh.so");
}

TEST(only_the_living_can_overflow_it)
{
	NEW_MAP(map, 64 * KIB);

	exec_as(map, 10, "make", "make.so");
	for (uint32_t pid = 100; pid < 5000; pid++) {
		fork_from(map, 10, pid, pid);
		exit_thread(map, pid, pid);
	}
	assert_false(taskmap_overflowed(map));

	for (uint32_t pid = 100; pid < 5000; pid++)
		fork_from(map, 10, pid, pid);
	assert_true(taskmap_overflowed(map));
	assert_in_range(taskmap_size(map), 60 * KIB, 64 * KIB);
}

TEST(a_record_that_overruns_is_left_out)
{
	struct record record = {.header = {PERF_RECORD_COMM, 0, sizeof(record) + 8}, .pid = 10, .tid = 10};
	NEW_MAP(map, MIB);

	taskmap_fold(map, (struct frame_cursor){(const uint8_t *)&record, sizeof(record)});
	assert_holds(map, "");
}

TEST(a_process_lives_while_any_of_its_threads_does)
{
	NEW_MAP(map, MIB);
	pid_t pids[3] = {0};

	exec_as(map, 10, "sh", "sh.so");
	for (uint32_t pid = 20; pid <= 40; pid += 10)
		fork_from(map, 10, pid, pid);
	fork_from(map, 30, 30, 31);
	exit_thread(map, 20, 20);
	exit_thread(map, 30, 30);
	assert_int_equal(taskmap_list_living(map, pids, 2), 3);
	assert_true(pids[0] == 10 && pids[1] == 30 && pids[2] == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_follows_execs_and_outlasts_its_task),
		cmocka_unit_test(an_exec_replaces_the_process),
		cmocka_unit_test(a_mapping_made_again_comes_last),
		cmocka_unit_test(an_mprotect_of_its_first_page_leaves_the_rest_of_a_mapping),
		cmocka_unit_test(a_child_keeps_its_dead_parents_mappings),
		cmocka_unit_test(a_process_lasts_until_its_last_thread),
		cmocka_unit_test(a_reused_pid_is_a_new_process),
		cmocka_unit_test(only_the_living_can_overflow_it),
		cmocka_unit_test(a_record_that_overruns_is_left_out),
		cmocka_unit_test(a_process_lives_while_any_of_its_threads_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
