/* SPDX-License-Identifier: MIT */
#include "tracker.h"

#include <inttypes.h>

#define SWAP_MAX_NSEC (1000 * NSEC_PER_USEC)

static bool has_own_sink(const struct tracker *tracker, unsigned cpu)
{
	return tracker->spec->routes[cpu].kind == DEVICE_TRBE;
}

static struct race *find_race(struct tracker *tracker, unsigned cpu)
{
	const struct spec_route *routes = tracker->spec->routes;

	for (unsigned other = 0; other < cpu; other++)
		if (tracker->cpus[other].race && routes[other].device == routes[cpu].device)
			return tracker->cpus[other].race;
	tracker->races[tracker->n_races].sink = routes[cpu].sink;
	return &tracker->races[tracker->n_races++];
}

int tracker_init(struct tracker *tracker, const struct spec *spec, const struct cpuset *covered,
		 struct gaps *gaps)
{
	*tracker = (struct tracker){
		.spec = spec,
		.gaps = gaps,
		.covered = *covered,
		.clock_offset = INT64_MAX,
		.awaits_exec = spec->on_exec,
		.own_pid = (uint32_t)getpid(),
	};

	/* CPU-wide events start and stop only when the worker says so, one at a time. */
	if (spec->scope == SCOPE_CPUS)
		return 0;
	tracker->races = calloc(cpuset_count(covered), sizeof(*tracker->races));
	if (!tracker->races)
		return -ENOMEM;
	CPUSET_FOREACH(cpu, covered)
		if (!has_own_sink(tracker, cpu))
			tracker->cpus[cpu].race = find_race(tracker, cpu);
	return 0;
}

void tracker_done(struct tracker *tracker)
{
	free(TAKE_PTR(tracker->races));
}

void tracker_align_clocks(struct tracker *tracker, uint64_t perf_time, uint64_t now)
{
	tracker->clock_offset = MIN(tracker->clock_offset, (int64_t)(now - perf_time));
}

static uint64_t monotonic(const struct tracker *tracker, uint64_t perf_time)
{
	return perf_time + (uint64_t)tracker->clock_offset;
}

static struct moment moment_of(const struct record *record)
{
	return (struct moment){record->sample.time, record->sample.cpu, record->sample.tid,
			       record->from_anchor};
}

static struct loss loss_at(const struct tracker *tracker, const struct record *record,
			   enum sinkd_gap_cause cause)
{
	uint64_t time = monotonic(tracker, record->sample.time);

	return (struct loss){.cause = cause, .cpu = record->sample.cpu, .from = time, .until = time};
}

static void report_race(struct tracker *tracker, const struct race *race, uint64_t until, bool possible)
{
	struct loss loss = {
		.cause = SINKD_GAP_SINK_RACE,
		.possible = possible,
		.cpu = SINKD_CPU_ANY,
		.from = MIN(monotonic(tracker, race->judged_since), until),
		.until = until,
	};

	gaps_add(tracker->gaps, loss, "tasks on several CPUs started or stopped together on %s, %s",
		 race->sink,
		 possible ? "where the kernel can drop their trace"
			  : "and the kernel repeated a chunk in place of their trace");
}

static void suspect_race(struct tracker *tracker, const struct record *record)
{
	report_race(tracker, tracker->cpus[record->sample.cpu].race, monotonic(tracker, record->sample.time),
		    true);
}

static void note_arrival(struct tracker *tracker, const struct record *record)
{
	CPUSET_FOREACH(cpu, &tracker->target.waiting)
		if (tracker->cpus[cpu].tid == record->sample.tid || cpu == record->sample.cpu)
			cpuset_remove(&tracker->target.waiting, cpu);
	if (!cpuset_has(&tracker->target.running, record->sample.cpu))
		tracker->cpus[record->sample.cpu].came_at = record->sample.time;
	cpuset_add(&tracker->target.running, record->sample.cpu);
	tracker->cpus[record->sample.cpu].tid = record->sample.tid;
	if (tracker->last_tid != 0 && tracker->last_tid != record->sample.tid)
		tracker->last_company = monotonic(tracker, record->sample.time);
	tracker->last_pid = record->sample.pid;
	tracker->last_tid = record->sample.tid;
}

