/* SPDX-License-Identifier: MIT */
/*
 * What a recording does on the event loop. Calls to the daemon are asynchronous here: a gapless drain
 * waits until the stream is read, so a call that blocked for a drain would never return.
 */
#include "loop.h"

#include <inttypes.h>

#include "clock.h"
#include "summary.h"
#include "units.h"
#include "watchdog.h"

#define PROGRESS_INTERVAL_USEC (500 * USEC_PER_MSEC)

struct loop {
	struct recording *recording;
	struct signal_listener listener;
	sd_event_source *stream, *command, *control; /* NULL where there is none */
	uint64_t began_usec;
	uint64_t progress_due_usec;
	size_t toggles_done;
	int last_signal;

	struct sinkd_call *switching; /* a Start or Stop */
	bool owes_ack;
	struct sinkd_call *ending; /* a Release or Leave */
	bool asked_to_end;
	bool owes_termination; /* the command gets SIGTERM once that call is done */
	bool gave_up;
};

static void on_reply(struct sinkd_call *call, void *userdata);

static struct sinkd_call *expect_reply(struct loop *loop, struct sinkd_call *call)
{
	struct sinkd_error error;

	if (sinkd_call_set_callback(call, on_reply, loop) < 0 && sinkd_call_finish(call, &error) < 0) {
		outcome_fail(&loop->recording->outcome, &error);
		loop->gave_up = true;
	}
	return call;
}

static void ask_to_end(struct loop *loop)
{
	struct sinkd_lease *lease = loop->recording->lease;

	if (loop->asked_to_end)
		return;
	loop->asked_to_end = true;
	loop->ending = expect_reply(loop, loop->recording->owns_lease ? sinkd_lease_release_async(lease)
								      : sinkd_lease_leave_async(lease));
}

static void switch_tracing(struct loop *loop, bool on)
{
	struct sinkd_lease *lease = loop->recording->lease;

	loop->switching =
		expect_reply(loop, on ? sinkd_lease_start_async(lease) : sinkd_lease_stop_async(lease));
}

static void on_reply(struct sinkd_call *call, void *userdata)
{
	struct loop *loop = userdata;
	struct sinkd_error error;

	if (call == loop->switching && loop->owes_ack) {
		control_acknowledge(&loop->recording->control);
		loop->owes_ack = false;
	}
	if (call == loop->ending && loop->owes_termination)
		workload_terminate(&loop->recording->workload);
	*(call == loop->switching ? &loop->switching : &loop->ending) = NULL;

	/* If the call failed because the lease has ended, the stream will say why. */
	if (sinkd_call_finish(call, &error) >= 0 || error.kind == SINKD_ERROR_WRONG_STATE ||
	    error.kind == SINKD_ERROR_NO_LEASE || error.kind == SINKD_ERROR_DAEMON_DIED ||
	    error.kind == SINKD_ERROR_NO_DAEMON || loop->recording->saver.ended)
		return;
	outcome_fail(&loop->recording->outcome, &error);
	loop->gave_up = loop->asked_to_end;
	ask_to_end(loop);
}

static void take_snapshot(struct loop *loop)
{
	struct recording *recording = loop->recording;

	if (!recording->options->snapshots)
		say("ignoring a request for a snapshot, which needs -S");
	else if (!recording->saver.ended)
		snapshots_take(&recording->snapshots, recording->lease, &recording->saver);
}

/* A traced command that died before the Release would leave its children behind, which counts as a gap. */
static void terminate_command(struct loop *loop)
{
	if (loop->ending && options_trace_command(loop->recording->options))
		loop->owes_termination = true;
	else
		workload_terminate(&loop->recording->workload);
}

static void dismiss_command(struct loop *loop)
{
	if (loop->recording->workload.running)
		loop->recording->outcome.command_dismissed = true;
	terminate_command(loop);
}

static void on_signal(struct signal_listener *listener, struct signal_event signal)
{
	struct loop *loop = container_of(listener, struct loop, listener);
	struct recording *recording = loop->recording;

	if (signal.number == SIGUSR2) {
		take_snapshot(loop);
		return;
	}
	loop->last_signal = signal.number;
	loop->gave_up |= signal.insists;
	if (recording->workload.running && !options_trace_command(recording->options))
		recording->outcome.command_dismissed = true;
	ask_to_end(loop);
	if (signal.insists)
		workload_terminate(&recording->workload);
	else if (!signal.from_terminal)
		terminate_command(loop);
}

static void list_events(const struct events *events)
{
	(void)fputs("cs_etm\n", stderr);
	for (size_t i = 0; i < events->n_samples; i++)
		(void)fprintf(stderr, "%s\n", events->samples[i].name);
}

