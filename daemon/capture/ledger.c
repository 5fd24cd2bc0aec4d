/* SPDX-License-Identifier: MIT */
#include "ledger.h"

#include <inttypes.h>

#define SWAP_MAX_NSEC (1000 * NSEC_PER_USEC)

static bool has_own_sink(const struct ledger *ledger, unsigned cpu)
{
	return ledger->spec->routes[cpu].kind == DEVICE_TRBE;
}

static struct race *find_race(struct ledger *ledger, unsigned cpu)
{
	const struct spec_route *routes = ledger->spec->routes;

	for (unsigned other = 0; other < cpu; other++)
		if (ledger->cpus[other].race && routes[other].device == routes[cpu].device)
			return ledger->cpus[other].race;
	return &ledger->races[ledger->n_races++];
}

int ledger_init(struct ledger *ledger, const struct spec *spec, const struct cpuset *covered,
		struct gaps *gaps)
{
	*ledger = (struct ledger){
		.spec = spec,
		.gaps = gaps,
		.covered = *covered,
		.clock_offset = INT64_MAX,

	};

	/* CPU-wide events start and stop only when the worker says so, one at a time. */
	if (spec->scope == SCOPE_CPUS)
		return 0;
	ledger->races = calloc(cpuset_count(covered), sizeof(*ledger->races));
	if (!ledger->races)
		return -ENOMEM;
	CPUSET_FOREACH(cpu, covered)
		if (!has_own_sink(ledger, cpu))
			ledger->cpus[cpu].race = find_race(ledger, cpu);
	return 0;
}

void ledger_done(struct ledger *ledger)
{
	free(TAKE_PTR(ledger->races));
}

void ledger_align_clocks(struct ledger *ledger, uint64_t perf_time, uint64_t now)
{
	ledger->clock_offset = MIN(ledger->clock_offset, (int64_t)(now - perf_time));
}

static uint64_t monotonic(const struct ledger *ledger, uint64_t perf_time)
{
	return perf_time + (uint64_t)ledger->clock_offset;
}

static struct moment moment_of(const struct record *record)
{
	return (struct moment){record->sample.time, record->sample.cpu, record->sample.tid};
}

static struct loss loss_at(const struct ledger *ledger, const struct record *record,
			   enum sinkd_gap_cause cause)
{
	uint64_t time = monotonic(ledger, record->sample.time);

	return (struct loss){.cause = cause, .cpu = record->sample.cpu, .from = time, .until = time};
}

static void report_race(struct ledger *ledger, const struct race *race, uint64_t until, bool possible)
{
	struct loss loss = {
		.cause = SINKD_GAP_SINK_RACE,
		.possible = possible,
		.cpu = SINKD_CPU_ANY,
		.from = MIN(monotonic(ledger, race->since), until),
		.until = until,
	};

	gaps_add(ledger->gaps, loss, "tasks on several CPUs started or stopped together on %s, %s",
		 ledger->spec->routes[race->last_stop.cpu].sink,
		 possible ? "where the kernel can drop their trace"
			  : "and the kernel repeated a chunk in place of their trace");
}

static void suspect_race(struct ledger *ledger, const struct record *record)
{
	report_race(ledger, ledger->cpus[record->sample.cpu].race, monotonic(ledger, record->sample.time),
		    true);
}

static void note_arrival(struct ledger *ledger, const struct record *record)
{
	CPUSET_FOREACH(cpu, &ledger->target.waiting)
		if (ledger->cpus[cpu].tid == record->sample.tid || cpu == record->sample.cpu)
			cpuset_remove(&ledger->target.waiting, cpu);
	cpuset_add(&ledger->target.running, record->sample.cpu);
	ledger->cpus[record->sample.cpu].tid = record->sample.tid;
	if (ledger->last_tid != 0 && ledger->last_tid != record->sample.tid)
		ledger->last_company = monotonic(ledger, record->sample.time);
	ledger->last_tid = record->sample.tid;
}

/* The kernel remembers a start filter's having fired in each CPU's event, not in the task. */
static void check_start_filter(struct ledger *ledger, const struct record *record)
{
	struct loss loss = loss_at(ledger, record, SINKD_GAP_UNTRACED_CPU);
	bool filtered = false;

	for (size_t i = 0; i < ledger->spec->n_filters; i++)
		filtered |= ledger->spec->filters[i].kind == FILTER_START;
	cpuset_add(&ledger->used, record->sample.cpu);
	loss.possible = true;
	if (filtered && cpuset_count(&ledger->used) > 1)
		gaps_add(
			ledger->gaps, loss,
			"the target ran on several CPUs, and a start filter holds only for the one that met it");
}

static void note_start(struct ledger *ledger, const struct record *record)
{
	struct ledger_cpu *cpu = &ledger->cpus[record->sample.cpu];

	cpu->started = record->sample.time;
	cpuset_remove(&ledger->paused, record->sample.cpu);
	if (ledger->spec->scope == SCOPE_CPUS)
		return;
	note_arrival(ledger, record);
	check_start_filter(ledger, record);
	cpu->tracing = true;
	cpu->just_left = false;
	if (cpu->race && race_start(cpu->race, moment_of(record)))
		suspect_race(ledger, record);
}

