/* SPDX-License-Identifier: MIT */
#include "drains.h"

#include "drain.h"
#include "gauge.h"

struct drains {
	struct collector *collector;
	struct blockers *blockers;
	LIST_HEAD(, drain) all;
	bool lively; /* the last tick found records, so more are likely */
};

extern const struct drain_ops cpu_wide_drain, exact_drain, gapless_drain, sweep_drain, trbe_drain;

/* Where tasks cannot race, because no two CPUs share a sink, the gapless drain is exact already. */
static const struct drain_ops *choose_strategy(const struct spec *spec, enum device_kind sink)
{
	if (sink == DEVICE_TRBE && !spec_is_gapless(spec))
		return &trbe_drain;
	if (spec->scope == SCOPE_CPUS)
		return &cpu_wide_drain;
	if (spec->drain == DRAIN_EXACT && plan_can_race(spec))
		return &exact_drain;
	return spec_is_gapless(spec) ? &gapless_drain : &sweep_drain;
}

/* An ETR or a TRBE holds as much as the AUX ring. Any other sink has a memory of its own. */
static uint64_t sink_size(const struct spec_route *route)
{
	if (route->kind == DEVICE_ETR || route->kind == DEVICE_TRBE)
		return UINT64_MAX;
	return route->buffer_size ?: 8 * KIB; /* as small as they come */
}

/* Returns the drain with this strategy, which it makes if there is none yet. */
static struct drain *find_drain(struct drains *drains, const struct drain_ops *ops)
{
	struct drain *drain;

	LIST_FOREACH(drain, &drains->all, link)
		if (drain->ops == ops)
			return drain;
	drain = calloc(1, ops->size);
	if (!drain)
		return NULL;
	drain->ops = ops;
	drain->collector = drains->collector;
	drain->events = drains->collector->events;
	drain->spec = drain->events->spec;
	drain->tracker = drains->collector->tracker;
	drain->blockers = drains->blockers;
	drain->pace = pace_start((struct pace_limits){drain->spec->aux_size, drain->spec->data_size,
						      drain->spec->flight_size});
	LIST_INSERT_HEAD(&drains->all, drain, link);
	return drain;
}

DEFINE_CLEANUP(struct drains *, drains_free)

int drains_new(struct collector *collector, bool may_brake, struct drains **ret, struct failure *failure)
{
	_cleanup_(drains_freep) struct drains *drains = calloc(1, sizeof(*drains));
	const struct spec *spec = collector->events->spec;
	struct drain *drain;

	if (!drains || !(drains->blockers = blockers_new()))
		return fail_oom(failure);
	drains->collector = collector;
	CPUSET_FOREACH(cpu, &collector->events->covered) {
		drain = find_drain(drains, choose_strategy(spec, spec->routes[cpu].kind));
		if (!drain)
			return fail_oom(failure);
		cpuset_add(&drain->cpus, cpu);
		drain->may_brake = may_brake;
		pace_limit_sink(&drain->pace, sink_size(&spec->routes[cpu]));
		if (drain->ops->realtime && !blockers_go_realtime(drains->blockers) && spec_is_gapless(spec))
			return fail(failure, -EOPNOTSUPP,
				    "%s drains need real-time priority; set LimitRTPRIO=50 in sinkd.service",
				    drain_mode_name(spec->drain));
	}
	LIST_FOREACH(drain, &drains->all, link) {
		int r = drain->ops->init ? drain->ops->init(drain, failure) : 0;
		if (r < 0)
			return r;
	}
	*ret = TAKE_PTR(drains);
	return 0;
}

void drains_free(struct drains *drains)
{
	if (!drains)
		return;
	blockers_free(drains->blockers);
	for (struct drain *drain; (drain = LIST_FIRST(&drains->all)); free(drain)) {
		LIST_REMOVE(drain, link);
		if (drain->ops->done)
			drain->ops->done(drain);
	}
	free(drains);
}

static bool is_tracing(const struct collector *collector)
{
	return collector->started && !collector->tracker->awaits_exec;
}

static bool uses_timer(const struct drain *drain)
{
	return drain->needs_timer || (is_tracing(drain->collector) && drain->spec->drain != DRAIN_OFF);
}

static bool is_filling(const struct drain *drain)
{
	return drain->spec->scope == SCOPE_CPUS ||
	       cpuset_overlaps(&drain->tracker->target.running, &drain->cpus);
}

/* While records keep coming, the timer takes them in batches, instead of each one waking the worker. */
uint64_t drains_next_due(const struct drains *drains)
{
	bool needed = backlog_count(&drains->collector->backlog) > 0;
	uint64_t due = UINT64_MAX;
	const struct drain *drain;

	LIST_FOREACH(drain, &drains->all, link) {
		needed |= drain->needs_timer || (uses_timer(drain) && is_filling(drain)) ||
			  (drains->lively && drain->spec->drain != DRAIN_OFF);
		due = MIN(due, drain->period_start + drain->pace.period);
	}
	return needed ? due : UINT64_MAX;
}