static void note_departure(struct tracker *tracker, const struct record *record)
{
	struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];

	if (cpu->came_at > 0)
		cpu->ran_nsec += record->sample.time - cpu->came_at;
	cpu->came_at = 0;
	cpuset_remove(&tracker->target.running, record->sample.cpu);
}

/* Whether a start filter has fired is kept in each CPU's event, so a task that moves leaves it behind. */
static void check_start_filter(struct tracker *tracker, const struct record *record)
{
	struct loss loss = loss_at(tracker, record, SINKD_GAP_UNTRACED_CPU);
	bool filtered = false;

	for (size_t i = 0; i < tracker->spec->n_filters; i++)
		filtered |= tracker->spec->filters[i].kind == FILTER_START;
	cpuset_add(&tracker->used, record->sample.cpu);
	loss.possible = true;
	if (filtered && cpuset_count(&tracker->used) > 1)
		gaps_add(
			tracker->gaps, loss,
			"the target ran on several CPUs, and a start filter holds only for the one that met it");
}

static void note_start(struct tracker *tracker, const struct record *record)
{
	struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];

	cpu->started = record->sample.time;
	cpu->paused_at = 0;
	if (tracker->spec->scope == SCOPE_CPUS)
		return;
	note_arrival(tracker, record);
	check_start_filter(tracker, record);
	cpu->tracing = true;
	cpu->just_left = false;
	if (cpu->race && race_start(cpu->race, moment_of(record)))
		suspect_race(tracker, record);
}

/*
 * When one traced task follows another, the kernel leaves the tracer on, and so sends no ITRACE_START. It
 * sends none for a disabled event either. Once a truncation may have disabled one, only a quick switch
 * counts.
 */
static bool is_swap(const struct tracker *tracker, const struct record *record)
{
	const struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];

	return cpu->just_left && cpu->tid != record->sample.tid &&
	       (tracker->last_truncation == SINKD_GAP_UNKNOWN ||
		record->sample.time < cpu->left_at + SWAP_MAX_NSEC);
}

static void note_switch_in(struct tracker *tracker, const struct record *record)
{
	struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];
	bool swapped = is_swap(tracker, record);

	note_arrival(tracker, record);
	if (cpu->tracing) {
		if (cpu->race)
			race_sighting(cpu->race, moment_of(record));
	} else if (swapped) {
		cpu->tracing = true;
		if (cpu->race)
			race_resume(cpu->race, moment_of(record));
	} else if (tracker->live) {
		/* A truncation can turn an event off much later, and children inherit that. */
		cpuset_add(&tracker->disabled, record->sample.cpu);
		gaps_add(tracker->gaps,
			 loss_at(tracker, record, tracker->last_truncation ?: SINKD_GAP_CAPTURE_FAILED),
			 "thread %" PRIu32 " ran while the kernel had its tracing off", record->sample.tid);
	}
	cpu->just_left = false;
}

static void note_switch_out(struct tracker *tracker, const struct record *record)
{
	struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];

	note_departure(tracker, record);
	if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		cpuset_add(&tracker->target.waiting, record->sample.cpu);
	cpu->tid = record->sample.tid;
	cpu->left_at = record->sample.time;
	cpu->just_left |= cpu->tracing;
	cpu->tracing = false;
	if (cpu->race && race_switch_out(cpu->race, moment_of(record)))
		suspect_race(tracker, record);
}

/* A task has written a record on a CPU where neither it nor the tracer was seen to start. */
static void suspect_unseen_run(struct tracker *tracker, const struct record *record)
{
	struct loss loss = loss_at(tracker, record, tracker->last_truncation ?: SINKD_GAP_CAPTURE_FAILED);

	loss.possible = true;
	if (tracker->live && !tracker->awaits_exec && !tracker->forked_before_exec)
		gaps_add(tracker->gaps, loss,
			 "thread %" PRIu32 " ran on CPU %" PRIu32
			 ", where the kernel did not start its tracer",
			 record->sample.tid, record->sample.cpu);
}

/*
 * An exiting task that is preempted leaves no switch records any more, so its EXIT may come from any CPU.
 * That is wrong only if the task was last seen to switch out.
 */
