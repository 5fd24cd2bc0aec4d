/* SPDX-License-Identifier: MIT */
/* The worker's triggers, fed with records. This file stands in for the kernel's breakpoints. */
#include "testing.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "triggers.h"
#include "watches.h"

#define MSEC (NSEC_PER_SEC / 1000)
#define OFFSET 0x700
#define BASE UINT64_C(0xaaaa0000)
#define ENTRY (BASE + OFFSET)
#define SITE(n) (BASE + 0x1000 + UINT64_C(4) * (n))
#define STACK UINT64_C(0xffff0000)
#define SLOTS 6
#define FIRST_FD 1000

struct perf_evsel {
	pid_t tid; /* 0 once it is closed */
	uint64_t address;
	bool enabled;
};

static struct perf_evsel handles[64];
static size_t n_handles;
static struct capture_report reports[16];
static size_t n_reports;
static pid_t tasks[3], stranger;

static struct capture_order order;
static struct events events;
static struct gaps gaps;
static struct tracker tracker;
static struct log_writer writer;
static struct collector collector;
static struct triggers *triggers;
static struct failure failure;
static uint64_t now;

static unsigned count_open(pid_t tid)
{
	unsigned count = 0;

	FOREACH_ELEMENT(handle, handles)
		count += handle->tid == tid;
	return count;
}

int __wrap_libperf_open(const struct perf_event_attr *attr, pid_t tid, _unused_ unsigned cpu,
			struct perf_evsel **ret)
{
	assert_true(attr->type == PERF_TYPE_BREAKPOINT && attr->disabled && attr->exclude_kernel);
	assert_true(attr->inherit && attr->remove_on_exec && n_handles < ELEMENTSOF(handles));
	if (count_open(tid) == SLOTS)
		return -ENOSPC;
	*ret = &handles[n_handles++];
	**ret = (struct perf_evsel){tid, attr->bp_addr, false};
	return 0;
}

int __wrap_libperf_fd(const struct perf_evsel *event)
{
	return event ? FIRST_FD + (int)(event - handles) : -1;
}

void __wrap_libperf_close(struct perf_evsel *event)
{
	*event = (struct perf_evsel){0};
}

int __real_ioctl(int fd, unsigned long request, void *argument);

int __wrap_ioctl(int fd, unsigned long request, void *argument)
{
	const struct perf_event_attr *attr = argument;

	if (fd < FIRST_FD)
		return __real_ioctl(fd, request, argument);
	if (request == PERF_EVENT_IOC_ID)
		*(uint64_t *)argument = (uint64_t)fd;
	if (request == PERF_EVENT_IOC_MODIFY_ATTRIBUTES)
		handles[fd - FIRST_FD] =
			(struct perf_evsel){handles[fd - FIRST_FD].tid, attr->bp_addr, !attr->disabled};
	return 0;
}

bool __wrap_events_may_cover(_unused_ const struct events *all, pid_t tid)
{
	return tid != stranger;
}

int __wrap_log_writer_send(_unused_ struct log_writer *log, struct capture_report *report)
{
	assert_true(n_reports < ELEMENTSOF(reports));
	reports[n_reports++] = *report;
	return 0;
}

