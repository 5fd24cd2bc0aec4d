/* SPDX-License-Identifier: MIT */
#include "events.h"

#include "fileio.h"
#include "tracer.h"

/* Each pass opens the threads that the previous one missed, so few are ever needed. */
#define PASSES_MAX 32

static int read_present_cpus(struct cpuset *ret)
{
	char text[CPUSET_TEXT_MAX];
	int r = read_text_at(AT_FDCWD, SYSFS_ROOT "/devices/system/cpu/present", text, sizeof(text));

	return r < 0 ? r : cpuset_parse(text, ret);
}

int events_prepare(struct worker *worker, struct failure *failure)
{
	const struct spec *spec = &worker->order.spec;

	worker->rings = calloc(CPUS_MAX, sizeof(*worker->rings));
	if (!worker->rings)
		return fail_oom(failure);

	/* A CPU that has gone offline since the request counts as one that the lease does not cover. */
	CPUSET_FOREACH(cpu, &spec->cpus)
		if (tracer_read(SYSFS_ROOT, cpu, &worker->rings[cpu].tracer) >= 0)
			cpuset_add(&worker->covered, cpu);
	if (cpuset_count(&worker->covered) == 0)
		return fail(failure, -ENODEV, "no tracer answers on CPUs %s; bring them online",
			    CPUSET_TEXT(&spec->cpus));

	int r = worker_is_cpu_wide(worker) ? 0 : read_present_cpus(&worker->cpus);
	if (r < 0)
		return fail(failure, r, "cannot list the CPUs: %m");
	cpuset_unite(&worker->cpus, &worker->covered);
	CPUSET_FOREACH(cpu, &worker->cpus)
		worker->rings[cpu].cpu = cpu;
	return 0;
}

static void batch_done(struct buffer *batch)
{
	for (size_t i = 0; i < batch->size / sizeof(struct event); i++)
		event_close((struct event *)batch->data + i);
	buffer_done(batch);
}

/* The trace event comes last, so a task that has inherited it has inherited the others too. */
static int batch_open(struct buffer *batch, const struct worker *worker, pid_t tid, unsigned cpu,
		      struct failure *failure)
{
	const struct spec *spec = &worker->order.spec;
	enum role end = cpuset_has(&worker->covered, cpu) ? ROLES : ROLE_SAMPLE;

	for (enum role role = 0; role < end; role++) {
		struct event event;

		if (!role_is_used(spec, role))
			continue;
		int r = event_open(spec, role, tid, cpu, &event, failure);
		if (r < 0)
			return r;
		buffer_append(batch, &event, sizeof(event));
		if (batch->error < 0) {
			event_close(&event);
			return fail_oom(failure);
		}
	}
	return 0;
}

/* Backwards, since a trace event must be the one that maps its ring. */
static int batch_attach(struct buffer *batch, struct worker *worker, struct failure *failure)
{
	while (batch->size > 0) {
		batch->size -= sizeof(struct event);
		struct event event = *(struct event *)(batch->data + batch->size);

		int r = ring_attach(&worker->rings[event.cpu], &worker->order.spec, event, failure);
		if (r < 0)
			return r;
	}
	return 0;
}

/* The kernel allows a thread one trace event a CPU, which shows whether it has inherited ours. */
static bool has_inherited(const struct worker *worker, pid_t tid, unsigned cpu)
{
	struct failure ignored;
	struct event probe;

	int r = event_open(&worker->order.spec, ROLE_TRACE, tid, cpu, &probe, &ignored);
	if (r >= 0)
		event_close(&probe);
	return r == -EBUSY;
}

/* A thread that was born while its parent's events were being opened has those of the first CPUs. */
static struct cpuset cpus_lacking(const struct worker *worker, pid_t tid)
{
	struct cpuset lacking = worker->covered;

	CPUSET_FOREACH(cpu, &worker->covered) {
		if (!has_inherited(worker, tid, cpu))
			break;
		cpuset_remove(&lacking, cpu);
	}
	return cpuset_equal(&lacking, &worker->covered) ? worker->cpus : lacking;
}

/* 0 if the thread had all its events, and so passes them on. Otherwise 1: it may have made one without. */
static int open_thread(struct worker *worker, const struct thread *thread, bool may_have_inherited,
		       struct failure *failure)
{
	_cleanup_(batch_done) struct buffer batch = {0};
	struct cpuset traced = may_have_inherited ? cpus_lacking(worker, thread->tid) : worker->cpus;
	struct cpuset untraced = traced;
	int r = 0;