static void obey(struct loop *loop, enum control_command command)
{
	struct recording *recording = loop->recording;

	switch (command) {
	case CONTROL_ENABLE:
	case CONTROL_DISABLE:
		if (recording->saver.ended || loop->asked_to_end)
			break;
		switch_tracing(loop, command == CONTROL_ENABLE);
		loop->owes_ack = true;
		return;
	case CONTROL_SNAPSHOT:
		take_snapshot(loop);
		break;
	case CONTROL_STOP:
		control_acknowledge(&recording->control);
		ask_to_end(loop);
		dismiss_command(loop);
		return;
	case CONTROL_EVLIST:
		list_events(&recording->options->events);
		break;
	case CONTROL_PING:
		break;
	case CONTROL_UNKNOWN:
		say_error(
			"ignoring the control command '%s': use enable, disable, snapshot, evlist, ping or stop",
			recording->control.line);
		break;
	}
	control_acknowledge(&recording->control);
}

static int on_control(_unused_ sd_event_source *source, void *userdata)
{
	struct loop *loop = userdata;
	enum control_command command;

	if (control_read(&loop->recording->control, &command))
		obey(loop, command);
	return 0;
}

static int on_readable(sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata)
{
	struct loop *loop = userdata;

	if (source == loop->control)
		return on_control(source, loop);
	if (source == loop->stream) {
		(void)saver_pump(&loop->recording->saver);
		return 0;
	}
	workload_reap(&loop->recording->workload, &loop->recording->outcome);
	/*
	 * A lease ends by itself when its target exits, and only then can it tell of children that live on.
	 */
	if (!options_trace_command(loop->recording->options))
		ask_to_end(loop);
	return 0;
}

static int watch(struct loop *loop, sd_event_source **source, int fd)
{
	return fd < 0 ? 0
		      : sd_event_add_io(loop->recording->connection.loop, source, fd, EPOLLIN, on_readable,
					loop);
}

static int add_sources(struct loop *loop)
{
	struct recording *recording = loop->recording;

	int r = watch(loop, &loop->control, recording->control.fd);
	/* epoll refuses a regular file, which is always readable. */
	if (r == -EPERM)
		r = sd_event_add_defer(recording->connection.loop, &loop->control, on_control, loop);
	if (r >= 0)
		r = watch(loop, &loop->command, workload_get_fd(&recording->workload));
	if (r >= 0 && recording->saver.reader)
		r = watch(loop, &loop->stream, sinkd_reader_get_fd(recording->saver.reader));
	return r;
}

static uint64_t toggle_due(const struct loop *loop)
{
	const struct delay *delay = &loop->recording->options->delay;

	if (loop->switching || loop->toggles_done == delay->n_toggles)
		return USEC_INFINITY;
	return loop->began_usec + delay->toggles_usec[loop->toggles_done];
}

/* The daemon applies --duration and --max-size to a lease. Whoever only reads it has to leave by itself. */
static uint64_t leave_due(const struct loop *loop)
{
	const struct recording *recording = loop->recording;
	const struct options *options = recording->options;

	if (recording->owns_lease)
		return USEC_INFINITY;
	if (options->max_size > 0 &&
	    sinkd_reader_get_totals(recording->saver.reader)->bytes >= options->max_size)
		return 0;
	return options->duration_usec > 0 ? add_saturating(loop->began_usec, options->duration_usec)
					  : USEC_INFINITY;
}

static void show_progress(const struct loop *loop, uint64_t now)
{
	const struct sinkd_totals *totals = sinkd_reader_get_totals(loop->recording->saver.reader);
	const struct sinkd_lease_info *lease = sinkd_lease_get_info(loop->recording->lease);
	const char *doing = lease->state == SINKD_STATE_QUEUED  ? "waiting for the sink"
			    : lease->state == SINKD_STATE_READY ? "paused"
			    : lease->state == SINKD_STATE_ENDED ? "saving"
								: "recording";

	progress_show("[ %s: %s, %s of trace, %" PRIu64 " gap%s ]", doing,
		      DURATION_TEXT(now - loop->began_usec), SIZE_TEXT(totals->bytes), totals->gaps,
		      plural(totals->gaps));
}

/* Does what is due, and yields the time until more is. */
static uint64_t run_timers(struct loop *loop)
{
	uint64_t now = now_usec(CLOCK_MONOTONIC);

	if (loop->asked_to_end || loop->recording->saver.ended)
		return USEC_INFINITY;
	if (now >= toggle_due(loop))
		switch_tracing(loop, loop->toggles_done++ % 2 == 0);
	if (now >= leave_due(loop))
		ask_to_end(loop);
	if (now >= loop->progress_due_usec) {
		show_progress(loop, now);
		loop->progress_due_usec = now + PROGRESS_INTERVAL_USEC;
	}

	uint64_t due = MIN(MIN(toggle_due(loop), leave_due(loop)), loop->progress_due_usec);
	if (options_save_kept(loop->recording->options))
		due = MIN(due, loop->recording->kept.due_usec);
	return due == USEC_INFINITY ? due : due - MIN(due, now);
}

static void fail_loop(struct loop *loop, int code)
{
	struct sinkd_error error;

	error_format(&error, SINKD_ERROR_FAILED, code, "cannot wait for the trace: %m");
	outcome_fail(&loop->recording->outcome, &error);
	loop->gave_up = true;
}

