/* SPDX-License-Identifier: MIT */
#include "segment.h"

#include <sys/utsname.h>

#include "frame.h"
#include "synthesize.h"

#define PERF_RECORD_TIME_CONV 79

struct time_conv_record {
	struct perf_event_header header;
	uint64_t shift;
	uint64_t mult;
	uint64_t zero;
	uint64_t cycles;
	uint64_t mask;
	uint8_t cap_user_time_zero;
	uint8_t cap_user_time_short;
	uint8_t reserved[6];
};

static uint32_t segment_flags(const struct threads *threads)
{
	const struct spec *spec = &threads->order->spec;
	struct task_status status = {0};

	if (spec_has_one_target(spec))
		(void)task_read_status(&threads->target, &status);
	return (spec->scope == SCOPE_CPUS ? SINKD_SEGMENT_CPU_WIDE : 0) |
	       (spec->inherit ? SINKD_SEGMENT_INHERIT : 0) | (spec->kernel ? SINKD_SEGMENT_KERNEL : 0) |
	       (status.in_pid_namespace || threads->in_pid_namespace ? SINKD_SEGMENT_PID_NAMESPACE : 0) |
	       (spec->flight_size > 0 ? SINKD_SEGMENT_FLIGHT : 0);
}

static void put_head(struct buffer *frames, const struct threads *threads)
{
	const struct spec *spec = &threads->order->spec;
	struct utsname system;
	struct sinkd_wire_segment segment = {
		.size = sizeof(segment),
		.flags = segment_flags(threads),
		.monotonic_nsec = now_nsec(CLOCK_MONOTONIC),
		.realtime_nsec = now_nsec(CLOCK_REALTIME),
		.generation = threads->order->generation,
		.pmu_type = spec->pmu_type,
		.cpus_possible = (uint32_t)sysconf(_SC_NPROCESSORS_CONF),
		.cpus_online = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
		.pid = (uint32_t)spec->pid,
		.tid = (uint32_t)spec->target.tid,
	};

	if (uname(&system) == 0)
		memcpy(segment.release, system.release, strnlen(system.release, sizeof(segment.release) - 1));
	buffer_append(frames, &segment, sizeof(segment));
}

/* To a reader, the tracking and switch events are one, as they are in perf. */
static uint32_t put_ids(struct buffer *ids, const struct events *events, enum role role)
{
	CPUSET_FOREACH(cpu, &events->cpus)
		for (size_t i = 0; i < ring_count(&events->rings[cpu]); i++) {
			const struct event *event = &ring_events(&events->rings[cpu])[i];

			if ((event->role == ROLE_SWITCHES ? ROLE_TRACKING : event->role) == role)
				buffer_append(ids, &event->id, sizeof(event->id));
		}
	return (uint32_t)(ids->size / sizeof(uint64_t));
}

static void put_event(struct buffer *frames, const struct events *events, enum role role, const char *name,
		      const char *levels)
{
	_cleanup_buffer_ struct buffer ids = {0};
	union attr attr = attr_build(events->spec, role, NULL);
	struct sinkd_wire_event event = {
		.size = sizeof(event),
		.attr_size = attr.perf.size,
		.n_ids = put_ids(&ids, events, role),
	};

	attr.perf.context_switch = role == ROLE_TRACKING;
	(void)snprintf(event.name, sizeof(event.name), "%s%s", name, levels);

	size_t start = frame_begin(frames, SINKD_SECTION_EVENT);
	buffer_append(frames, &event, sizeof(event));
	buffer_append(frames, &attr, event.attr_size);
	buffer_append(frames, ids.data, ids.size);
	frame_end(frames, start);
	frames->error = MIN(frames->error, ids.error);
}

static void put_events(struct buffer *frames, const struct events *events)
{
	const struct spec *spec = events->spec;

	put_event(frames, events, ROLE_TRACE, "cs_etm//", !spec->kernel ? "u" : spec->user ? "" : "k");
	put_event(frames, events, ROLE_TRACKING, "dummy", ":u");
	for (unsigned i = 0; i < spec->n_samples; i++) {
		const struct spec_sample *sample = &spec->samples[i];

		put_event(frames, events, ROLE_SAMPLE + i, sample->name,
			  !sample->kernel ? ":u"
			  : sample->user  ? ""
					  : ":k");
	}
}

