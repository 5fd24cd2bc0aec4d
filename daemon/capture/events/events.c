/* SPDX-License-Identifier: MIT */
#include "events.h"

#include <poll.h>
#include <sys/resource.h>

#include "fileio.h"
#include "privilege.h"
#include "procdir.h"
#include "progress.h"
#include "tracer.h"

/* Each pass opens the threads that the previous one missed, so few are ever needed. */
#define PASSES_MAX 32
/* The kernel has this many trace IDs for each sink, or in older versions for the whole machine. */
#define TRACE_IDS 111
/* A target with more threads than this gets the cheaper struct event_style. */
#define FEW_THREADS 8
/* For the worker's files other than those of threads and events. */
#define SPARE_FDS 64

static int read_present_cpus(const char *sysfs_root, struct cpuset *ret)
{
	char path[PATH_MAX], text[CPUSET_TEXT_MAX];

	(void)snprintf(path, sizeof(path), "%s/devices/system/cpu/present", sysfs_root);
	int r = read_text_at(AT_FDCWD, path, text, sizeof(text));
	return r < 0 ? r : cpuset_parse(text, ret);
}

int events_init(struct events *events, const struct spec *spec, const char *sysfs_root,
		struct failure *failure)
{
	events->spec = spec;
	events->sysfs_root = sysfs_root;

	/* A CPU that has gone offline since the request counts as one that the lease does not cover. */
	CPUSET_FOREACH(cpu, &spec->cpus)
		if (tracer_read(sysfs_root, cpu, &events->rings[cpu].tracer) >= 0)
			cpuset_add(&events->covered, cpu);
	if (cpuset_count(&events->covered) == 0)
		return fail(failure, -ENODEV, "no tracer answers on CPUs %s; bring them online",
			    CPUSET_TEXT(&spec->cpus));

	int r = events_are_cpu_wide(events) ? 0 : read_present_cpus(sysfs_root, &events->cpus);
	if (r < 0)
		return fail(failure, r, "cannot list the CPUs: %m");
	cpuset_unite(&events->cpus, &events->covered);
	CPUSET_FOREACH(cpu, &events->cpus)
		events->rings[cpu].cpu = cpu;
	return role_is_used(spec, ROLE_CRASH) ? signal_tracepoint_read(&events->style.crash, failure) : 0;
}

static void batch_done(struct buffer *batch)
{
	for (size_t i = 0; i < batch->size / sizeof(struct event); i++)
		event_close((struct event *)batch->data + i);
	buffer_done(batch);
}

/* The trace event comes last, so a task that has inherited it has inherited the others too. */
static int batch_open(struct buffer *batch, const struct events *events, pid_t tid, unsigned cpu,
		      struct failure *failure)
{
	const struct spec *spec = events->spec;
	enum role end = cpuset_has(&events->covered, cpu) ? ROLES : ROLE_SAMPLE;

