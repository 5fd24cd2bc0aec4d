/* SPDX-License-Identifier: MIT */
#include "drain.h"

#include <sched.h>

#include "collect.h"
#include "events.h"
#include "fileio.h"
#include "gapless.h"
#include "units.h"
#include "whereabouts.h"

/* How long a CPU may take to come free. Only a task of higher real-time priority makes it that long. */
#define ARRIVAL_NSEC (NSEC_PER_SEC / 4)
#define FLUSH_ARRIVAL_NSEC NSEC_PER_SEC
#define FLUSH_ATTEMPTS 4
#define BEHIND_NSEC NSEC_PER_SEC

static uint64_t sink_size(const struct spec *spec, const struct spec_route *route)
{
	char path[128], text[32];
	uint64_t words;

	if (route->kind != DEVICE_ETF && route->kind != DEVICE_ETB)
		return spec->aux_size;
	(void)snprintf(path, sizeof(path), SYSFS_ROOT "/bus/coresight/devices/%s/mgmt/rsz", route->sink);
	if (read_text_at(AT_FDCWD, path, text, sizeof(text)) < 0 || parse_u64(text, &words) < 0 || words == 0)
		return MIN(spec->aux_size, 8 * KIB); /* as small as they come */
	return MIN(spec->aux_size, words * sizeof(uint32_t));
}

int drain_prepare(struct worker *worker, struct failure *failure)
{
	const struct spec *spec = &worker->order.spec;
	struct pace_limits limits = {spec->aux_size, spec->data_size, spec->flight_size};

	CPUSET_FOREACH(cpu, &worker->covered) {
		uint64_t size = sink_size(spec, &spec->routes[cpu]);

		limits.sink_size = MIN(limits.sink_size, size);
		if (spec->routes[cpu].kind != DEVICE_TRBE)
			cpuset_add(&worker->timed, cpu);
	}
	worker->pace = pace_start(limits);

	/* Both need more authority than tracing one's own processes does. */
	worker->realtime = spec->drain == DRAIN_GAPLESS || worker_is_cpu_wide(worker);
	int r = holders_new(worker->realtime, &worker->holders);
	if (r == -EPERM && spec->drain != DRAIN_GAPLESS) {
		worker->realtime = false;
		r = holders_new(false, &worker->holders);
	}
	if (r == -EPERM)
		return fail(failure, -EOPNOTSUPP,
			    "gapless drains need real-time priority; set LimitRTPRIO=50 in sinkd.service");
	return r < 0 ? fail_oom(failure) : 0;
}

static bool is_armed(const struct worker *worker)
{
	return worker->order.spec.on_exec && !worker->ledger.exec_seen;
}

bool drain_is_pending(const struct worker *worker)
{
	return worker->started && worker->order.spec.drain != DRAIN_OFF && !is_armed(worker) &&
	       (worker_is_cpu_wide(worker) ||
		cpuset_overlaps(&worker->ledger.target.running, &worker->timed));
}

static void report_window(struct worker *worker, uint64_t from, bool possible, const char *text)
{
	struct loss loss = {
		.cause = SINKD_GAP_DRAIN_WINDOW,
		.possible = possible,
		.cpu = SINKD_CPU_ANY,
		.from = from,
		.until = now_nsec(CLOCK_MONOTONIC),
	};

	gaps_add(&worker->gaps, loss, "%s while tracing was off for a drain", text);
}

/* The kernel fixes a tracer's room when it starts, so the rings are emptied in between. */
static int restart(struct worker *worker, const struct cpuset *cpus)
{
	bool live = worker->ledger.live;

	worker->ledger.live = false;
	int r = events_disable_role(worker, cpus, ROLE_TRACE);
	if (r >= 0)
		r = collect(worker);
	cpuset_subtract(&worker->ledger.overrun, cpus);
	cpuset_subtract(&worker->ledger.disabled, cpus);
	if (r >= 0)
		r = events_enable_role(worker, cpus, ROLE_TRACE);
	if (r >= 0)
		r = collect(worker);
	worker->ledger.live = live;
	return r;
}

/* Writing to the log can sleep, and so give away a held CPU. That waits unless the room is needed. */
static int cycle(struct worker *worker, const struct cpuset *cpus)
{
	bool crowded = false;

	int r = events_disable_role(worker, cpus, ROLE_TRACE);
	CPUSET_FOREACH(cpu, cpus)
		crowded |= ring_is_crowded(&worker->rings[cpu]);
	if (r >= 0 && crowded)
		r = collect(worker);
	return r < 0 ? r : events_enable_role(worker, cpus, ROLE_TRACE);
}