/*
 * Between two traced tasks the kernel swaps their events and leaves the tracer on. That looks like a run
 * with no trace followed by an event that is off, which after a truncation it may well be.
 */
static bool is_swap(const struct ledger *ledger, const struct record *record)
{
	const struct ledger_cpu *cpu = &ledger->cpus[record->sample.cpu];

	return cpu->just_left && cpu->tid != record->sample.tid &&
	       (ledger->last_truncation == SINKD_GAP_UNKNOWN ||
		record->sample.time < cpu->left_at + SWAP_MAX_NSEC);
}

static void note_switch_in(struct ledger *ledger, const struct record *record)
{
	struct ledger_cpu *cpu = &ledger->cpus[record->sample.cpu];
	bool swapped = is_swap(ledger, record);

	note_arrival(ledger, record);
	if (cpu->tracing) {
		if (cpu->race)
			race_hold(cpu->race, record->sample.cpu);
	} else if (swapped) {
		cpu->tracing = true;
		if (cpu->race)
			race_resume(cpu->race, record->sample.cpu);
	} else if (ledger->live) {
		/* A truncation can turn an event off much later, and children inherit that. */
		cpuset_add(&ledger->disabled, record->sample.cpu);
		gaps_add(ledger->gaps,
			 loss_at(ledger, record, ledger->last_truncation ?: SINKD_GAP_CAPTURE_FAILED),
			 "thread %" PRIu32 " ran while the kernel had its tracing off", record->sample.tid);
	}
	cpu->just_left = false;
}

static void note_switch_out(struct ledger *ledger, const struct record *record)
{
	struct ledger_cpu *cpu = &ledger->cpus[record->sample.cpu];

	cpuset_remove(&ledger->target.running, record->sample.cpu);
	if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		cpuset_add(&ledger->target.waiting, record->sample.cpu);
	cpu->tid = record->sample.tid;
	cpu->left_at = record->sample.time;
	cpu->just_left |= cpu->tracing;
	cpu->tracing = false;
	if (cpu->race && race_switch_out(cpu->race, moment_of(record)))
		suspect_race(ledger, record);
}

static void note_exit(struct ledger *ledger, const struct record *record)
{
	struct ledger_cpu *cpu = &ledger->cpus[record->sample.cpu];

	cpuset_remove(&ledger->target.running, record->sample.cpu);
	cpu->tracing = cpu->just_left = false;
	if (cpu->race && race_exit(cpu->race, moment_of(record)))
		suspect_race(ledger, record);
}

static bool take_exec(struct ledger *ledger, uint32_t tid)
{
	for (size_t i = 0; i < ledger->n_execs; i++)
		if (ledger->execs[i] == tid) {
			ledger->execs[i] = ledger->execs[--ledger->n_execs];
			return true;
		}
	return false;
}

void ledger_note_exec(struct ledger *ledger, const struct record *record)
{
	const struct perf_event_header *header = &record->header;
	uint32_t tid = record->sample.tid;

	if (ledger->spec->scope == SCOPE_CPUS)
		return;

	if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		ledger->exec_seen |= record->sample.pid == (uint32_t)ledger->spec->pid;
		(void)take_exec(ledger, tid);
		if (ledger->n_execs < EXECS_MAX)
			ledger->execs[ledger->n_execs++] = tid;
	} else if (header->type == PERF_RECORD_MMAP2) {
		(void)take_exec(ledger, tid);
	} else if (header->type == PERF_RECORD_EXIT && take_exec(ledger, tid)) {
		/* Every program maps itself. The kernel took the events away before this one could. */
		gaps_add(ledger->gaps, loss_at(ledger, record, SINKD_GAP_PRIVILEGED_EXEC),
			 "process %" PRIu32
			 " ran a setuid, privileged or unreadable program, which is not traced",
			 record->sample.pid);
	}
}

void ledger_lose_track(struct ledger *ledger)
{
	cpuset_unite(&ledger->target.running, &ledger->covered);
	cpuset_unite(&ledger->disabled, &ledger->covered);
	ledger->last_truncation = SINKD_GAP_RECORDS_LOST;
	ledger->n_execs = 0;
}

