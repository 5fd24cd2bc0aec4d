/* SPDX-License-Identifier: MIT */
#include "window.h"

#include "collect.h"
#include "coverage.h"
#include "events.h"
#include "frame.h"

static void put_window(struct worker *worker)
{
	struct sinkd_wire_window window = {
		.size = sizeof(window),
		.started = worker->started,
		.monotonic_nsec = now_nsec(CLOCK_MONOTONIC),
	};

	frame_put(&worker->output.frames, SINKD_FRAME_WINDOW, &window, sizeof(window), NULL);
}

int window_silence_strays(struct worker *worker)
{
	if (!worker->stray)
		return 0;

	int r = events_disable(worker, &worker->cpus);
	if (r >= 0)
		r = collect(worker);
	ledger_end_disable(&worker->ledger, now_nsec(CLOCK_MONOTONIC));
	worker->stray = false;
	return r;
}

int window_open(struct worker *worker, bool wait_for_exec)
{
	int r = collect(worker);
	if (r < 0)
		return r;

	/* An exec enables the events whether or not the session is started. */
	bool armed = wait_for_exec && worker->order.spec.on_exec && !worker->ledger.exec_seen && !worker->stray;
	worker->ledger.exec_seen = !armed;
	worker->stray |= worker->order.spec.on_exec && !armed;
	r = window_silence_strays(worker);
	if (r >= 0)
		r = coverage_check(worker);
	if (r < 0)
		return r;

	worker->started = true;
	put_window(worker);
	r = armed ? 0 : events_enable(worker, &worker->cpus);
	if (r >= 0)
		r = collect(worker);
	worker->ledger.live = true;
	worker->last_drain = now_nsec(CLOCK_MONOTONIC);
	return r;
}

int window_close(struct worker *worker)
{
	int r = collect(worker);

	ledger_begin_disable(&worker->ledger);
	if (r >= 0 && worker_is_cpu_wide(worker))
		r = coverage_check(worker); /* which may enable a CPU */
	if (r >= 0)
		r = events_disable(worker, &worker->cpus);
	if (r >= 0)
		r = collect(worker);
	if (r >= 0 && !worker_is_cpu_wide(worker))
		r = coverage_check(worker);
	if (r < 0)
		return r;

	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	ledger_end_disable(&worker->ledger, now);
	gaps_put(&worker->gaps, now, true, &worker->output.frames);
	worker->started = false;
	put_window(worker);
	return 0;
}