/* The worker holds its own CPU: a holder there would fill the trace with their switches. */
static bool seize_cpus(struct worker *worker, const struct cpuset *cpus)
{
	struct cpuset others = *cpus;

	cpuset_remove(&others, (unsigned)sched_getcpu());
	(void)holders_seize(worker->holders, &others, &others, ARRIVAL_NSEC);
	if (!cpuset_equal(holders_held(worker->holders), &others))
		return false;
	holders_move_in(worker->holders, cpus);
	return true;
}

/* CPU-wide events never stop by themselves. With every CPU held, only the worker runs untraced. */
static int drain_cpus(struct worker *worker, const struct cpuset *cpus)
{
	bool held = worker->realtime && seize_cpus(worker, cpus);
	int r = collect(worker);
	uint64_t from = now_nsec(CLOCK_MONOTONIC);

	worker->ledger.paused = *cpus;
	worker->ledger.intruded = false;
	if (r >= 0)
		r = cycle(worker, cpus);
	held &= holders_release(worker->holders);
	if (r >= 0)
		r = collect(worker);

	if (!held || worker->ledger.intruded)
		report_window(worker, from, !held, held ? "tasks ran" : "tasks may have run");
	else if (worker->order.spec.kernel)
		report_window(worker, from, true, "interrupts may have been handled");
	return r;
}

/* Returns as collect does, or -ETIMEDOUT. */
static int drain_tasks(struct worker *worker, const struct cpuset *cpus, uint64_t timeout_nsec,
		       struct cpuset *ret_visited)
{
	if (worker->realtime)
		return gapless_drain(worker, cpus, timeout_nsec, ret_visited);

	cpuset_subtract(&worker->ledger.heard, cpus);
	int arrived = holders_sweep(worker->holders, cpus, timeout_nsec, ret_visited);
	int r = collect(worker);
	forget_silent(worker, ret_visited);
	return r < 0 || arrived >= 0 ? r : arrived;
}

/* A truncation turns the event off, and one that it spared goes on with a ring that looks full. */
static int recover(struct worker *worker)
{
	struct cpuset overrun = worker->ledger.overrun;
	int r = cpuset_count(&overrun) > 0 ? restart(worker, &overrun) : 0;

	if (r >= 0)
		r = events_enable_role(worker, &worker->ledger.disabled, ROLE_TRACE);
	worker->ledger.disabled = (struct cpuset){0};
	return r;
}

/* A target that switches often enough drains its sink by itself. */
static struct cpuset overdue_cpus(struct worker *worker)
{
	struct cpuset overdue = worker->timed, drained = with_neighbours(worker, &worker->copied);

	if (worker->realtime)
		return gapless_reader_lags(worker) ? worker->covered : overdue;
	cpuset_subtract(&overdue, &drained);
	return overdue;
}

/* Returns as collect does. */
static int drain_overdue(struct worker *worker)
{
	struct cpuset visited;

	if (worker->realtime && !worker_is_cpu_wide(worker)) {
		struct cpuset overdue = overdue_cpus(worker);

		return gapless_drain(worker, &overdue, ARRIVAL_NSEC, &visited);
	}

	int came = collect(worker), r = came;
	struct cpuset overdue = overdue_cpus(worker);
	struct cpuset busy = busy_cpus(worker, &overdue);

	if (r >= 0 && worker_is_cpu_wide(worker) && cpuset_count(&busy) > 0)
		r = drain_cpus(worker, &busy);
	else if (r >= 0 && cpuset_overlaps(&busy, &worker->ledger.target.running))
		r = drain_tasks(worker, &busy, ARRIVAL_NSEC, &visited);
	return r < 0 ? r : came;
}

/* A worker that falls behind shares the target's CPU, so that its copying slows the target down. */
static void keep_up(struct worker *worker, uint64_t trace_bytes, uint64_t now)
{
	struct cpuset busy = busy_cpus(worker, &worker->timed);

	if (trace_bytes > worker->pace.trace_aim * 3 / 2)
		worker->behind_until = now + BEHIND_NSEC;
	if (now < worker->behind_until && cpuset_count(&busy) == 1)
		holders_move_in(worker->holders, &busy);
	else
		holders_move_out(worker->holders);
}

