/* SPDX-License-Identifier: MIT */
#include "request.h"

#include <inttypes.h>

#include "clock.h"
#include "describe.h"
#include "target.h"
#include "triggers.h"

/* The daemon's own time-out names the holder, so it gets this long to come first. */
#define TIME_OUT_SLACK_USEC (250 * USEC_PER_MSEC)

static void set_reach(struct sinkd_request *request, const struct options *options)
{
	if (options->cpus)
		sinkd_request_set_cpus(request, options->cpus);
	if (options->per_thread)
		sinkd_request_set_inherit(request, false);
	if (options->wait_children)
		sinkd_request_set_wait_children(request, true);
}

static void add_sample(struct sinkd_request *request, const struct sample_event *sample, struct levels trace)
{
	struct levels levels = levels_given(sample->levels) ? sample->levels : trace;
	unsigned flags = (sample->frequency > 0 ? SINKD_SAMPLE_FREQUENCY : 0U) |
			 (levels.user ? SINKD_SAMPLE_USER : 0U) | (levels.kernel ? SINKD_SAMPLE_KERNEL : 0U);

	sinkd_request_add_sample(request, sample->name, MAX(sample->frequency, sample->period), flags);
}

static void set_events(struct sinkd_request *request, const struct events *events)
{
	if (levels_given(events->levels)) {
		sinkd_request_set_user(request, events->levels.user);
		sinkd_request_set_kernel(request, events->levels.kernel);
	}
	for (size_t i = 0; i < events->n_sinks; i++)
		sinkd_request_add_sink(request, events->sinks[i]);
	for (size_t i = 0; i < events->n_terms; i++)
		sinkd_request_set_term(request, events->terms[i].name, events->terms[i].value);
	for (size_t i = 0; i < events->n_samples; i++)
		add_sample(request, &events->samples[i], events->levels);
}

static int add_filters(struct sinkd_request *request, const struct filters *filters, pid_t target,
		       struct sinkd_error *error)
{
	for (size_t i = 0; i < filters->count; i++) {
		struct filter_range range;
		struct failure failure;

		if (filter_resolve(&filters->items[i], target, &range, &failure) < 0)
			return error_from_failure(error, &failure);
		sinkd_request_add_filter_fd(request, filters->items[i].kind, range.fd, range.offset,
					    range.size);
		closep(&range.fd);
	}
	return 0;
}

/*
 * A flight recorder drops a chunk that would make it more than twice its size, and a chunk can fill the trace
 * buffer. To have a snapshot's worth always, it needs room for both. sinkctl then cuts each snapshot to size.
 */
uint64_t request_flight_size(const struct options *options, uint64_t aux_size)
{
	uint64_t chunk = aux_size ?: USUAL_AUX_SIZE, size = options->flight_size ?: chunk;

	return options->snapshots ? MAX(size, size / 2 + chunk / 2) : options->flight_size;
}

static void set_buffers(struct sinkd_request *request, const struct options *options)
{
	if (options->side_band_size && options->aux_size == 0)
		say("-m %s has no effect; the trace buffer's size goes after a comma, as in -m,%s",
		    options->side_band_size, options->side_band_size);
	if (options->aux_size > 0)
		sinkd_request_set_aux_size(request, options->aux_size);
	if (options->drain != SINKD_DRAIN_UNKNOWN)
		sinkd_request_set_drain(request, options->drain);
	if (options->log_size > 0)
		sinkd_request_set_log_size(request, options->log_size);
	if (options->snapshots || options->flight_size > 0)
		sinkd_request_set_flight_size(request, request_flight_size(options, options->aux_size));
}

static void set_terms_of_lease(struct sinkd_request *request, const struct options *options)
{
	if (options->wait_usec > 0)
		sinkd_request_set_wait(request, options->wait_usec);
	if (options->duration_usec > 0)
		sinkd_request_set_duration(request, options->duration_usec);
	if (options->max_size > 0)
		sinkd_request_set_max_bytes(request, options->max_size);
	if (options->priority != SINKD_PRIORITY_UNKNOWN)
		sinkd_request_set_priority(request, options->priority);
	if (options->name)
		sinkd_request_set_name(request, options->name);
	if (options->share)
		sinkd_request_set_share(request, true);
}