static void note_exit(struct tracker *tracker, const struct record *record)
{
	struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];

	if (!cpu->tracing && record->sample.tid == tracker->absent_tid)
		suspect_unseen_run(tracker, record);
	note_departure(tracker, record);
	cpu->tracing = cpu->just_left = false;
	if (cpu->race && race_exit(cpu->race, moment_of(record)))
		suspect_race(tracker, record);
}

/* The task has mapped a file, made another task or taken a new name. */
static void note_activity(struct tracker *tracker, const struct record *record)
{
	struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];

	if (!cpu->tracing)
		suspect_unseen_run(tracker, record);
	else if (cpu->race)
		race_sighting(cpu->race, moment_of(record));
}

static void end_held_stops(struct tracker *tracker, uint64_t time)
{
	for (struct race *race = tracker->races; race < tracker->races + tracker->n_races; race++)
		if (race_stops_are_over(race, tracker->held))
			report_race(tracker, race, monotonic(tracker, time), true);
	tracker->held = CPUS_NONE;
}

/* An anchor is one more user of the sink, so the races that open up when it is preempted are judged too. */
static void note_anchor(struct tracker *tracker, const struct record *record)
{
	struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];
	bool lost = false;

	if (record->sample.time > tracker->held_at)
		end_held_stops(tracker, record->sample.time);
	cpu->just_left = false;
	if (record->header.type == PERF_RECORD_ITRACE_START) {
		cpu->started = record->sample.time;
		lost = race_start(cpu->race, moment_of(record));
	} else if (record->header.type == PERF_RECORD_SWITCH) {
		if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT)
			lost = race_switch_out(cpu->race, moment_of(record));
		else
			race_sighting(cpu->race, moment_of(record));
	}
	if (lost)
		suspect_race(tracker, record);
}

static bool take_exec(struct tracker *tracker, uint32_t tid)
{
	for (size_t i = 0; i < tracker->n_execs; i++)
		if (tracker->execs[i] == tid) {
			tracker->execs[i] = tracker->execs[--tracker->n_execs];
			return true;
		}
	return false;
}

void tracker_note_exec(struct tracker *tracker, const struct record *record)
{
	const struct perf_event_header *header = &record->header;
	uint32_t tid = record->sample.tid;

	if (tracker->spec->scope == SCOPE_CPUS)
		return;

	if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		tracker->awaits_exec &= record->sample.pid != (uint32_t)tracker->spec->pid;
		(void)take_exec(tracker, tid);
		if (tracker->n_execs < EXECS_MAX)
			tracker->execs[tracker->n_execs++] = tid;
	} else if (header->type == PERF_RECORD_FORK) {
		tracker->forked_before_exec |= tracker->awaits_exec;
	} else if (header->type == PERF_RECORD_MMAP2) {
		(void)take_exec(tracker, tid);
	} else if (header->type == PERF_RECORD_EXIT && take_exec(tracker, tid)) {
		/*
		 * An EXIT before the new program's first mapping means that the kernel detached the
		 * events.
		 */
		tracker->n_detachments++;
		gaps_add(tracker->gaps, loss_at(tracker, record, SINKD_GAP_PRIVILEGED_EXEC),
			 "process %" PRIu32
			 " ran a setuid, privileged or unreadable program, which is not traced",
			 record->sample.pid);
	}
}

void tracker_lose_track(struct tracker *tracker)
{
	cpuset_unite(&tracker->target.running, &tracker->covered);
	cpuset_unite(&tracker->disabled, &tracker->covered);
	tracker->last_truncation = SINKD_GAP_RECORDS_LOST;
	tracker->n_execs = 0;
	for (size_t i = 0; i < tracker->n_races; i++)
		race_lose_track(&tracker->races[i]);
}

static void note_intrusion(struct tracker *tracker, const struct record *record)
{
	uint64_t paused_at = tracker->cpus[record->sample.cpu].paused_at;

	tracker->n_intrusions += paused_at > 0 && record->sample.time >= paused_at;
}

