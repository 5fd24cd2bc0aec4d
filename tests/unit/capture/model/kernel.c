/* SPDX-License-Identifier: MIT */
/* The scheduler, the tracers and the sinks. */
#include "kernel.h"

#include <sys/stat.h>

#include "frame.h"

#define STEP_NSEC (50 * NSEC_PER_USEC)
#define SLICE_NSEC (3 * MSEC)
#define TRBE_PAGE 4096
#define ANCHOR_SYNC_BYTES 16

struct machine machine;
struct outcome *outcome;
struct capture_order order;
struct capture_control *control;
struct cpu cores[CPUS_MAX];
struct sink sinks[CPUS_MAX];
struct cpuset held;
uint64_t now = NSEC_PER_SEC, began;
int log_fd;

static uint64_t this_step; /* when the current step began, or 0 between steps */

bool has_trbes(void)
{
	return machine.cpus_per_sink == 1;
}

static void emit(unsigned cpu, uint32_t type, uint16_t misc, const void *body, size_t size)
{
	struct sinkd_wire_sample_id id = {(uint32_t)order.spec.pid, 1000 + cpu, now++, cpu, 0, cores[cpu].id};
	struct perf_event_header header = {type, misc, (uint16_t)(sizeof(header) + size + sizeof(id))};

	if (cores[cpu].anchor_runs) {
		id.pid = id.tid = ANCHOR_TID;
		id.id = cores[cpu].anchor_id;
	}
	buffer_append(&cores[cpu].ring.records, &header, sizeof(header));
	buffer_append(&cores[cpu].ring.records, body, size);
	buffer_append(&cores[cpu].ring.records, &id, sizeof(id));
}

uint8_t byte_at(unsigned cpu, uint64_t offset)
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
void start_tracer(unsigned n)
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

/* Only the last user of a shared sink copies it, and not if another stops at the same moment. */
void stop_tracer(unsigned n, uint64_t flags)
{
	struct cpu *cpu = &cores[n];
	struct sink *sink = &sinks[n / machine.cpus_per_sink];

	if (!cpu->tracing)
		return;
	cpu->tracing = false;
	if (--sink->n_users > 0) {
		sink->stopped_at = this_step;
		return;
	}
	if (machine.burst_nsec > 0 && this_step > 0 && sink->stopped_at == this_step)
		sink->fill = sink->anchor_bytes = 0;
	if (sink->fill > sink->anchor_bytes)
		outcome->made += sink->anchor_bytes;
	sink->anchor_bytes = 0;
	uint64_t size = MIN(sink->fill, MIN(cpu->room, machine.sink_size));
	now += machine.stop_nsec;
	for (unsigned other = 0; other < machine.n_cpus; other++)
		if (other != n && !cpuset_has(&held, other) && !cores[other].anchored &&
		    !cores[other].running)
			cores[other].idle += machine.stop_nsec;
	emit_chunk(n, size, flags | (size < sink->fill ? PERF_AUX_FLAG_TRUNCATED : 0));
	sink->fill = 0;
}

void schedule_event(unsigned n)
{
	struct cpu *cpu = &cores[n];

	if (cpu->anchor_runs)
		return;
	if (!cpu->enabled || !(cpu->running || machine.scope == SCOPE_CPUS)) {
		stop_tracer(n, 0);
	} else if (!cpu->tracing) {
		emit(n, PERF_RECORD_ITRACE_START, 0, &(uint64_t){0}, sizeof(uint64_t));
		start_tracer(n);
	}
}

bool has_work(unsigned n)
{
	return n < machine.n_tasks && cores[n].ran < machine.run_nsec;
}

static bool tasks_sleep(void)
{
	return began == 0 || now < began + machine.sleep_nsec ||
	       (machine.burst_nsec > 0 && (this_step ?: now) / machine.burst_nsec % 2 == 1);
}

/* Its tracer emits a few bytes when it starts, as one on silicon does. */
void run_anchor(unsigned n, bool runs)
{
	struct sink *sink = &sinks[n / machine.cpus_per_sink];

	if (runs == cores[n].anchor_runs)
		return;
	if (runs) {
		cores[n].anchor_runs = true;
		emit(n, PERF_RECORD_ITRACE_START, 0, &(uint64_t){0}, sizeof(uint64_t));
		start_tracer(n);
		emit(n, PERF_RECORD_SWITCH, 0, "", 0);
		sink->fill += ANCHOR_SYNC_BYTES;
		sink->anchor_bytes += ANCHOR_SYNC_BYTES;
	} else {
		emit(n, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, "", 0);
		stop_tracer(n, 0);
		cores[n].anchor_runs = false;
	}
}

static bool is_free(unsigned n)
{
	return !cpuset_has(&held, n) && !cores[n].anchored;
}

static bool neighbour_runs(void)
{
	return machine.has_neighbour && is_free(0) &&
	       outcome->neighbour_ran / SLICE_NSEC <= cores[0].ran / SLICE_NSEC;
}

void schedule_task(unsigned n)
{
	struct cpu *cpu = &cores[n];
	bool running = !tasks_sleep() && has_work(n) && is_free(n) && !(n == 0 && neighbour_runs());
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
	for (unsigned n = 0; n < machine.n_cpus; n++)
		cores[n].enabled = cores[n].switches_enabled = true;
	schedule_event(0);
	emit(0, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, (char[16]){0}, 16);
	emit(0, PERF_RECORD_MMAP2, 0, (char[72]){0}, 72);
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

static void run_the_rest(void)
{
	static uint64_t last_ran;
	bool ran = neighbour_runs() && !cores[0].running;

	if (ran && cores[0].ran > machine.run_nsec / 2)
		outcome->neighbour_stall = MAX(outcome->neighbour_stall, now - last_ran);
	if (ran) {
		outcome->neighbour_ran += STEP_NSEC;
		last_ran = now;
	}
	for (unsigned n = 0; n < machine.n_cpus; n++)
		if (is_free(n) && !cores[n].running && !(n == 0 && ran))
			cores[n].idle += STEP_NSEC;
}

void step(void)
{
	this_step = now += STEP_NSEC;
	for (unsigned n = 0; machine.preempts_anchors && n < machine.n_cpus; n++)
		run_anchor(n, cores[n].anchored && !tasks_sleep());
	for (unsigned n = 0; n < machine.n_tasks; n++) {
		schedule_task(n);
		if (!cores[n].running)
			continue;
		uint64_t bytes_per_usec = cores[n].ran < machine.quiet_nsec ? 1 : machine.bytes_per_usec;

		make_trace(n, bytes_per_usec * STEP_NSEC / NSEC_PER_USEC);
		cores[n].ran += STEP_NSEC;
		if (n == 0 && machine.on_exec && cores[0].ran == machine.run_nsec / 2)
			exec();
		if (n == 0 && cores[0].ran == machine.garbage_at)
			buffer_append(&cores[0].ring.records,
				      &(struct perf_event_header){PERF_RECORD_AUX, 0, 8}, 8);
	}
	run_the_rest();
	this_step = 0;
	if (machine.reader_per_usec > 0)
		read_log();
}