int request_from_options(const struct options *options, struct sinkd_request **ret, struct sinkd_error *error)
{
	_cleanup_(sinkd_request_freep) struct sinkd_request *request = sinkd_request_new();

	pid_t resident = target_set(request, options, error);
	int r = resident < 0 ? resident : add_filters(request, &options->filters, resident, error);
	if (r >= 0)
		r = triggers_add(request, options, resident, error);
	if (r < 0)
		return r;
	set_reach(request, options);
	set_events(request, &options->events);
	set_buffers(request, options);
	set_terms_of_lease(request, options);
	*ret = TAKE_PTR(request);
	return 0;
}

/* As in perf, cs_etm without a modifier includes the kernel for those who may trace it. */
static int choose_levels(struct connection *connection, struct sinkd_request *request, bool *ret_fell_back,
			 struct sinkd_error *error)
{
	sinkd_request_set_kernel(request, true);

	int r = connection_complete(connection, sinkd_check_async(connection->client, request), error);
	if (r >= 0 || error->kind != SINKD_ERROR_DENIED)
		return r;

	sinkd_request_set_kernel(request, false);
	*ret_fell_back = true;
	return 0;
}

static void show_position(const struct sinkd_lease_info *lease, uint32_t *shown)
{
	char sinks[DESCRIPTION_MAX];

	if (lease->state != SINKD_STATE_QUEUED || lease->position == 0 || lease->position == *shown)
		return;
	*shown = lease->position;
	say("waiting for %s: position %" PRIu32 " in the queue", describe_sinks(lease, sinks),
	    lease->position);
}

int request_await(struct connection *connection, struct sinkd_lease *lease, enum sinkd_state wanted,
		  struct sinkd_error *error)
{
	const struct sinkd_lease_info *info;
	uint32_t shown = 0;

	while ((info = sinkd_lease_get_info(lease))->state < wanted) {
		uint64_t now = now_usec(CLOCK_MONOTONIC), give_up = connection->give_up_usec;

		if (now >= give_up)
			return error_set(error, SINKD_ERROR_BUSY, -ETIMEDOUT,
					 "%s is still busy, and the time of --wait is over",
					 DESCRIBE(sinks, info));
		show_position(info, &shown);

		int r = connection_step(connection, give_up == USEC_INFINITY ? give_up : give_up - now,
					error);
		if (r < 0)
			return r;
	}

	/* This waits no more, but puts into words why a lease ended in the queue. */
	bool is_live = info->state != SINKD_STATE_ENDED;
	int r = is_live ? 0 : connection_complete(connection, sinkd_lease_wait_ready_async(lease), error);

	/* Revoked or released in the queue: it never had the sink, as if its time had run out. */
	if (r < 0 && error->kind == SINKD_ERROR_WRONG_STATE)
		error->kind = SINKD_ERROR_BUSY;
	if (is_live && shown > 0)
		say("the wait is over");
	return r;
}

static int acquire(struct connection *connection, const struct sinkd_request *request,
		   struct sinkd_lease **ret, struct sinkd_error *error)
{
	connection->asked_usec = now_usec(CLOCK_MONOTONIC);
	struct sinkd_call *call = sinkd_acquire_async(connection->client, request);

	int r = connection_await(connection, call, error);
	return r < 0 ? r : sinkd_call_finish_lease(call, ret, error);
}

int request_acquire(struct connection *connection, const struct options *options,
		    struct sinkd_request *request, struct sinkd_lease **ret, struct sinkd_error *error)
{
	bool fell_back = false;
	int r;

	if (options->events.has_trace && !levels_given(options->events.levels)) {
		r = choose_levels(connection, request, &fell_back, error);
		if (r < 0)
			return r;
	}

	do
		r = acquire(connection, request, ret, error);
	while (r < 0 && connection_escalate(connection, error));
	connection_end_prompts(connection);
	if (r < 0)
		return r;

	target_mention_children(options);
	if (fell_back)
		say("you may not trace the kernel, so this traces user space only, as cs_etm//u does");
	connection->give_up_usec = add_saturating(now_usec(CLOCK_MONOTONIC) + TIME_OUT_SLACK_USEC,
						  options->wait_usec ?: USEC_INFINITY);
	return request_await(connection, *ret, SINKD_STATE_READY, error);
}
