/* SPDX-License-Identifier: MIT */
#include "trial.h"

#include <sched.h>

#include "connection.h"

/* A tracer can compress an indirect call to about a byte, and a sink pads its trace with far fewer bytes than
 * this. */
#define CALLS 1000
#define TRACE_BYTES_MIN (CALLS / 2)

static void do_nothing(void)
{
}

static void tiny_program(void)
{
	void (*volatile function)(void) = do_nothing;

	for (unsigned i = 0; i < CALLS; i++)
		function();
}

static int move_to(unsigned cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	return sched_setaffinity(0, sizeof(one), &one) < 0 ? negative_errno() : 0;
}

/* A background lease gives way to any other, so a test never makes anyone wait. */
static int lease_round(struct sinkd_client *client, const struct trials *trials, const struct cpuset *round,
		       struct sinkd_lease **ret, struct sinkd_error *error)
{
	_cleanup_(sinkd_request_freep) struct sinkd_request *request = sinkd_request_new();

	sinkd_request_set_process(request, 0);
	sinkd_request_set_inherit(request, false);
	sinkd_request_set_cpus(request, CPUSET_TEXT(round));
	sinkd_request_set_priority(request, SINKD_PRIORITY_BACKGROUND);
	sinkd_request_set_drain(request, SINKD_DRAIN_OFF);
	for (size_t i = 0; i < trials->count; i++)
		if (cpuset_count(&trials->items[i].in_round) > 0)
			sinkd_request_add_sink(request, trials->items[i].sink->name);
	return sinkd_acquire(client, request, ret, error);
}

static int interrupted(struct sinkd_error *error)
{
	return error_set(error, SINKD_ERROR_BUSY, -EBUSY, "another session took the sink during the test");
}

static int count_trace(struct sinkd_reader *reader, uint64_t bytes[static CPUS_MAX],
		       struct sinkd_error *error)
{
	const struct sinkd_totals *totals = sinkd_reader_get_totals(reader);
	const struct sinkd_frame *frame;
	int r;

	while ((r = sinkd_reader_next(reader, &frame, error)) > 0)
		if (frame->chunk && frame->chunk->cpu < CPUS_MAX)
			bytes[frame->chunk->cpu] += frame->chunk->size;
	if (r < 0)
		return r;
	if (totals->reason != SINKD_REASON_RELEASED)
		return error_set(error, SINKD_ERROR_FAILED, -EIO, "the test's lease ended (%s): %s",
				 sinkd_reason_name(totals->reason), totals->message);
	if (totals->windows == 0 || totals->gaps_by_cause[SINKD_GAP_YIELDED] > 0 ||
	    totals->gaps_by_cause[SINKD_GAP_CONTENTION] > 0)
		return interrupted(error);
	return 0;
}

static int trace_round(struct sinkd_client *client, const struct trials *trials, const struct cpuset *round,
		       uint64_t bytes[static CPUS_MAX], struct sinkd_error *error)
{
	_cleanup_(sinkd_lease_freep) struct sinkd_lease *lease = NULL;
	_cleanup_(sinkd_reader_freep) struct sinkd_reader *reader = NULL;

	(void)move_to(cpuset_next(round, 0));
	int r = lease_round(client, trials, round, &lease, error);
	if (r >= 0)
		r = sinkd_lease_open_stream(lease, SINKD_FROM_OLDEST, &reader, error);
	if (r >= 0)
		r = sinkd_lease_start(lease, error);
	if (r < 0)
		return r;
	if (sinkd_lease_get_info(lease)->state == SINKD_STATE_QUEUED)
		return interrupted(error);

	CPUSET_FOREACH(cpu, round) {
		r = move_to(cpu);
		if (r < 0)
			return error_set(error, SINKD_ERROR_BUSY, r, "cannot run on CPU %u: %m", cpu);
		tiny_program();
	}
	r = sinkd_lease_release(lease, error);
	return r < 0 ? r : count_trace(reader, bytes, error);
}

static void keep_first(struct sinkd_error *kept, const struct sinkd_error *error)
{
	if (kept->kind == SINKD_ERROR_NONE)
		*kept = *error;
}

static void run_round(struct trials *trials, struct sinkd_client *client, const struct cpuset *round)
{
	uint64_t bytes[CPUS_MAX] = {0};
	struct sinkd_error error;

	int r = trace_round(client, trials, round, bytes, &error);
	if (r < 0)
		keep_first(error.kind == SINKD_ERROR_BUSY || error.kind == SINKD_ERROR_LIMIT
				   ? &trials->obstacle
				   : &trials->failure,
			   &error);

	for (struct sink_trial *trial = trials->items; trial < trials->items + trials->count; trial++)
		CPUSET_FOREACH(cpu, &trial->in_round)
			cpuset_add(r < 0                           ? &trial->untested
				   : bytes[cpu] >= TRACE_BYTES_MIN ? &trial->traced
								   : &trial->silent,
				   cpu);
}

/* The user's own affinity does not limit the test, but a cpuset cgroup does. */
static struct cpuset find_usable_cpus(void)
{
	struct cpuset usable = {0};
	cpu_set_t allowed;

	memset(&allowed, 0xff, sizeof(allowed));
	(void)sched_setaffinity(0, sizeof(allowed), &allowed);
	(void)sched_getaffinity(0, sizeof(allowed), &allowed);
	for (unsigned cpu = 0; cpu < CPUS_MAX; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpuset_add(&usable, cpu);
	return usable;
}

/* TRBEs serve several leases at once. Any other sink that is in use would spoil the round of those that are
 * free. */
static bool is_available(const struct sinkd_sink_info *sink)
{
	return streq(sink->state, "free") || streq(sink->kind, "trbe");
}

int trials_run(struct trials *trials, struct sinkd_client *client, const struct sinkd_status *status,
	       const struct cpuset *forbidden)
{
	struct cpuset usable = find_usable_cpus(), round;

	*trials = (struct trials){.items = calloc(status->n_sinks, sizeof(*trials->items))};
	if (!trials->items)
		return -ENOMEM;

	cpuset_subtract(&usable, forbidden);
	for (; trials->count < status->n_sinks; trials->count++) {
		const struct sinkd_sink_info *sink = status->sinks[trials->count];

		plan_init(&trials->items[trials->count], sink,
			  is_available(sink) ? &usable : &(struct cpuset){0});
		if (!is_available(sink))
			error_format(&trials->obstacle, SINKD_ERROR_BUSY, -EBUSY, "%s is in use", sink->name);
	}
	while (round = plan_next_round(trials->items, trials->count), cpuset_count(&round) > 0)
		run_round(trials, client, &round);
	return 0;
}

void trials_done(struct trials *trials)
{
	free(trials->items);
}
