/* SPDX-License-Identifier: MIT */
/*
 * Stands in for the broker, which starts the session, finishes it when the tasks have run, and reads the log.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "fileio.h"
#include "frame.h"
#include "kernel.h"

int worker_main(void);

static unsigned n_commands;
static int broker_fd;

static void take_reports(void)
{
	for (; recv(broker_fd, &outcome->last, sizeof(outcome->last), MSG_DONTWAIT) > 0; outcome->n_reports++)
		if (outcome->last.kind == CAPTURE_DONE && began == 0)
			began = now;
}

static bool send_command(void)
{
	struct stat st;
	enum capture_command command = n_commands > 0 ? CAPTURE_FINISH
				       : machine.arm  ? CAPTURE_ARM
						      : CAPTURE_START;

	for (unsigned n = 0; n_commands > 0 && n < machine.n_tasks; n++)
		if (has_work(n) || cores[n].running)
			return false;
	assert_ok(stat("/proc/self/task", &st));
	outcome->n_threads = (unsigned)st.st_nlink - 2;
	outcome->elapsed = now - began;
	n_commands++;
	return send(broker_fd, &command, sizeof(command), 0) > 0;
}

static bool wakes_a_poll(const struct cpu *cpu)
{
	const struct perf_mmap *ring = &cpu->ring;

	return ring->records.size >= ring->n_read + ring->watermark ||
	       (cpu->aux && ring->page.aux_head / cpu->watermark > ring->page.aux_tail / cpu->watermark);
}

int __wrap_ppoll(struct pollfd *fds, nfds_t n, const struct timespec *timeout, _unused_ const sigset_t *mask)
{
	uint64_t deadline =
		timeout ? now + (uint64_t)timeout->tv_sec * NSEC_PER_SEC + (uint64_t)timeout->tv_nsec
			: UINT64_MAX;

	if (timeout && cores[0].ran > machine.run_nsec / 2) {
		deadline += machine.late_nsec;
		machine.late_nsec = 0;
	}
	outcome->n_sleeps++;
	for (take_reports(); !send_command(); step()) {
		if (now >= deadline)
			return 0;
		for (unsigned i = 1; i < n; i++)
			if (wakes_a_poll(&cores[i - 1]))
				return 1;
	}
	fds[0].revents = POLLIN;
	return 1;
}

int __wrap_poll(struct pollfd *fd, _unused_ nfds_t n, _unused_ int timeout)
{
	bool alive = machine.leaves_a_child;

	for (unsigned task = 0; task < machine.n_tasks; task++)
		alive |= has_work(task) || cores[task].running;
	fd->revents = alive ? 0 : POLLHUP;
	return !alive;
}

static void fill_in_order(void)
{
	_cleanup_(task_done) struct task self = TASK_NONE;
	struct spec *spec = &order.spec;

	assert_ok(task_from_tid(getpid(), &self));
	order = (struct capture_order){
		.size = sizeof(order), .log_offset = CAPTURE_LOG_START, .may_brake = machine.may_brake};
	*spec = (struct spec){.scope = machine.scope,
			      .pid = self.pid,
			      .target = self.id,
			      .inherit = !machine.idle_threads,
			      .on_exec = machine.on_exec,
			      .user = true,
			      .kernel = machine.kernel,
			      .pmu_type = PMU_TYPE,
			      .drain = machine.drain,
			      .aux_size = machine.aux_size,
			      .data_size = 256 * KIB};
	for (unsigned cpu = 0; cpu < machine.n_cpus; cpu++) {
		cpuset_add(&spec->cpus, cpu);
		spec->routes[cpu] = (struct spec_route){.device = (uint16_t)(cpu / machine.cpus_per_sink),
							.kind = has_trbes() ? DEVICE_TRBE : DEVICE_ETR,
							.sink = "sink"};
	}
}

static void move_fd(int fd, int to)
{
	assert_ok(fd);
	assert_ok(dup2(fd, to));
}

static void *sleep_forever(_unused_ void *argument)
{
	(void)pause();
	return NULL;
}

static int run_worker(int socket_fd)
{
	pthread_t thread;

	for (unsigned i = 0; i < machine.idle_threads; i++)
		assert_int_equal(pthread_create(&thread, NULL, sleep_forever, NULL), 0);
	if (machine.file_limit > 0)
		assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){machine.file_limit, machine.file_limit}));
	fill_in_order();
	move_fd(socket_fd, CAPTURE_FD_SOCKET);
	move_fd(log_fd, CAPTURE_FD_LOG);
	move_fd(memfd_create("order", 0), CAPTURE_FD_ORDER);
	move_fd((int)syscall(SYS_pidfd_open, getpid(), 0), CAPTURE_FD_TARGET);
	assert_ok(write_full(CAPTURE_FD_ORDER, &order, sizeof(order)));
	if (machine.log_limit > 0) {
		(void)signal(SIGXFSZ, SIG_IGN);
		assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){machine.log_limit, machine.log_limit}));
	}
	return worker_main();
}

static void count_frame(uint16_t type, struct frame_cursor payload)
{
	const struct sinkd_wire_chunk *chunk = (const void *)payload.data;
	const struct sinkd_wire_gap *gap = (const void *)payload.data;

	if (type == SINKD_FRAME_CHUNK) {
		const uint8_t *bytes = payload.data + payload.size - chunk->aux_size;

		outcome->n_chunks++;
		outcome->n_foreign += chunk->sample.tid == ANCHOR_TID;
		outcome->kept += chunk->aux_size;
		for (uint64_t i = 0; i < chunk->aux_size; i++)
			outcome->damaged += bytes[i] != byte_at(chunk->sample.cpu, chunk->aux_offset + i);
	} else if (type == SINKD_FRAME_RECORDS) {
		const uint32_t anchor[] = {ANCHOR_TID, ANCHOR_TID};

		outcome->n_foreign += memmem(payload.data, payload.size, anchor, sizeof(anchor)) != NULL;
	} else if (type == SINKD_FRAME_GAP) {
		outcome->n_gaps++;
		outcome->gaps[gap->cause]++;
		(void)snprintf(outcome->gap_text, sizeof(outcome->gap_text), "%.*s",
			       (int)(payload.size - gap->size), payload.data + gap->size);
	}
}

static void count_frames(void)
{
	size_t size = outcome->last.log_offset;
	uint8_t *log = mmap(NULL, size, PROT_READ, MAP_SHARED, log_fd, 0);
	struct frame_cursor cursor = {log + CAPTURE_LOG_START, size - CAPTURE_LOG_START}, payload;
	struct sinkd_wire_frame frame;

	while (frame_next(&cursor, &frame, &payload) > 0)
		count_frame(frame.type, payload);
	assert_int_equal(cursor.size, 0);
	(void)munmap(log, size);
}

/* The fds must be clear of those that the worker starts with. */
static int raise_fd(int fd)
{
	int raised = fcntl(fd, F_DUPFD, FIRST_FD / 2);

	assert_ok(raised);
	(void)close(fd);
	return raised;
}