	for (enum role role = 0; role < end; role++) {
		struct event event;

		if (!role_is_used(spec, role) || (role == ROLE_SWITCHES && events->style.merged))
			continue;
		int r = event_open(spec, role, tid, cpu, events->style, &event, failure);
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

/* Running out of trace IDs looks as if someone else had them, but waiting would not help. */
static int explain_refusal(const struct events *events, struct failure *failure)
{
	struct cpuset fitting = {0};
	unsigned n_mapped = 0;

	CPUSET_FOREACH(cpu, &events->covered) {
		n_mapped += events->rings[cpu].aux != NULL;
		if (cpuset_count(&fitting) < TRACE_IDS)
			cpuset_add(&fitting, cpu);
	}
	if (n_mapped < TRACE_IDS)
		return -EBUSY;
	return fail(
		failure, -EDQUOT,
		"the kernel has trace IDs for only %d of these %u CPUs; choose at most that many, as in -C %s",
		TRACE_IDS, cpuset_count(&events->covered), CPUSET_TEXT(&fitting));
}

/* Goes backwards, since the trace event must be the one that maps its CPU's rings. */
static int batch_attach(struct buffer *batch, struct events *events, struct failure *failure)
{
	while (batch->size > 0) {
		batch->size -= sizeof(struct event);
		struct event event = *(struct event *)(batch->data + batch->size);

		int r = ring_attach(&events->rings[event.cpu], events->spec, event, failure);
		if (r < 0)
			return r == -EBUSY ? explain_refusal(events, failure) : r;
	}
	return 0;
}

/*
 * A thread can have only one trace event for each CPU, so opening another is -EBUSY if it has inherited
 * ours.
 */
static int probe(const struct events *events, pid_t tid, unsigned cpu)
{
	struct failure ignored;
	struct event event;

	int r = event_open(events->spec, ROLE_TRACE, tid, cpu, events->style, &event, &ignored);
	if (r >= 0)
		event_close(&event);
	return r;
}

/* A thread that was born while its parent's events were being opened has inherited only the first CPUs'. */
static struct cpuset cpus_lacking(const struct events *events, pid_t tid)
{
	struct cpuset lacking = events->covered;

	CPUSET_FOREACH(cpu, &events->covered) {
		if (probe(events, tid, cpu) != -EBUSY)
			break;
		cpuset_remove(&lacking, cpu);
	}
	return cpuset_equal(&lacking, &events->covered) ? events->cpus : lacking;
}

/* Returns 0 if the thread had all its events. Otherwise 1, since it may have made a thread without them. */
static int open_thread(struct events *events, const struct threads *threads, const struct thread *thread,
		       bool may_have_inherited, struct failure *failure)
{
	_cleanup_(batch_done) struct buffer batch = {0};
	struct cpuset lacking = may_have_inherited ? cpus_lacking(events, thread->tid) : events->cpus;
	struct cpuset traced = cpus_and(lacking, events->covered), untraced = cpus_minus(lacking, traced);
	int r = 0;

	CPUSET_FOREACH(cpu, &untraced)
		r = r < 0 ? r : batch_open(&batch, events, thread->tid, cpu, failure);
	CPUSET_FOREACH(cpu, &traced)
		r = r < 0 ? r : batch_open(&batch, events, thread->tid, cpu, failure);
	if (r == 0 && batch.size == 0)
		return 0;

	/* perf_event_open takes a thread by number. Had this one exited, that could have meant another. */
	if (r == -ESRCH || !thread_is_there(thread, threads->order))
		return 1;
	if (r == 0)
		r = batch_attach(&batch, events, failure);
	return r < 0 ? r : 1;
}

/* An exec ends every other thread, and without inheritance new threads are not wanted. */
static bool needs_passes(const struct spec *spec)
{
	return spec->inherit && !spec->on_exec;
}

/* Every event is an open file. Opening them up to the limit would take long, only to fail. */
static int check_file_limit(const struct events *events, size_t n_threads, struct failure *failure)
{
	size_t per_thread = 1 + (events->style.merged ? 1 : 2) * cpuset_count(&events->cpus) +
			    (1 + events->spec->n_samples) * cpuset_count(&events->covered);
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || n_threads * per_thread + SPARE_FDS <= limit.rlim_cur)
		return 0;
	return fail(failure, -EDQUOT,
		    "the target has %zu threads, and on %u CPUs sinkd can attach to %zu; start it under "
		    "'sinkctl record', trace fewer threads (-t), or raise LimitNOFILE in sinkd.service",
		    n_threads, cpuset_count(&events->cpus),
		    (size_t)(limit.rlim_cur - MIN(limit.rlim_cur, SPARE_FDS)) / per_thread);
}

/* Returns 1 if some thread may still lack events. */
static int open_new_threads(struct events *events, struct threads *threads, struct gaps *gaps,
			    struct failure *failure)
{
	size_t known = threads_count(threads);
	bool lacked = false;

	int r = threads_scan(threads, gaps);
	if (r == -E2BIG)
		return fail(failure, -EDQUOT, "the target has too many processes; trace a part of it");
	if (r < 0)
		return fail(failure, r == -EMFILE ? -EDQUOT : r, "cannot list the target's threads: %s",
			    strerror(-r));
	if (known == 0 && !threads->late) {
		bool few = threads_count(threads) <= FEW_THREADS;

		events->style.eager = few && events->spec->drain != DRAIN_OFF;
		events->style.merged = !few && !events->spec->on_exec;
	}
	r = check_file_limit(events, threads_count(threads), failure);
	if (r < 0)
		return r;
	for (size_t i = known; i < threads_count(threads); i++) {
		r = open_thread(events, threads, threads_at(threads, i), known > 0 || threads->late, failure);
		if (r < 0)
			return r;
		lacked |= r > 0;
		report_progress(i);
	}
	if (lacked && needs_passes(events->spec))
		threads_await_clones(threads, known);
	return lacked || threads->incomplete;
}

static int open_tasks(struct events *events, struct threads *threads, struct gaps *gaps,
		      struct failure *failure)
{
	int passes = needs_passes(events->spec) ? PASSES_MAX : 1, r = 1;

