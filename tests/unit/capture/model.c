/* SPDX-License-Identifier: MIT */
#include "model.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "blockers.h"
#include "fileio.h"
#include "frame.h"
#include "testing.h"
#include "tracer.h"

#define PMU_TYPE 42
#define STEP_NSEC (50 * NSEC_PER_USEC)
#define LOG_SIZE (4 * MIB)
#define FIRST_FD 100
#define TRBE_PAGE 4096

int worker_main(void);

struct perf_evsel {
	struct perf_event_attr attr;
	unsigned cpu;
	int fd;
};

struct perf_mmap {
	struct perf_event_mmap_page page;
	struct buffer records;
	size_t n_read;
	size_t watermark;
};

struct sink {
	unsigned n_users;
	uint64_t fill;
};

struct cpu {
	struct perf_mmap ring;
	uint8_t *aux;
	uint64_t watermark;
	uint64_t id;  /* of the trace event */
	bool enabled; /* the trace event */
	bool switches_enabled;
	bool tracing;
	bool running; /* the CPU's task */
	uint64_t ran;
	uint64_t room; /* fixed when the tracer starts */
};

static struct machine machine;
static struct outcome *outcome;
static struct capture_order order;
static struct capture_control *control;
static struct perf_evsel events[4 * CPUS_MAX];
static struct cpu cores[CPUS_MAX];
static struct sink sinks[CPUS_MAX];
static struct cpuset held;
static unsigned n_events, n_mapped, n_commands;
static uint64_t now = NSEC_PER_SEC, began;
static int broker_fd, log_fd;

/* --- The kernel */

static bool has_trbes(void)
{
	return machine.cpus_per_sink == 1;
}

static void emit(unsigned cpu, uint32_t type, uint16_t misc, const void *body, size_t size)
{
	struct sinkd_wire_sample_id id = {(uint32_t)order.spec.pid, 1000 + cpu, now++, cpu, 0, cores[cpu].id};
	struct perf_event_header header = {type, misc, (uint16_t)(sizeof(header) + size + sizeof(id))};

	buffer_append(&cores[cpu].ring.records, &header, sizeof(header));
	buffer_append(&cores[cpu].ring.records, body, size);
	buffer_append(&cores[cpu].ring.records, &id, sizeof(id));
}

static uint8_t byte_at(unsigned cpu, uint64_t offset)
{
	return (uint8_t)(offset % 251 + cpu);
}

static void emit_chunk(unsigned n, uint64_t size, uint64_t flags)
{
	struct cpu *cpu = &cores[n];
	uint64_t head = cpu->ring.page.aux_head;

	for (uint64_t at = head; at < head + size; at++)
		cpu->aux[at & (machine.aux_size - 1)] = byte_at(n, at);
	if (size > 0 || flags != 0)
		emit(n, PERF_RECORD_AUX, 0, &(struct record_aux){head, size, flags},
		     sizeof(struct record_aux));
	cpu->ring.page.aux_head += size;
	cpu->enabled &= !(flags & PERF_AUX_FLAG_TRUNCATED);
}

/* A TRBE runs to the ring's end, the last page before the tail or the watermark, as in trbe_normal_offset. */
static void start_tracer(unsigned n)
{
	struct cpu *cpu = &cores[n];
	uint64_t head = cpu->ring.page.aux_head, end = cpu->ring.page.aux_tail + machine.aux_size - 1;
	uint64_t limit = MIN(align_up(head + 1, machine.aux_size), align_up(head + 1, cpu->watermark));

	limit = has_trbes() ? MIN(limit, end / TRBE_PAGE * TRBE_PAGE) : end;
	cpu->room = limit - MIN(limit, head);
	cpu->tracing = cpu->room > 0;
	sinks[n / machine.cpus_per_sink].n_users += cpu->tracing;
	if (!cpu->tracing && head < end) {
		cpu->ring.page.aux_head = end;
		emit_chunk(n, 0, PERF_AUX_FLAG_TRUNCATED);
	}
	cpu->enabled &= cpu->tracing;
}

/* Only the last user of a shared sink copies it. */
static void stop_tracer(unsigned n, uint64_t flags)
{
	struct cpu *cpu = &cores[n];
	struct sink *sink = &sinks[n / machine.cpus_per_sink];

	if (!cpu->tracing)
		return;
	cpu->tracing = false;
	if (--sink->n_users > 0)
		return;
	uint64_t size = MIN(sink->fill, MIN(cpu->room, machine.sink_size));
	now += machine.stop_nsec;
	emit_chunk(n, size, flags | (size < sink->fill ? PERF_AUX_FLAG_TRUNCATED : 0));
	sink->fill = 0;
}

static void schedule_event(unsigned n)
{
	struct cpu *cpu = &cores[n];

	if (!cpu->enabled || !(cpu->running || machine.scope == SCOPE_CPUS)) {
		stop_tracer(n, 0);
	} else if (!cpu->tracing) {
		emit(n, PERF_RECORD_ITRACE_START, 0, &(uint64_t){0}, sizeof(uint64_t));
		start_tracer(n);
	}
}