void ledger_note(struct ledger *ledger, const struct record *record)
{
	bool out = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT;
	uint32_t type = record->header.type;

	ledger_note_exec(ledger, record);
	cpuset_add(&ledger->heard, record->sample.cpu);
	if (type == PERF_RECORD_LOST) {
		gaps_add(ledger->gaps, loss_at(ledger, record, SINKD_GAP_RECORDS_LOST),
			 "the kernel dropped %" PRIu64 " records for lack of room", record->n_lost);
		ledger_lose_track(ledger);
	}
	if (!cpuset_has(&ledger->covered, record->sample.cpu))
		return;

	if (type == PERF_RECORD_ITRACE_START)
		note_start(ledger, record);
	else if (type == PERF_RECORD_SWITCH && out)
		note_switch_out(ledger, record);
	else if (type == PERF_RECORD_SWITCH)
		note_switch_in(ledger, record);
	else if (type == PERF_RECORD_SWITCH_CPU_WIDE && !out && record->sample.pid != 0 &&
		 record->sample.pid != ledger->own_pid)
		ledger->intruded |= cpuset_has(&ledger->paused, record->sample.cpu);
	else if (type == PERF_RECORD_EXIT && ledger->spec->scope != SCOPE_CPUS)
		note_exit(ledger, record);
}

struct whereabouts ledger_foresee(const struct ledger *ledger, const struct backlog *backlog)
{
	struct whereabouts target = ledger->target;

	/* Each CPU's records are in order already, and only its last one counts. */
	for (size_t i = 0; i < backlog_count(backlog); i++) {
		const struct record *record = backlog_at(backlog, i);
		uint32_t type = record->header.type, cpu = record->sample.cpu;
		uint16_t misc = type == PERF_RECORD_SWITCH ? record->header.misc : 0;

		if (type != PERF_RECORD_SWITCH && type != PERF_RECORD_ITRACE_START &&
		    type != PERF_RECORD_EXIT)
			continue;
		if (!cpuset_has(&ledger->covered, cpu))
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

static void note_truncation(struct ledger *ledger, const struct record *record, bool ring_was_full)
{
	unsigned cpu = record->sample.cpu;
	const char *sink = ledger->spec->routes[cpu].sink;
	struct loss loss = loss_at(ledger, record, SINKD_GAP_SINK_WRAP);

	if (ledger->cpus[cpu].started > 0)
		loss.from = monotonic(ledger, ledger->cpus[cpu].started);
	cpuset_add(&ledger->disabled, cpu);

	if (record->aux.size == 0 && !ring_was_full) {
		loss.cause = SINKD_GAP_CONTENTION;
		gaps_add(
			ledger->gaps, loss,
			"someone outside sinkd, a root perf or a sysfs user, took %s or the tracer of CPU %u",
			sink, cpu);
	} else if (ring_was_full || has_own_sink(ledger, cpu)) {
		loss.cause = SINKD_GAP_RING_FULL;
		gaps_add(ledger->gaps, loss, "the AUX ring of CPU %u had no room for the trace", cpu);
	} else {
		gaps_add(ledger->gaps, loss, "%s filled up and overwrote its oldest trace", sink);
	}
	if (loss.cause != SINKD_GAP_CONTENTION)
		cpuset_add(&ledger->overrun, cpu);
	ledger->last_truncation = loss.cause;
}

bool ledger_note_chunk(struct ledger *ledger, const struct record *record, const struct span *bytes,
		       bool ring_was_full)
{
	struct ledger_cpu *cpu = &ledger->cpus[record->sample.cpu];
	bool truncated = record->aux.flags & PERF_AUX_FLAG_TRUNCATED;

	cpuset_add(&ledger->heard, record->sample.cpu);
	cpu->just_left = false;
	if (truncated)
		note_truncation(ledger, record, ring_was_full);
	if (record->aux.flags & (PERF_AUX_FLAG_COLLISION | PERF_AUX_FLAG_PARTIAL)) {
		struct loss loss = loss_at(ledger, record, SINKD_GAP_DRAIN_WINDOW);

		loss.possible = true;
		gaps_add(ledger->gaps, loss, "%s paused until the kernel had given it a new buffer",
			 ledger->spec->routes[record->sample.cpu].sink);
	}
	if (record->aux.size == 0)
		return false;
	enum copy copy = cpu->race ? race_copy(cpu->race, moment_of(record), bytes, truncated) : COPY_FRESH;
	if (copy != COPY_FRESH)
		report_race(ledger, cpu->race, monotonic(ledger, record->sample.time), copy == COPY_DOUBTFUL);
	return copy != COPY_REPEATED;
}

void ledger_settle(struct ledger *ledger, uint64_t now)
{
	for (struct race *race = ledger->races; race < ledger->races + ledger->n_races; race++)
		if (race_settle(race))
			report_race(ledger, race, now, true);
}

void ledger_begin_disable(struct ledger *ledger)
{
	ledger->live = false;
	for (size_t i = 0; i < ledger->n_races; i++)
		race_begin_disable(&ledger->races[i]);
}

void ledger_end_disable(struct ledger *ledger, uint64_t now)
{
	for (size_t i = 0; i < ledger->n_races; i++)
		if (race_end_disable(&ledger->races[i]))
			report_race(ledger, &ledger->races[i], now, true);
	CPUSET_FOREACH(cpu, &ledger->covered)
		ledger->cpus[cpu].tracing = ledger->cpus[cpu].just_left = false;
	ledger->target = (struct whereabouts){0};
	ledger->disabled = ledger->overrun = (struct cpuset){0};
}