	for (int pass = 0; r > 0 && pass < passes; pass++)
		r = open_new_threads(events, threads, gaps, failure);
	if (r < 0)
		return r;
	if (r > 0 && passes > 1)
		gaps_add(gaps, loss_now(SINKD_GAP_CAPTURE_FAILED, true, SINKD_CPU_ANY),
			 "the target's threads came and went too fast to be sure of them all");
	if (!events->rings[cpuset_next(&events->covered, 0)].records)
		return fail(failure, -ESRCH, "the target has exited");
	return 0;
}

static int open_cpus(struct events *events, struct cpuset cpus, struct failure *failure)
{
	_cleanup_(batch_done) struct buffer batch = {0};
	int r = 0;

	CPUSET_FOREACH(cpu, &cpus)
		r = r < 0 ? r : batch_open(&batch, events, -1, cpu, failure);
	return r < 0 ? r : batch_attach(&batch, events, failure);
}

int events_open(struct events *events, struct threads *threads, struct gaps *gaps, struct failure *failure)
{
	int r = events_are_cpu_wide(events) ? open_cpus(events, events->cpus, failure)
					    : open_tasks(events, threads, gaps, failure);
	if (r < 0)
		return r;
	r = events_switch_role(events, events->cpus, ROLE_TRACKING, true);
	return r < 0 ? fail(failure, r, "cannot enable the tracking events: %m") : 0;
}

int events_adopt(struct events *events, struct threads *threads, struct gaps *gaps, struct failure *failure)
{
	CPUSET_FOREACH(cpu, &events->cpus)
		ring_close_announcement(&events->rings[cpu]);

	int r = open_tasks(events, threads, gaps, failure);
	return r < 0 || threads_count(threads) == 0
		       ? r
		       : events_switch_role(events, events->cpus, ROLE_TRACKING, true);
}

bool events_may_cover(const struct events *events, pid_t tid)
{
	return probe(events, tid, cpuset_next(&events->covered, 0)) < 0;
}

bool events_are_taken(const struct events *events, const struct task *process)
{
	_cleanup_closedir_ DIR *threads = open_directory_at(process->proc_fd, "task");
	size_t step = 0;

	for (pid_t tid; threads && (tid = next_numbered_entry(threads));)
		CPUSET_FOREACH(cpu, &events->covered) {
			if (probe(events, tid, cpu) == -EBUSY)
				return true;
			report_progress(step++);
		}
	return false;
}

int events_reopen_cpu(struct events *events, unsigned cpu)
{
	struct sinkd_wire_tracer tracer;
	struct failure ignored;

	ring_close(&events->rings[cpu]);
	if (tracer_read(events->sysfs_root, cpu, &tracer) < 0 || privilege_use(true) < 0)
		return 0;
	bool opened = open_cpus(events, cpus_only(cpu), &ignored) >= 0 &&
		      ring_switch(&events->rings[cpu], ROLE_TRACKING, true) >= 0;
	int r = privilege_use(false);

	if (!opened)
		ring_close(&events->rings[cpu]);
	return r < 0 ? r : opened;
}

void events_done(struct events *events)
{
	CPUSET_FOREACH(cpu, &events->cpus)
		ring_close(&events->rings[cpu]);
}

int events_switch_role(const struct events *events, struct cpuset cpus, enum role role, bool on)
{
	int r = 0;

	CPUSET_FOREACH(cpu, &cpus)
		r = r < 0 ? r : ring_switch(&events->rings[cpu], role, on);
	return r;
}

/* Trace goes on last and off first, so that the switch records cover all of it. */
int events_switch(const struct events *events, struct cpuset cpus, bool on)
{
	int r = 0;

	for (enum role role = ROLE_SWITCHES; r >= 0 && role < ROLES; role++)
		r = events_switch_role(events, cpus, on ? role : ROLE_TRACE + ROLE_SWITCHES - role, on);
	return r;
}

/* Every task has a tracking event for the first traced CPU, and its fd hangs up when the last heir exits. */
bool events_have_tasks(struct events *events)
{
	struct ring *ring = &events->rings[cpuset_next(&events->covered, 0)];

	for (int fd; !events_are_cpu_wide(events) && (fd = ring_watched_fd(ring)) >= 0;
	     ring_watch_next(ring)) {
		struct pollfd hangup = {.fd = fd};

		if (poll(&hangup, 1, 0) <= 0)
			return true;
	}
	return false;
}

struct intake events_intake(const struct events *events, struct cpuset cpus)
{
	struct intake intake = {0};

	CPUSET_FOREACH(cpu, &cpus) {
		const struct ring *ring = &events->rings[cpu];

		intake.trace_bytes = MAX(intake.trace_bytes, ring->trace_bytes);
		intake.record_bytes = MAX(intake.record_bytes, ring->record_bytes);
		if (ring->trace_bytes > 0)
			cpuset_add(&intake.copied, cpu);
	}
	return intake;
}

void events_clear_intake(struct events *events, struct cpuset cpus)
{
	CPUSET_FOREACH(cpu, &cpus)
		events->rings[cpu].trace_bytes = events->rings[cpu].record_bytes = 0;
}