static bool has_work(unsigned n)
{
	return n < machine.n_tasks && cores[n].ran < machine.run_nsec;
}

static void schedule_task(unsigned n)
{
	struct cpu *cpu = &cores[n];
	bool running = began > 0 && now >= began + machine.sleep_nsec && has_work(n) && !cpuset_has(&held, n);
	bool recorded = cpu->switches_enabled && machine.scope != SCOPE_CPUS && running != cpu->running;

	cpu->running = running;
	if (recorded && !running)
		emit(n, PERF_RECORD_SWITCH,
		     PERF_RECORD_MISC_SWITCH_OUT | (has_work(n) ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0),
		     "", 0);
	schedule_event(n);
	if (recorded && running)
		emit(n, PERF_RECORD_SWITCH, 0, "", 0);
}

static void make_trace(unsigned n, uint64_t size)
{
	struct cpu *cpu = &cores[n];
	struct sink *sink = &sinks[n / machine.cpus_per_sink];

	outcome->made += size;
	while (has_trbes() && cpu->tracing && sink->fill + size >= cpu->room) {
		size -= cpu->room - sink->fill;
		sink->fill = cpu->room;
		outcome->n_pauses++;
		stop_tracer(n, PERF_AUX_FLAG_COLLISION);
		start_tracer(n);
	}
	sink->fill += cpu->tracing ? size : 0;
}

static void exec(void)
{
	emit(0, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, (char[16]){0}, 16);
	emit(0, PERF_RECORD_MMAP2, 0, (char[72]){0}, 72);
	for (unsigned n = 0; n < machine.n_cpus; n++)
		cores[n].enabled = cores[n].switches_enabled = true;
	schedule_event(0);
}

static void read_log(void)
{
	struct stat st;

	assert_ok(fstat(log_fd, &st));
	outcome->outran_the_reader |= (uint64_t)st.st_size > control->room_until;
	control->taken = MIN(control->taken + machine.reader_per_usec * STEP_NSEC / NSEC_PER_USEC,
			     (uint64_t)st.st_size);
	control->room_until = control->taken + LOG_SIZE;
}

static void step(void)
{
	now += STEP_NSEC;
	for (unsigned n = 0; n < machine.n_tasks; n++) {
		schedule_task(n);
		if (!cores[n].running)
			continue;
		make_trace(n, machine.bytes_per_usec * STEP_NSEC / NSEC_PER_USEC);
		cores[n].ran += STEP_NSEC;
		if (n == 0 && machine.on_exec && cores[0].ran == machine.run_nsec / 2)
			exec();
		if (n == 0 && cores[0].ran == machine.garbage_at)
			buffer_append(&cores[0].ring.records,
				      &(struct perf_event_header){PERF_RECORD_AUX, 0, 8}, 8);
	}
	if (machine.reader_per_usec > 0)
		read_log();
}

/* --- libperf, and the system calls on its fds */

int libperf_open(const struct perf_event_attr *attr, _unused_ pid_t tid, unsigned cpu,
		 struct perf_evsel **ret)
{
	*ret = &events[n_events];
	**ret = (struct perf_evsel){*attr, cpu, FIRST_FD + (int)n_events};
	outcome->n_events = ++n_events;
	outcome->eager |= attr->wakeup_watermark == 1;
	if (attr->type == PMU_TYPE) {
		cores[cpu].watermark = attr->aux_watermark;
		cores[cpu].id = cores[cpu].id ?: (uint64_t)(*ret)->fd;
	}
	return 0;
}

int libperf_fd(const struct perf_evsel *event)
{
	return event->fd;
}

int libperf_map(struct perf_evsel *event, size_t size, struct perf_mmap **ret)
{
	*ret = &cores[event->cpu].ring;
	(*ret)->page.data_size = size;
	(*ret)->watermark = event->attr.wakeup_watermark;
	return 0;
}

struct perf_event_mmap_page *libperf_control_page(const struct perf_mmap *map)
{
	return (struct perf_event_mmap_page *)&map->page;
}

const struct perf_event_header *libperf_read(struct perf_mmap *map)
{
	if (map->n_read == map->records.size)
		return NULL;

	const struct perf_event_header *header = (const void *)(map->records.data + map->n_read);
	map->n_read += header->size;
	return header;
}

void libperf_close(_unused_ struct perf_evsel *event)
{
}
void libperf_unmap(_unused_ struct perf_mmap *map)
{
}
void libperf_read_begin(_unused_ struct perf_mmap *map)
{
}
void libperf_read_end(_unused_ struct perf_mmap *map)
{
}

int __wrap_ioctl(int fd, unsigned long request, void *argument)
{
	if (fd < FIRST_FD)
		return errno = ENOTTY, -1;

	const struct perf_evsel *event = &events[fd - FIRST_FD];
	struct cpu *cpu = &cores[event->cpu];
	bool switching = request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE;

	if (request == PERF_EVENT_IOC_ID) {
		*(uint64_t *)argument = (uint64_t)fd;
	} else if (request == PERF_EVENT_IOC_SET_FILTER && cpu->tracing) {
		stop_tracer(event->cpu, 0);
		start_tracer(event->cpu);
	} else if (switching && event->attr.context_switch) {
		cpu->switches_enabled = request == PERF_EVENT_IOC_ENABLE;
	} else if (switching && event->attr.type == PMU_TYPE) {
		cpu->enabled = request == PERF_EVENT_IOC_ENABLE;
		schedule_event(event->cpu);
	}
	return 0;
}