void tracker_note(struct tracker *tracker, const struct record *record)
{
	bool out = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT;
	uint32_t type = record->header.type;

	if (record->from_anchor) {
		note_anchor(tracker, record);
		return;
	}
	tracker_note_exec(tracker, record);
	cpuset_add(&tracker->heard, record->sample.cpu);
	if (type == PERF_RECORD_LOST) {
		gaps_add(tracker->gaps, loss_at(tracker, record, SINKD_GAP_RECORDS_LOST),
			 "the kernel dropped %" PRIu64 " records for lack of room", record->n_lost);
		tracker_lose_track(tracker);
	}
	if (type == PERF_RECORD_SWITCH && out)
		tracker->absent_tid = record->sample.tid;
	else if ((type == PERF_RECORD_SWITCH || type == PERF_RECORD_ITRACE_START) &&
		 record->sample.tid == tracker->absent_tid)
		tracker->absent_tid = 0;
	if (!cpuset_has(&tracker->covered, record->sample.cpu))
		return;

	if (type == PERF_RECORD_ITRACE_START)
		note_start(tracker, record);
	else if (type == PERF_RECORD_SWITCH && out)
		note_switch_out(tracker, record);
	else if (type == PERF_RECORD_SWITCH)
		note_switch_in(tracker, record);
	else if (type == PERF_RECORD_SWITCH_CPU_WIDE && !out && record->sample.pid != 0 &&
		 record->sample.pid != tracker->own_pid)
		note_intrusion(tracker, record);
	else if (type == PERF_RECORD_EXIT && tracker->spec->scope != SCOPE_CPUS)
		note_exit(tracker, record);
	else if (record_describes_tasks(record) && tracker->spec->scope != SCOPE_CPUS)
		note_activity(tracker, record);
}

struct whereabouts tracker_foresee(const struct tracker *tracker, const struct backlog *backlog)
{
	struct whereabouts target = tracker->target;

	/* Each CPU's records are in order already, and only its last one counts. */
	for (size_t i = 0; i < backlog_count(backlog); i++) {
		const struct record *record = backlog_at(backlog, i);
		uint32_t type = record->header.type, cpu = record->sample.cpu;
		uint16_t misc = type == PERF_RECORD_SWITCH ? record->header.misc : 0;

		if (type != PERF_RECORD_SWITCH && type != PERF_RECORD_ITRACE_START &&
		    type != PERF_RECORD_EXIT)
			continue;
		if (record->from_anchor || !cpuset_has(&tracker->covered, cpu))
			continue;
		cpuset_remove(&target.running, cpu);
		cpuset_remove(&target.waiting, cpu);
		if (misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
			cpuset_add(&target.waiting, cpu);
		else if (type != PERF_RECORD_EXIT && !(misc & PERF_RECORD_MISC_SWITCH_OUT))
			cpuset_add(&target.running, cpu);
	}
	return target;
}

static void note_truncation(struct tracker *tracker, const struct record *record, bool ring_was_full)
{
	unsigned cpu = record->sample.cpu;
	const char *sink = tracker->spec->routes[cpu].sink;
	struct loss loss = loss_at(tracker, record, SINKD_GAP_SINK_WRAP);

	if (tracker->cpus[cpu].started > 0)
		loss.from = monotonic(tracker, tracker->cpus[cpu].started);
	cpuset_add(&tracker->disabled, cpu);

	if (record->aux.size == 0 && !ring_was_full) {
		loss.cause = SINKD_GAP_CONTENTION;
		gaps_add(
			tracker->gaps, loss,
			"someone outside sinkd, a root perf or a sysfs user, took %s or the tracer of CPU %u",
			sink, cpu);
	} else if (ring_was_full || has_own_sink(tracker, cpu)) {
		loss.cause = SINKD_GAP_RING_FULL;
		gaps_add(tracker->gaps, loss, "the AUX ring of CPU %u had no room for the trace", cpu);
	} else {
		gaps_add(tracker->gaps, loss, "%s filled up and overwrote its oldest trace", sink);
	}
	if (loss.cause != SINKD_GAP_CONTENTION)
		cpuset_add(&tracker->overrun, cpu);
	tracker->last_truncation = loss.cause;
}

/* The kernel stops and copies the sink between a task's switch-out record and the AUX record. */
static void note_stop(struct tracker *tracker, uint64_t nsec)
{
	tracker->quickest_stop = tracker->stopped_nsec > 0 ? MIN(tracker->quickest_stop, nsec) : nsec;
	tracker->stopped_nsec += nsec;
}

bool tracker_note_chunk(struct tracker *tracker, const struct record *record, const struct span *bytes,
			bool ring_was_full)
{
	struct tracker_cpu *cpu = &tracker->cpus[record->sample.cpu];
	bool truncated = record->aux.flags & PERF_AUX_FLAG_TRUNCATED;

	cpuset_add(&tracker->heard, record->sample.cpu);
	if (cpu->just_left && cpuset_has(&tracker->target.waiting, record->sample.cpu))
		note_stop(tracker, record->sample.time - cpu->left_at);
	cpu->just_left = false;
	if (truncated)
		note_truncation(tracker, record, ring_was_full);
	if (record->aux.flags & (PERF_AUX_FLAG_COLLISION | PERF_AUX_FLAG_PARTIAL)) {
		struct loss loss = loss_at(tracker, record, SINKD_GAP_SINK_PAUSE);

		loss.possible = true;
		gaps_add(tracker->gaps, loss,
			 "a TRBE paused for a few instructions, until its interrupt was served");
	}
	if (record->aux.size == 0)
		return false;
	enum freshness copy =
		cpu->race ? race_copy(cpu->race, moment_of(record), bytes, truncated) : COPY_FRESH;
	if (copy == COPY_DOUBTFUL || copy == COPY_REPEATED)
		report_race(tracker, cpu->race, monotonic(tracker, record->sample.time),
			    copy == COPY_DOUBTFUL);
	return copy == COPY_FRESH || copy == COPY_DOUBTFUL;
}

struct cpuset tracker_just_left(const struct tracker *tracker)
{
	struct cpuset cpus = {0};