static pid_t spawn_idle(void)
{
	pid_t pid = fork();

	if (pid == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
		(void)pause();
	if (pid == 0)
		_exit(EXIT_SUCCESS);
	return pid;
}

static int begin(const enum sinkd_trigger_kind *kinds, size_t n)
{
	static struct event leader;

	order = (struct capture_order){.spec = {.inherit = true, .n_triggers = n}};
	for (size_t i = 0; i < n; i++)
		order.spec.triggers[i] = (struct spec_trigger){
			.kind = kinds[i], .name = "it", .inode = 7, .offset = OFFSET, .limit_usec = 10000};
	events = (struct events){.spec = &order.spec, .cpus = cpus_only(0), .covered = cpus_only(0)};
	events.rings[0].records = (struct perf_mmap *)&leader;
	events.rings[0].events = (struct buffer){.data = (uint8_t *)&leader, .size = sizeof(leader)};
	events.style.crash.signal_offset = 8;
	gaps = (struct gaps){0};
	tracker = (struct tracker){.gaps = &gaps};
	collector = (struct collector){
		.events = &events, .tracker = &tracker, .writer = &writer, .started = true};
	n_handles = n_reports = 0;
	now = now_nsec(CLOCK_MONOTONIC);
	failure = (struct failure){0};
	FOREACH_ELEMENT(task, tasks)
		assert_ok(*task = spawn_idle());
	stranger = 0;
	return triggers_new(&order, &collector, &triggers, &failure);
}

#define BEGIN(...)                                      \
	begin((enum sinkd_trigger_kind[]){__VA_ARGS__}, \
	      ELEMENTSOF(((enum sinkd_trigger_kind[]){__VA_ARGS__})))

static int end(_unused_ void **state)
{
	triggers = triggers_free(triggers);
	FOREACH_ELEMENT(task, tasks)
		assert_true(kill(*task, SIGKILL) == 0 && waitpid(*task, NULL, 0) == *task);
	assert_int_equal(count_open(0), ELEMENTSOF(handles));
	return 0;
}

static void feed(const void *record, size_t size)
{
	buffer_append(collector.for_triggers, record, size);
	(void)triggers_update(triggers);
	assert_ok(triggers_report(triggers, true));
}

static struct sinkd_wire_sample_id trailer_of(pid_t tid)
{
	return (struct sinkd_wire_sample_id){.pid = (uint32_t)tid, .tid = (uint32_t)tid, .time = now};
}

static void map(pid_t pid, uint64_t inode, uint64_t address)
{
	struct {
		struct record_mmap2 map;
		struct sinkd_wire_sample_id trailer;
	} record = {{{PERF_RECORD_MMAP2, 0, sizeof(record)},
		     (uint32_t)pid,
		     (uint32_t)pid,
		     address,
		     0x2000,
		     0,
		     .inode.number = inode},
		    trailer_of(pid)};

	feed(&record, sizeof(record));
}

static void task_record(uint32_t type, uint16_t misc, pid_t pid, pid_t parent)
{
	struct {
		struct perf_event_header header;
		pid_t ids[4];
		struct sinkd_wire_sample_id trailer;
	} record = {{type, misc, sizeof(record)}, {pid, parent, pid, parent}, trailer_of(parent)};

	feed(&record, sizeof(record));
}

struct sample {
	struct perf_event_header header;
	uint64_t id, ip;
	pid_t pid, tid;
	uint64_t time, cpu, rest[3];
};

/* The task runs an instruction, under the breakpoints that were opened on `holder`. */
static void run(pid_t tid, pid_t holder, uint64_t address, uint64_t link, uint64_t stack)
{
	for (size_t i = 0; i < n_handles; i++)
		if (handles[i].tid == holder && handles[i].enabled && handles[i].address == address)
			feed(&(struct sample){{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
					       sizeof(struct sample)},
					      FIRST_FD + i,
					      address,
					      tid,
					      tid,
					      now,
					      0,
					      {2, link, stack}},
			     sizeof(struct sample));
}

static void enter(unsigned site, uint64_t stack)
{
	run(tasks[0], tasks[0], ENTRY, SITE(site), stack);
}

static void leave(unsigned site, uint64_t stack)
{
	run(tasks[0], tasks[0], SITE(site), SITE(site), stack);
}

static void crash(pid_t tid)
{
	/* The raw data's size and the common fields take 12 bytes. */
	feed(&(struct sample){{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, sizeof(struct sample)},
			      1,
			      UINT64_C(0xffff800080001000),
			      tid,
			      tid,
			      now,
			      0,
			      {0, (uint64_t)SIGSEGV << 32}},
	     sizeof(struct sample));
}

TEST(a_trigger_fires_once_a_second_and_counts_the_rest)
{
	assert_ok(BEGIN(SINKD_TRIGGER_CALL, SINKD_TRIGGER_CRASH));
	map(tasks[0], 7, BASE);
	enter(0, STACK);
	now += 999 * MSEC;
	enter(0, STACK);
	crash(tasks[1]);
	now += MSEC;
	enter(0, STACK);

	assert_int_equal(n_reports, 4);
	assert_true(reports[0].kind == CAPTURE_FIRED && reports[0].trigger == 0 &&
		    reports[0].cause.address == ENTRY);
	assert_true(reports[1].kind == CAPTURE_MISSED && reports[1].missed == 1);
	assert_true(reports[2].trigger == 1 && reports[2].cause.signal == SIGSEGV);
	assert_int_equal(reports[2].cause.tid, tasks[1]);
	assert_int_equal(reports[2].cause.address, 0); /* the sample's is the kernel's */
	assert_true(reports[3].kind == CAPTURE_FIRED && reports[3].cause.time == now);
}

TEST(only_a_call_that_returns_late_is_slow)
{
	assert_ok(BEGIN(SINKD_TRIGGER_SLOW));
	map(tasks[0], 7, BASE);
	enter(0, STACK);
	now += 10 * MSEC;
	leave(0, STACK);

	/* Its return went unseen, and much later the caller skips the call. */
	enter(0, STACK);
	now += 50 * MSEC;
	run(tasks[0], tasks[0], SITE(0), SITE(9), STACK);

	/* It leaves by longjmp. */
	enter(0, STACK);
	now += 50 * MSEC;
	enter(0, STACK);
	leave(0, STACK);
	assert_int_equal(n_reports, 0);

	/* It calls itself from more places, and more deeply, than can be watched. */
	enter(0, STACK);
	for (unsigned depth = 1; depth < 2 * OPEN_CALLS_MAX; depth++)
		enter(1 + depth % 3, STACK - UINT64_C(64) * depth);
	for (unsigned depth = 2 * OPEN_CALLS_MAX - 1; depth > 0; depth--)
		leave(1 + depth % 3, STACK - UINT64_C(64) * depth);
	now += 11 * MSEC;
	run(tasks[0], tasks[0], SITE(0), SITE(0) | UINT64_C(0x2a) << 48, STACK); /* with a signed link */
	assert_int_equal(n_reports, 1);
	assert_int_equal(reports[0].cause.duration_nsec, 11 * MSEC);
}

TEST(breakpoints_follow_mappings_forks_and_execs)
{
	assert_ok(BEGIN(SINKD_TRIGGER_CALL));
	map(tasks[0], 8, BASE);
	assert_int_equal(count_open(tasks[0]), 0);
	map(tasks[0], 7, BASE);
	map(tasks[0], 7, BASE);
	assert_int_equal(count_open(tasks[0]), 1);

	/*
	 * The first child may have been under way already. If it has both sets, each call still counts once.
	 */
	now = now_nsec(CLOCK_MONOTONIC) + 100 * MSEC;
	task_record(PERF_RECORD_FORK, 0, tasks[1], tasks[0]);
	task_record(PERF_RECORD_FORK, 0, tasks[2], tasks[0]);
	assert_true(count_open(tasks[1]) == 1 && count_open(tasks[2]) == 0);
	run(tasks[1], tasks[0], ENTRY, 0, 0); /* before it had its own */
	assert_int_equal(n_reports, 1);
	for (size_t i = 0; i < 6; i++)
		run(tasks[1], tasks[(i + i / 2) % 2], ENTRY, 0, 0);
	assert_int_equal(n_reports, 1 + 3);
	n_reports = 1;

	/* An heir keeps them after their first thread has gone. */
	now += NSEC_PER_SEC;
	task_record(PERF_RECORD_EXIT, 0, tasks[0], tasks[0]);
	run(tasks[2], tasks[0], ENTRY, 0, 0);
	assert_true(n_reports == 2 && reports[1].cause.tid == (uint32_t)tasks[2]);

	task_record(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, tasks[2], tasks[2]);
	map(tasks[2], 7, 2 * BASE);
	assert_true(handles[n_handles - 1].tid == tasks[2] &&
		    handles[n_handles - 1].address == 2 * BASE + OFFSET);

	/* Another library takes the place of this one. */
	map(tasks[1], 8, BASE);
	assert_int_equal(count_open(tasks[0]) + count_open(tasks[1]), 0);

	collector.started = false;
	(void)triggers_update(triggers);
	assert_false(handles[n_handles - 1].enabled);
}

TEST(no_breakpoint_goes_on_a_task_that_is_not_the_callers_to_trace)
{
	assert_ok(BEGIN(SINKD_TRIGGER_CALL));
	n_handles = 0;
	stranger = tasks[0];
	map(tasks[0], 7, BASE);
	order.restricted = true;
	order.credentials.uid = getuid() + 1;
	map(tasks[1], 7, BASE);
	assert_int_equal(n_handles, 0);
}

TEST(a_lack_of_breakpoints_is_reported)
{
	_cleanup_buffer_ struct buffer frames = {0};

	assert_int_equal(BEGIN(SINKD_TRIGGER_SLOW, SINKD_TRIGGER_SLOW, SINKD_TRIGGER_CALL), -EOPNOTSUPP);
	assert_contains(failure.message, "need 7 hardware breakpoints, and the CPU has 6 free");
	(void)end(NULL);

	assert_ok(BEGIN(SINKD_TRIGGER_SLOW));
	for (unsigned i = 0; i < 4; i++)
		handles[n_handles++].tid = tasks[0];
	map(tasks[0], 7, BASE);
	assert_int_equal(count_open(tasks[0]), 4);
	memset(handles, 0, sizeof(handles));
	gaps_put(&gaps, now, true, &frames);
	buffer_append(&frames, "", 1);
	assert_non_null(memmem(frames.data, frames.size, "too few hardware breakpoints", 28));
}

TEST(the_tracepoint_is_read_from_its_description)
{
	struct signal_tracepoint tracepoint;

	assert_ok(signal_tracepoint_parse("name: signal_deliver\nID: 134\nformat:\n"
					  "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
					  "\tfield:int sig;\toffset:12;\tsize:4;\tsigned:1;\n",
					  &tracepoint));
	assert_true(tracepoint.id == 134 && tracepoint.signal_offset == 12);

	assert_ok(setenv("CREDENTIALS_DIRECTORY", "/nonexistent", 1));
	assert_int_equal(signal_tracepoint_read(&tracepoint, &failure), -EOPNOTSUPP);
	assert_contains(failure.message, "mount tracefs");
	assert_int_equal(signal_tracepoint_parse("missing", &tracepoint), -ENODATA);
}

TEST(a_hit_never_reaches_a_reader)
{
	struct sample sample = {.header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(sample)},
				.ip = ENTRY};
	struct record record;

	assert_ok(record_parse(&sample.header, 0, &record));
	assert_false(record_is_deliverable(&record, true));
}