uint64_t drains_next_look(const struct drains *drains)
{
	uint64_t due = UINT64_MAX;
	const struct drain *drain;

	LIST_FOREACH(drain, &drains->all, link)
		if (drains->collector->started && drain->spec->drain != DRAIN_OFF &&
		    !drain->events->style.eager)
			due = MIN(due, now_nsec(CLOCK_MONOTONIC) + drain->pace.longest / 2);
	return due;
}

void drains_reset_timers(struct drains *drains)
{
	struct drain *drain;

	LIST_FOREACH(drain, &drains->all, link)
		drain->period_start = now_nsec(CLOCK_MONOTONIC);
}

int drains_before_switch(struct drains *drains)
{
	struct drain *drain;
	int r = 0;

	LIST_FOREACH(drain, &drains->all, link)
		if (r >= 0 && drain->ops->before_switch)
			r = drain->ops->before_switch(drain);
	return r;
}

int drains_after_switch(struct drains *drains)
{
	struct drain *drain;
	int r = 0;

	LIST_FOREACH(drain, &drains->all, link)
		if (r >= 0 && drain->ops->after_switch)
			r = drain->ops->after_switch(drain);
	drains_reset_timers(drains);
	return r;
}

/* A truncation turns its event off. Where the kernel leaves it on, it goes on with a ring that looks full. */
static int recover(struct collector *collector)
{
	const struct tracker *tracker = collector->tracker;

	int r = cpus_any(tracker->overrun) ? drain_restart(collector, tracker->overrun) : 0;
	if (r >= 0)
		r = events_switch_role(collector->events, tracker->disabled, ROLE_TRACE, true);
	tracker_note_enabled(collector->tracker, cpus_minus(tracker->disabled, tracker->overrun));
	return r;
}

/*
 * When memory is short, the driver silently gives an ETR a smaller buffer. That shows once the ETR has
 * run.
 */
static void measure_etrs(struct drain *drain, struct cpuset copied)
{
	struct cpuset fresh = cpus_minus(copied, drain->measured);

	CPUSET_FOREACH(cpu, &fresh)
		pace_limit_sink(&drain->pace, gauge_size(drain->events, &drain->spec->routes[cpu]));
	cpuset_unite(&drain->measured, &fresh);
}

static int tick(struct drain *drain)
{
	uint64_t start = now_nsec(CLOCK_MONOTONIC);
	struct drain_round round = {.ran = start - drain->period_start};
	bool due = round.ran >= drain->pace.period;

	int r = due && uses_timer(drain) ? drain->ops->drain(drain) : collect(drain->collector);
	if (r >= 0 && is_tracing(drain->collector))
		r = recover(drain->collector);
	if (!due)
		return r;

	drain->period_start = round.end = now_nsec(CLOCK_MONOTONIC);
	round.took = round.end - start;
	round.intake = events_intake(drain->events, drain->cpus);
	events_clear_intake(drain->events, drain->cpus);
	measure_etrs(drain, round.intake.copied);
	if (drain->spec->drain != DRAIN_OFF)
		drain->ops->adapt(drain, &round);
	return r;
}

int drains_tick(struct drains *drains)
{
	uint64_t before = drains->collector->n_records;
	struct drain *drain;
	int r = 0;

	LIST_FOREACH(drain, &drains->all, link) {
		r = r < 0 ? r : tick(drain);
		if (drain->ops->before_sleep)
			drain->ops->before_sleep(drain);
	}
	blockers_before_sleep(drains->blockers);
	drains->lively = drains->collector->n_records > before;
	return r;
}

/*
 * The kernel records that a task has left a CPU before it stops the tracer and hands over the chunk. If
 * another traced task follows, it does neither, and the flush has to be made again.
 */
static int flush(struct drain *drain)
{
	events_clear_intake(drain->events, drain->cpus);
	for (int attempt = 0; attempt < FLUSH_ATTEMPTS; attempt++) {
		int r = drain->ops->flush(drain);
		struct cpuset left = cpus_and(tracker_just_left(drain->tracker), drain->cpus);
		if (r < 0 || !cpus_any(left))
			return r;

		CPUSET_FOREACH(cpu, &left)
			ring_await_switch(&drain->events->rings[cpu]);
		r = collect(drain->collector);

		struct cpuset copied = events_intake(drain->events, drain->cpus).copied;
		struct cpuset uncopied =
			cpus_minus(plan_neighbours(drain->spec, left), plan_neighbours(drain->spec, copied));
		struct cpuset changed = cpus_minus(tracker_just_left(drain->tracker), left);
		if (r < 0 || !cpus_any(cpus_and(uncopied, cpus_or(drain->tracker->target.running, changed))))
			return r;
	}
	return 0;
}

int drains_flush(struct drains *drains)
{
	struct drain *drain;

	int r = collect(drains->collector);
	if (r < 0 || !is_tracing(drains->collector))
		return r;

	LIST_FOREACH(drain, &drains->all, link)
		r = r < 0 ? r : flush(drain);
	tracker_settle(drains->collector->tracker, now_nsec(CLOCK_MONOTONIC));
	return r < 0 ? r : recover(drains->collector);
}