	cpuset_intersect(&traced, &worker->covered);
	cpuset_subtract(&untraced, &worker->covered);
	CPUSET_FOREACH(cpu, &untraced)
		r = r < 0 ? r : batch_open(&batch, worker, thread->tid, cpu, failure);
	CPUSET_FOREACH(cpu, &traced)
		r = r < 0 ? r : batch_open(&batch, worker, thread->tid, cpu, failure);

	/* perf_event_open took a number, which was this thread's only if the thread is still there. */
	if (r == 0 && batch.size == 0)
		return 0;
	if (r == -ESRCH || !thread_is_there(thread, &worker->order))
		return 1;
	if (r == 0)
		r = batch_attach(&batch, worker, failure);
	return r < 0 ? r : 1;
}

static int open_new_threads(struct worker *worker, bool first, struct failure *failure)
{
	struct threads *threads = &worker->threads;
	size_t known = threads_count(threads);
	int unsettled = 0;

	int r = threads_scan(threads, &worker->order, &worker->target, &worker->gaps);
	if (r < 0)
		return fail(failure, r == -EMFILE ? -EDQUOT : r, "cannot list the target's threads: %s",
			    strerror(-r));
	for (size_t i = known; i < threads_count(threads); i++) {
		r = open_thread(worker, threads_at(threads, i), !first, failure);
		if (r < 0)
			return r;
		unsettled += r;
	}
	return unsettled;
}

static void report_churn(struct worker *worker)
{
	struct loss loss = {
		.cause = SINKD_GAP_CAPTURE_FAILED,
		.possible = true,
		.cpu = SINKD_CPU_ANY,
		.from = now_nsec(CLOCK_MONOTONIC),
	};

	gaps_add(&worker->gaps, loss, "the target's threads came and went too fast to be sure of them all");
}

static int open_tasks(struct worker *worker, struct failure *failure)
{
	int r = open_new_threads(worker, true, failure);
	for (int pass = 1; r >= 0 && worker->order.spec.inherit && !worker->order.spec.on_exec; pass++) {
		if (pass == PASSES_MAX) {
			report_churn(worker);
			break;
		}
		r = open_new_threads(worker, false, failure);
		if (r == 0)
			break;
	}
	if (r < 0)
		return r;
	if (!worker->rings[cpuset_next(&worker->covered, 0)].records)
		return fail(failure, -ESRCH, "the target has exited");

	r = events_enable_role(worker, &worker->cpus, ROLE_TRACKING);
	return r < 0 ? fail(failure, r, "cannot enable the tracking events: %m") : 0;
}

int events_open_cpu(struct worker *worker, unsigned cpu, struct failure *failure)
{
	_cleanup_(batch_done) struct buffer batch = {0};

	int r = batch_open(&batch, worker, -1, cpu, failure);
	if (r >= 0)
		r = batch_attach(&batch, worker, failure);
	if (r < 0)
		return r;
	r = ring_enable(&worker->rings[cpu], ROLE_TRACKING);
	return r < 0 ? fail(failure, r, "cannot enable the tracking event of CPU %u: %m", cpu) : 0;
}

int events_open(struct worker *worker, struct failure *failure)
{
	if (!worker_is_cpu_wide(worker))
		return open_tasks(worker, failure);

	CPUSET_FOREACH(cpu, &worker->cpus) {
		int r = events_open_cpu(worker, cpu, failure);
		if (r < 0)
			return r;
	}
	return 0;
}

void events_close(struct worker *worker)
{
	if (!worker->rings)
		return;
	CPUSET_FOREACH(cpu, &worker->cpus)
		ring_close(&worker->rings[cpu]);
	free(TAKE_PTR(worker->rings));
}

int events_enable_role(const struct worker *worker, const struct cpuset *cpus, enum role role)
{
	int r = 0;

	CPUSET_FOREACH(cpu, cpus)
		r = r < 0 ? r : ring_enable(&worker->rings[cpu], role);
	return r;
}

int events_disable_role(const struct worker *worker, const struct cpuset *cpus, enum role role)
{
	int r = 0;

	CPUSET_FOREACH(cpu, cpus)
		r = r < 0 ? r : ring_disable(&worker->rings[cpu], role);
	return r;
}

/* Trace goes on last and off first, so that the switch records cover all of it. */
int events_enable(const struct worker *worker, const struct cpuset *cpus)
{
	int r = 0;

	for (enum role role = ROLE_SWITCHES; r >= 0 && role < ROLES; role++)
		r = events_enable_role(worker, cpus, role);
	return r;
}

int events_disable(const struct worker *worker, const struct cpuset *cpus)
{
	int r = 0;

	for (enum role role = ROLE_TRACE; r >= 0 && role >= ROLE_SWITCHES; role--)
		r = events_disable_role(worker, cpus, role);
	return r;
}