TEST(a_call_is_not_timed_across_a_stop)
{
	assert_ok(BEGIN(SINKD_TRIGGER_SLOW));
	map(tasks[0], 7, BASE);
	enter(0, STACK);
	for (int started = 0; started < 2; started++) {
		collector.started = started;
		(void)triggers_update(triggers);
	}
	now += 50 * MSEC;
	leave(0, STACK);
	assert_int_equal(n_reports, 0);

	enter(0, STACK);
	now += 50 * MSEC;
	leave(0, STACK);
	assert_int_equal(n_reports, 1);
}

TEST(a_grandchild_gets_breakpoints_though_its_parent_has_gone)
{
	assert_ok(BEGIN(SINKD_TRIGGER_CALL));
	stranger = tasks[1]; /* like a task that has exited, it can be given none */
	map(tasks[0], 7, BASE);
	task_record(PERF_RECORD_FORK, 0, tasks[1], tasks[0]);
	task_record(PERF_RECORD_FORK, 0, tasks[2], tasks[1]);
	assert_true(count_open(tasks[1]) == 0 && count_open(tasks[2]) == 1);
}

TEST(a_lone_threads_trigger_leaves_other_traced_threads_alone)
{
	assert_ok(BEGIN(SINKD_TRIGGER_CALL));
	order.spec.scope = SCOPE_THREAD;
	order.spec.inherit = false;
	order.spec.target.tid = tasks[0];
	map(tasks[1], 7, BASE);
	assert_int_equal(count_open(tasks[1]), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_trigger_fires_once_a_second_and_counts_the_rest, end),
		cmocka_unit_test_teardown(only_a_call_that_returns_late_is_slow, end),
		cmocka_unit_test_teardown(breakpoints_follow_mappings_forks_and_execs, end),
		cmocka_unit_test_teardown(no_breakpoint_goes_on_a_task_that_is_not_the_callers_to_trace, end),
		cmocka_unit_test_teardown(a_lack_of_breakpoints_is_reported, end),
		cmocka_unit_test(the_tracepoint_is_read_from_its_description),
		cmocka_unit_test(a_hit_never_reaches_a_reader),
		cmocka_unit_test_teardown(a_call_is_not_timed_across_a_stop, end),
		cmocka_unit_test_teardown(a_grandchild_gets_breakpoints_though_its_parent_has_gone, end),
		cmocka_unit_test_teardown(a_lone_threads_trigger_leaves_other_traced_threads_alone, end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