static void *map_shared(size_t size, int fd)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
}

struct outcome model_run(struct machine given)
{
	int pair[2], status;

	machine = given;
	machine.n_cpus = given.n_cpus ?: 4;
	machine.cpus_per_sink = given.cpus_per_sink ?: machine.n_cpus;
	machine.aux_size = given.aux_size ?: MIB;
	machine.sink_size = given.sink_size ?: machine.aux_size;
	machine.trace_ids = given.trace_ids ?: CPUS_MAX;
	machine.largest_ring = given.largest_ring ?: UINT64_MAX;
	machine.n_tasks = given.n_tasks ?: 1;
	machine.bytes_per_usec = given.bytes_per_usec ?: 100;

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
	broker_fd = raise_fd(pair[0]);
	pair[1] = raise_fd(pair[1]);
	log_fd = raise_fd(memfd_create("log", 0));
	assert_ok(ftruncate(log_fd, CAPTURE_LOG_START));
	outcome = map_shared(sizeof(*outcome), -1);
	control = map_shared(sizeof(*control), log_fd);
	control->room_until = machine.reader_per_usec > 0 ? LOG_SIZE : UINT64_MAX;

	pid_t pid = fork();
	if (pid == 0)
		_exit(run_worker(pair[1]));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	take_reports();
	began = 0;
	assert_int_equal(status, W_EXITCODE(outcome->last.kind == CAPTURE_FAILED, 0));
	count_frames();
	assert_int_equal(outcome->damaged, 0);

	struct outcome result = *outcome;
	(void)munmap(outcome, sizeof(*outcome));
	(void)munmap(control, sizeof(*control));
	closep(&broker_fd);
	closep(&log_fd);
	closep(&pair[1]);
	return result;
}