void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (fd < FIRST_FD)
		return __real_mmap(address, size, protection, flags, fd, offset);
	if (machine.sink_taken || n_mapped == machine.trace_ids || size > machine.largest_ring)
		return errno = ENOMEM, MAP_FAILED;
	n_mapped++;
	return cores[events[fd - FIRST_FD].cpu].aux =
		       __real_mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* An event's clock always runs. */
ssize_t __real_read(int fd, void *bytes, size_t size);
ssize_t __wrap_read(int fd, void *bytes, size_t size)
{
	if (fd < FIRST_FD)
		return __real_read(fd, bytes, size);
	memcpy(bytes, (uint64_t[]){0, now++, 0}, 3 * sizeof(uint64_t));
	return 3 * sizeof(uint64_t);
}

int __wrap_clock_gettime(_unused_ clockid_t clock, struct timespec *ret)
{
	*ret = timespec_from_nsec(now++);
	return 0;
}

int __wrap_usleep(useconds_t usec)
{
	now += usec * NSEC_PER_USEC;
	return 0;
}

int __wrap_sched_getcpu(void)
{
	return (int)machine.n_cpus - 1;
}

int __real_read_text_at(int dir_fd, const char *path, char *buffer, size_t size);
int __wrap_read_text_at(int dir_fd, const char *path, char *buffer, size_t size)
{
	if (strstr(path, "/cpu/present"))
		return snprintf(buffer, size, "0-%u", machine.n_cpus - 1);
	if (strstr(path, "/mgmt/rsz"))
		return snprintf(buffer, size, "%#x", (unsigned)machine.sink_size / 4);
	return __real_read_text_at(dir_fd, path, buffer, size);
}

int __wrap_tracer_read(_unused_ const char *sysfs_root, unsigned cpu, struct sinkd_wire_tracer *ret)
{
	*ret = (struct sinkd_wire_tracer){.size = sizeof(*ret), .cpu = cpu};
	return 0;
}

/* --- The blockers */

struct blockers *blockers_new(void)
{
	return (struct blockers *)&held;
}

bool blockers_seize(_unused_ struct blockers *blockers, struct cpuset cpus, _unused_ struct cpuset in_turn,
		    _unused_ uint64_t timeout_nsec)
{
	CPUSET_FOREACH(cpu, &held)
		outcome->traced_holds += cores[cpu].tracing;
	held = cpus_or(held, cpus);
	outcome->most_held = MAX(outcome->most_held, cpuset_count(&held));
	CPUSET_FOREACH(cpu, &cpus)
		schedule_task(cpu);
	return true;
}

void blockers_let_go(_unused_ struct blockers *blockers, struct cpuset cpus)
{
	held = cpus_minus(held, cpus);
	CPUSET_FOREACH(cpu, &cpus)
		schedule_task(cpu);
}

struct cpuset blockers_sweep(struct blockers *blockers, struct cpuset cpus, uint64_t timeout_nsec)
{
	(void)blockers_seize(blockers, cpus, cpus, timeout_nsec);
	blockers_let_go(blockers, cpus);
	return cpus;
}

struct cpuset blockers_held(_unused_ const struct blockers *blockers)
{
	return held;
}

void blockers_pause(void)
{
	step();
}

bool blockers_go_realtime(_unused_ struct blockers *blockers)
{
	return true;
}
bool blockers_in_time(_unused_ const struct blockers *blockers)
{
	return true;
}
void blockers_free(_unused_ struct blockers *blockers)
{
}
void blockers_move_in(_unused_ struct blockers *blockers, _unused_ struct cpuset cpus)
{
}
void blockers_move_out(_unused_ struct blockers *blockers)
{
}
void blockers_guard(_unused_ struct blockers *blockers, _unused_ const struct ring *rings,
		    _unused_ struct cpuset cpus, _unused_ uint64_t interval_nsec)
{
}

/* --- The broker, which starts the session and finishes it when the tasks have run */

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
	fd->revents = machine.leaves_a_child ? 0 : POLLHUP;
	return !machine.leaves_a_child;
}

static void fill_in_order(void)
{
	_cleanup_(task_done) struct task self = TASK_NONE;
	struct spec *spec = &order.spec;

	assert_ok(task_from_tid(getpid(), &self));
	order = (struct capture_order){.size = sizeof(order), .log_offset = CAPTURE_LOG_START};
	*spec = (struct spec){.scope = machine.scope,
			      .pid = self.pid,
			      .target = self.id,
			      .inherit = !machine.idle_threads,
			      .on_exec = machine.on_exec,
			      .user = true,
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
		outcome->kept += chunk->aux_size;
		for (uint64_t i = 0; i < chunk->aux_size; i++)
			outcome->damaged += bytes[i] != byte_at(chunk->sample.cpu, chunk->aux_offset + i);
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