	CPUSET_FOREACH(cpu, &tracker->covered)
		if (tracker->cpus[cpu].just_left)
			cpuset_add(&cpus, cpu);
	return cpus;
}

void tracker_listen(struct tracker *tracker, struct cpuset cpus)
{
	cpuset_subtract(&tracker->heard, &cpus);
}

void tracker_forget_silent(struct tracker *tracker, struct cpuset switched)
{
	tracker->target.running = cpus_minus(tracker->target.running, cpus_minus(switched, tracker->heard));
}

void tracker_discount_hold(struct tracker *tracker, uint64_t nsec)
{
	tracker->last_company += nsec;
}

void tracker_note_held(struct tracker *tracker, struct cpuset cpus, const struct backlog *backlog)
{
	tracker->held = cpus;
	tracker->held_at = backlog->newest;
}

void tracker_begin_pause(struct tracker *tracker, unsigned cpu, const struct backlog *backlog)
{
	tracker->cpus[cpu].paused_at = backlog->newest + 1;
}

void tracker_skip_exec(struct tracker *tracker)
{
	tracker->awaits_exec = false;
}

void tracker_set_live(struct tracker *tracker, bool live)
{
	tracker->live = live;
}

void tracker_note_enabled(struct tracker *tracker, struct cpuset cpus)
{
	cpuset_subtract(&tracker->overrun, &cpus);
	cpuset_subtract(&tracker->disabled, &cpus);
}

void tracker_settle(struct tracker *tracker, uint64_t now)
{
	for (struct race *race = tracker->races; race < tracker->races + tracker->n_races; race++)
		if (race_settle(race))
			report_race(tracker, race, now, true);
}

void tracker_begin_disable(struct tracker *tracker)
{
	tracker->live = false;
	for (size_t i = 0; i < tracker->n_races; i++)
		race_begin_disable(&tracker->races[i]);
}

void tracker_end_disable(struct tracker *tracker, uint64_t now)
{
	for (size_t i = 0; i < tracker->n_races; i++)
		if (race_end_disable(&tracker->races[i]))
			report_race(tracker, &tracker->races[i], now, true);
	CPUSET_FOREACH(cpu, &tracker->covered)
		tracker->cpus[cpu].tracing = tracker->cpus[cpu].just_left = false;
	tracker->target = (struct whereabouts){0};
	tracker->absent_tid = 0;
	tracker->disabled = tracker->overrun = CPUS_NONE;
}