static void put_tracer(struct buffer *frames, const struct spec *spec, const struct ring *ring)
{
	const struct spec_route *route = &spec->routes[ring->cpu];
	struct sinkd_wire_tracer tracer = ring->tracer;

	tracer.sink_id = route->sink_id;
	tracer.trcconfigr = spec->trcconfigr;
	memset(tracer.sink, 0, sizeof(tracer.sink));
	memcpy(tracer.sink, route->sink, strnlen(route->sink, sizeof(tracer.sink) - 1));
	frame_put(frames, SINKD_SECTION_TRACER, &tracer, sizeof(tracer), NULL);
}

static void put_time_conv(struct buffer *frames, const struct ring *ring)
{
	const struct perf_event_mmap_page *page = libperf_control_page(ring->records);
	struct time_conv_record record = {.header = {.type = PERF_RECORD_TIME_CONV, .size = sizeof(record)}};
	uint32_t sequence;

	do {
		sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		record.shift = page->time_shift;
		record.mult = page->time_mult;
		record.zero = page->time_zero;
		record.cycles = page->time_cycles;
		record.mask = page->time_mask;
		record.cap_user_time_zero = page->cap_user_time_zero;
		record.cap_user_time_short = page->cap_user_time_short;
		atomic_thread_fence(memory_order_acquire);
	} while (sequence % 2 != 0 || sequence != __atomic_load_n(&page->lock, __ATOMIC_RELAXED));

	if (record.cap_user_time_zero)
		frame_put(frames, SINKD_SECTION_TIME_CONV, &record, sizeof(record), NULL);
}

static int put_adopted(struct buffer *frames, const struct threads *threads, uint64_t id)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < threads_count(threads); i++) {
		const struct thread *thread = threads_at(threads, i);
		_cleanup_close_ int proc_fd = thread_open_adopted_process(thread, threads->order);

		if (proc_fd < 0)
			continue;
		synthesize_names(frames, proc_fd, thread->pid, id);
		r = synthesize_mappings(frames, proc_fd, thread->pid, id);
	}
	return r;
}

static int put_tasks(struct buffer *frames, const struct threads *threads, uint64_t id)
{
	if (threads->order->spec.scope == SCOPE_CPUS)
		return synthesize_machine(frames, id);
	if (spec_is_group(&threads->order->spec))
		return put_adopted(frames, threads, id);

	synthesize_names(frames, threads->target.proc_fd, threads->target.pid, id);
	if (threads->order->spec.on_exec) /* the exec will replace every mapping */
		return 0;
	return synthesize_mappings(frames, threads->target.proc_fd, threads->target.pid, id)
		       ?: put_adopted(frames, threads, id);
}

int segment_put_newcomers(struct buffer *frames, const struct events *events, const struct threads *threads)
{
	size_t start = frame_begin(frames, SINKD_FRAME_RECORDS);

	int r = put_adopted(frames, threads,
			    events->rings[cpuset_next(&events->covered, 0)].first_ids[ROLE_TRACKING]);
	frame_end(frames, start);
	return r;
}

int segment_put(struct buffer *frames, const struct events *events, const struct threads *threads,
		struct failure *failure)
{
	const struct ring *first = &events->rings[cpuset_next(&events->covered, 0)];
	size_t segment = frame_begin(frames, SINKD_FRAME_SEGMENT);

	put_head(frames, threads);
	put_events(frames, events);
	CPUSET_FOREACH(cpu, &events->covered)
		put_tracer(frames, events->spec, &events->rings[cpu]);
	put_time_conv(frames, first);

	size_t tasks = frame_begin(frames, SINKD_SECTION_TASKS);
	int r = put_tasks(frames, threads, first->first_ids[ROLE_TRACKING]);
	if (r < 0) {
		frames->size = segment;
		return fail(
			failure, -EIO,
			"cannot read the target's mappings (%s); sinkd.service must give it CAP_SYS_PTRACE",
			strerror(-r));
	}
	frame_end(frames, tasks);
	frame_end(frames, segment);
	return 0;
}