/* The target had its CPUs for `elapsed`, and then the drain took until now. */
static void adapt(struct worker *worker, uint64_t elapsed)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC), cost = now - worker->last_drain - elapsed;
	uint64_t trace_bytes = 0, record_bytes = 0;

	CPUSET_FOREACH(cpu, &worker->cpus) {
		struct ring *ring = &worker->rings[cpu];

		trace_bytes = MAX(trace_bytes, ring->trace_bytes);
		record_bytes = MAX(record_bytes, ring->record_bytes);
		ring->trace_bytes = ring->record_bytes = 0;
	}
	/* Trace goes on during a drain unless the target is held, and CPU-wide it shows the holders. */
	bool quiet = worker->realtime && !worker_is_cpu_wide(worker);
	pace_observe(&worker->pace, elapsed + (quiet ? 0 : cost), trace_bytes, record_bytes);
	if (worker_is_cpu_wide(worker))
		pace_rest(&worker->pace,
			  worker->order.spec.drain == DRAIN_GAPLESS ? cost / REST_DIVISOR : cost);
	if (!worker->realtime && worker->order.spec.drain == DRAIN_AUTO)
		keep_up(worker, trace_bytes, now);
	worker->copied = (struct cpuset){0};
	worker->last_drain = now;
}

int drain_tick(struct worker *worker)
{
	uint64_t elapsed = now_nsec(CLOCK_MONOTONIC) - worker->last_drain;
	bool due = elapsed >= worker->pace.period;
	bool tracing = worker->started && !is_armed(worker);

	int came = due && tracing && worker->order.spec.drain != DRAIN_OFF ? drain_overdue(worker)
									   : collect(worker);
	/* If the sink wraps before a later try succeeds, its chunk says so. */
	bool timed_out = came == -ETIMEDOUT;
	if (timed_out)
		came = 1;

	int r = came;
	if (r >= 0 && tracing)
		r = recover(worker);
	if (due)
		adapt(worker, elapsed);
	if (timed_out && worker->realtime)
		pace_rest(&worker->pace, ARRIVAL_NSEC / REST_DIVISOR);
	return r < 0 ? r : came;
}

/* A sink with tasks on several CPUs brought no chunk, so one of them got back in too soon. */
static bool flush_is_incomplete(const struct worker *worker, const struct cpuset *visited)
{
	struct cpuset drained = with_neighbours(worker, &worker->copied), left = *visited, sinks = {0};

	cpuset_subtract(&left, &drained);
	CPUSET_FOREACH(cpu, &left) {
		struct cpuset one = {0};

		if (cpuset_has(&sinks, cpu))
			return true;
		cpuset_add(&one, cpu);
		one = with_neighbours(worker, &one);
		cpuset_unite(&sinks, &one);
	}
	return false;
}

static int flush_tasks(struct worker *worker)
{
	for (int attempt = 0; attempt < FLUSH_ATTEMPTS; attempt++) {
		struct cpuset busy = busy_cpus(worker, &worker->covered), visited = {0};

		if (!cpuset_overlaps(&busy, &worker->ledger.target.running))
			return 0;
		worker->copied = (struct cpuset){0};
		int r = drain_tasks(worker, worker->realtime ? &worker->covered : &busy, FLUSH_ARRIVAL_NSEC,
				    &visited);
		if (r < 0 && r != -ETIMEDOUT)
			return r;

		struct cpuset missed = busy;
		cpuset_subtract(&missed, &visited);
		if (cpuset_overlaps(&missed, &worker->ledger.target.running))
			break;
		if (!flush_is_incomplete(worker, &busy))
			return 0;
	}

	uint64_t from = now_nsec(CLOCK_MONOTONIC);
	int r = restart(worker, &worker->covered);
	report_window(worker, from, false, "the target, which would not leave its CPUs, ran");
	return r;
}

int drain_flush(struct worker *worker)
{
	int r = collect(worker);
	if (r < 0 || !worker->started || is_armed(worker))
		return r;

	struct cpuset busy = busy_cpus(worker, &worker->covered);
	r = worker_is_cpu_wide(worker) ? drain_cpus(worker, &busy) : flush_tasks(worker);
	ledger_settle(&worker->ledger, now_nsec(CLOCK_MONOTONIC));
	return r < 0 ? r : recover(worker);
}