static void step(struct loop *loop)
{
	struct recording *recording = loop->recording;
	uint64_t timeout_usec = run_timers(loop);
	bool takes_commands = !loop->switching && !recording->control.exhausted;
	int r = 0;

	if (!recording->workload.running)
		loop->command = sd_event_source_unref(loop->command);
	if (loop->control)
		r = sd_event_source_set_enabled(loop->control, takes_commands ? SD_EVENT_ON : SD_EVENT_OFF);
	if (r >= 0 && !loop->gave_up)
		r = sd_event_run(recording->connection.loop, timeout_usec);
	if (r < 0)
		fail_loop(loop, r);
}

/* With -S, sinkctl makes the stream itself, so it has to add the end when the lease has ended. */
static void end_snapshots_with_lease(struct loop *loop)
{
	struct recording *recording = loop->recording;

	if (!recording->options->snapshots || recording->saver.ended ||
	    sinkd_lease_get_info(recording->lease)->state != SINKD_STATE_ENDED)
		return;
	if (recording->options->snapshot_on_exit)
		take_snapshot(loop);
	snapshots_end(&recording->snapshots, recording->lease, &recording->saver);
}

/* Without a stream of its own, a recording is over with the lease, or as soon as it has asked to leave. */
static bool is_over(struct loop *loop)
{
	struct recording *recording = loop->recording;
	const struct options *options = recording->options;

	end_snapshots_with_lease(loop);
	if (options_save_only_kept(options))
		recording->saver.ended = sinkd_lease_get_info(recording->lease)->state == SINKD_STATE_ENDED ||
					 (!recording->owns_lease && (!options->follow || loop->asked_to_end));
	return recording->saver.ended || loop->gave_up;
}

/* sinkd 1.0 writes no gap when a limit ends a lease before its --duration, so the clock has to tell. */
static bool expired_early(const struct loop *loop)
{
	const struct recording *recording = loop->recording;
	uint64_t held_usec = now_usec(CLOCK_MONOTONIC) - recording->connection.asked_usec;

	return recording->outcome.totals.reason == SINKD_REASON_EXPIRED && recording->owns_lease &&
	       held_usec < (recording->options->duration_usec ?: USEC_INFINITY);
}

static void conclude_stream(struct loop *loop)
{
	struct recording *recording = loop->recording;
	struct outcome *outcome = &recording->outcome;
	struct circumstances circumstances = {0};

	outcome->may_be_empty = options_save_kept(recording->options);
	loop->stream = sd_event_source_unref(loop->stream);
	saver_finish(&recording->saver);

	outcome->cut_short |= expired_early(loop);
	if (outcome->totals.gaps > 0 && outcome->totals.ended && !recording->options->quiet)
		circumstances_inquire(&circumstances, recording->connection.client, recording->lease,
				      recording->options);
	summary_print(outcome, recording->options, &circumstances);
}

static void conclude(struct loop *loop)
{
	struct recording *recording = loop->recording;
	struct outcome *outcome = &recording->outcome;
	bool has_stream = !options_save_only_kept(recording->options);

	progress_clear();
	if (options_save_kept(recording->options))
		kept_end(&recording->kept, !has_stream);
	if (has_stream)
		conclude_stream(loop);
	recording->saver.ended = true;

	/* After an error of ours the lease is still live, and others may be waiting for its sinks. */
	if (!outcome->totals.ended)
		ask_to_end(loop);
	if (options_name_task(recording->options))
		dismiss_command(loop);
	else if (recording->workload.running && loop->last_signal == 0 && !outcome->command_dismissed &&
		 outcome->totals.reason != SINKD_REASON_TARGET_EXITED)
		say("waiting for %s, which runs on untraced", recording->options->command[0]);
}

void loop_run(struct recording *recording)
{
	const struct options *options = recording->options;
	struct loop loop = {
		.recording = recording,
		.listener.heard = on_signal,
		.toggles_done = options->delay.given && !options_start_late(options) ? 1 : 0,
		.began_usec = now_usec(CLOCK_MONOTONIC),
	};

	int r = add_sources(&loop);
	if (r < 0)
		fail_loop(&loop, r);
	recording->connection.listener = &loop.listener;
	if (recording->saver.output.is_stream)
		watchdog_start(workload_get_fd(&recording->workload));
	loop.progress_due_usec = progress_is_shown() && recording->saver.reader
					 ? loop.began_usec + PROGRESS_INTERVAL_USEC
					 : USEC_INFINITY;
	if (options_save_kept(options))
		kept_begin(&recording->kept, recording->lease, options, &recording->outcome);
	while (!is_over(&loop)) {
		step(&loop);
		if (options_save_kept(options))
			kept_tick(&recording->kept);
	}
	conclude(&loop);

	/* Control commands are still answered, or a command that waits for its ack would never end. */
	while (recording->workload.running && !loop.gave_up)
		step(&loop);
	if (recording->workload.running && !recording->outcome.cut_short)
		recording->outcome.interrupted_by = loop.last_signal;

	watchdog_stop();
	recording->connection.listener = &recording->connection.interrupter;
	sd_event_source_unref(loop.command);
	sd_event_source_unref(loop.control);
	sinkd_call_cancel(loop.switching);
	sinkd_call_cancel(loop.ending);
}
