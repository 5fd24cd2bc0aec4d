/* SPDX-License-Identifier: MIT */
/* Calls to the daemon are asynchronous here: a gapless drain waits for us to read on. */
#include "loop.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#include "clock.h"
#include "signals.h"
#include "summary.h"
#include "units.h"
#include "watchdog.h"

#define PROGRESS_INTERVAL_USEC (500 * USEC_PER_MSEC)
#define DEADLINE_SLACK_USEC (100 * USEC_PER_MSEC)

struct loop {
	struct recording *recording;
	int signal_fd;
	uint64_t began_usec;
	uint64_t granted_usec; /* CLOCK_REALTIME */
	uint64_t progress_due_usec;
	uint64_t signalled_usec;
	int last_signal;
	size_t toggles_done;

	struct sinkd_call *switching; /* a Start or Stop */
	bool owes_ack;
	struct sinkd_call *ending; /* a Release or Leave */
	bool asked_to_end;
	bool ended_with_command;
	bool bus_lost;
	bool gave_up;
};

static void ask_to_end(struct loop *loop)
{
	struct recording *recording = loop->recording;

	if (loop->asked_to_end)
		return;
	loop->asked_to_end = true;
	loop->ending = recording->owns_lease ? sinkd_lease_release_async(recording->lease)
					     : sinkd_lease_leave_async(recording->lease);
}

static void switch_tracing(struct loop *loop, bool on)
{
	struct sinkd_lease *lease = loop->recording->lease;

	loop->switching = on ? sinkd_lease_start_async(lease) : sinkd_lease_stop_async(lease);
}

static void take_snapshot(struct loop *loop)
{
	struct recording *recording = loop->recording;

	if (!recording->options->snapshots)
		say("ignoring a request for a snapshot, which needs -S");
	else if (!recording->saver.ended)
		snapshots_take(&recording->snapshots, recording->lease, &recording->saver);
}

static void dismiss_command(struct recording *recording)
{
	if (recording->workload.running)
		recording->outcome.command_dismissed = true;
	workload_terminate(&recording->workload);
}

static void on_signal(struct loop *loop, const struct signal_event *signal)
{
	struct recording *recording = loop->recording;
	uint64_t now = now_usec(CLOCK_MONOTONIC);

	if (signal->number == SIGUSR2) {
		take_snapshot(loop);
		return;
	}
	loop->last_signal = signal->number;
	if (loop->signalled_usec == 0)
		loop->signalled_usec = now;
	loop->gave_up = now - loop->signalled_usec >= SECOND_SIGNAL_USEC;

	if (recording->workload.running && !options_trace_command(recording->options))
		recording->outcome.command_dismissed = true;
	if (!signal->from_terminal || loop->gave_up)
		workload_terminate(&recording->workload);
	ask_to_end(loop);
}

static void list_events(const struct events *events)
{
	(void)fputs("cs_etm\n", stderr);
	for (size_t i = 0; i < events->n_samples; i++)
		(void)fprintf(stderr, "%s\n", events->samples[i].name);
}

static void on_control(struct loop *loop, enum control_command command)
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
		dismiss_command(recording);
		ask_to_end(loop);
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

/* A lease that has ended says why in its stream, so a call that finds it so is no news. */
static void finish_call(struct loop *loop, struct sinkd_call *call)
{
	struct sinkd_error error;

	if (sinkd_call_finish(call, &error) >= 0 || error.kind == SINKD_ERROR_WRONG_STATE ||
	    error.kind == SINKD_ERROR_NO_LEASE || error.kind == SINKD_ERROR_DAEMON_DIED ||
	    error.kind == SINKD_ERROR_NO_DAEMON || loop->recording->saver.ended)
		return;
	outcome_fail(&loop->recording->outcome, &error);
	loop->gave_up = loop->asked_to_end;
	ask_to_end(loop);
}

/* Any use of the client may take in a reply, after which its fd has nothing to announce. */
static bool has_finished_call(const struct loop *loop)
{
	return (loop->switching && sinkd_call_is_done(loop->switching)) ||
	       (loop->ending && sinkd_call_is_done(loop->ending));
}

static void finish_calls(struct loop *loop)
{
	if (loop->switching && sinkd_call_is_done(loop->switching)) {
		finish_call(loop, TAKE_PTR(loop->switching));
		if (loop->owes_ack)
			control_acknowledge(&loop->recording->control);
		loop->owes_ack = false;
	}
	if (loop->ending && sinkd_call_is_done(loop->ending))
		finish_call(loop, TAKE_PTR(loop->ending));
}

static uint64_t toggle_due(const struct loop *loop)
{
	const struct delay *delay = &loop->recording->options->delay;

	if (loop->switching || loop->toggles_done == delay->n_toggles)
		return USEC_INFINITY;
	return loop->began_usec + delay->toggles_usec[loop->toggles_done];
}

/* The daemon holds an owner to --duration and --max-size. A mere reader has to leave by itself. */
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
		      totals->gaps == 1 ? "" : "s");
}

/* Does what is due, and yields the timeout for poll. */
static int run_timers(struct loop *loop)
{
	uint64_t now = now_usec(CLOCK_MONOTONIC);

	if (loop->asked_to_end || loop->recording->saver.ended)
		return -1;
	if (now >= toggle_due(loop))
		switch_tracing(loop, loop->toggles_done++ % 2 == 0);
	if (now >= leave_due(loop))
		ask_to_end(loop);
	if (now >= loop->progress_due_usec) {
		show_progress(loop, now);
		loop->progress_due_usec = now + PROGRESS_INTERVAL_USEC;
	}

	uint64_t due = MIN(MIN(toggle_due(loop), leave_due(loop)), loop->progress_due_usec);
	return due <= now ? 0 : (int)MIN((due - now) / USEC_PER_MSEC + 1, INT_MAX);
}

static void step(struct loop *loop)
{
	enum {
		SIGNALS,
		BUS,
		STREAM,
		COMMAND,
		CONTROL
	};
	struct recording *recording = loop->recording;
	int timeout = run_timers(loop);
	struct pollfd fds[] = {
		[SIGNALS] = {loop->signal_fd, POLLIN, 0},
		[BUS] = {loop->bus_lost ? -1 : sinkd_client_get_fd(recording->connection.client), POLLIN, 0},
		[STREAM] = {saver_get_fd(&recording->saver), POLLIN, 0},
		[COMMAND] = {workload_get_fd(&recording->workload), POLLIN, 0},
		[CONTROL] = {loop->switching ? -1 : recording->control.fd, POLLIN, 0},
	};
	struct signal_event signal;
	enum control_command command;

	if (poll(fds, ELEMENTSOF(fds), has_finished_call(loop) ? 0 : timeout) < 0)
		return;

	if (fds[STREAM].revents)
		(void)saver_pump(&recording->saver);
	if (fds[BUS].revents)
		loop->bus_lost = sinkd_client_dispatch(recording->connection.client, NULL) < 0;
	if (fds[SIGNALS].revents && signals_read(loop->signal_fd, &signal))
		on_signal(loop, &signal);
	if (fds[CONTROL].revents && control_read(&recording->control, &command))
		on_control(loop, command);
	if (fds[COMMAND].revents) {
		workload_reap(&recording->workload, &recording->outcome);
		loop->ended_with_command = !loop->asked_to_end;
		ask_to_end(loop);
	}
	finish_calls(loop);
}

/* With -S the stream is our own making, so it is for us to notice the lease's end. */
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

/* Whether the lease ended in a way that its user did not choose. */
static bool was_cut_short(const struct loop *loop)
{
	const struct recording *recording = loop->recording;
	const struct options *options = recording->options;
	const struct sinkd_totals *totals = &recording->outcome.totals;
	uint64_t held_usec = now_usec(CLOCK_REALTIME) - loop->granted_usec + DEADLINE_SLACK_USEC;

	switch (totals->reason) {
	case SINKD_REASON_NONE:
		return !totals->ended;
	case SINKD_REASON_RELEASED:
	case SINKD_REASON_TARGET_EXITED:
		return false;
	case SINKD_REASON_EXPIRED:
		return recording->owns_lease &&
		       (options->duration_usec == 0 || held_usec < options->duration_usec);
	case SINKD_REASON_BUDGET:
		return recording->owns_lease && options->max_size == 0;
	default:
		return true;
	}
}

static void conclude(struct loop *loop)
{
	struct recording *recording = loop->recording;
	struct outcome *outcome = &recording->outcome;

	progress_clear();
	saver_finish(&recording->saver);

	/* Whether the daemon saw the exit before our Release is a race, and of no interest. */
	if (loop->ended_with_command && options_trace_command(recording->options) &&
	    outcome->totals.reason == SINKD_REASON_RELEASED) {
		outcome->totals.reason = SINKD_REASON_TARGET_EXITED;
		outcome->end_message[0] = '\0';
	}
	outcome->cut_short = was_cut_short(loop);
	summary_print(outcome, recording->options);

	/* After an error of ours the lease is still live, and others may be waiting for its sinks. */
	if (!outcome->totals.ended)
		ask_to_end(loop);
	if (options_name_task(recording->options))
		dismiss_command(recording);
	else if (recording->workload.running && loop->signalled_usec == 0 &&
		 !recording->workload.terminated && outcome->totals.reason != SINKD_REASON_TARGET_EXITED)
		say("waiting for %s, which runs on untraced", recording->options->command[0]);
}

void loop_run(struct recording *recording)
{
	const struct options *options = recording->options;
	_cleanup_(watchdog_stop) struct watchdog watchdog = WATCHDOG_INIT;
	struct loop loop = {
		.recording = recording,
		.signal_fd = recording->connection.signal_fd,
		.toggles_done = options->delay.given && !options_start_late(options) ? 1 : 0,
		.began_usec = now_usec(CLOCK_MONOTONIC),
		.granted_usec = sinkd_lease_get_info(recording->lease)->since_usec,
	};

	if (recording->saver.output.is_stream)
		loop.signal_fd =
			watchdog_start(&watchdog, loop.signal_fd, workload_get_fd(&recording->workload));
	loop.progress_due_usec =
		progress_is_shown() ? loop.began_usec + PROGRESS_INTERVAL_USEC : USEC_INFINITY;
	for (end_snapshots_with_lease(&loop); !recording->saver.ended && !loop.gave_up;
	     end_snapshots_with_lease(&loop))
		step(&loop);
	conclude(&loop);

	/* Control commands are still answered, or a command that waits for its ack would never end. */
	while (recording->workload.running && !loop.gave_up)
		step(&loop);
	if (recording->workload.running && !recording->outcome.cut_short)
		recording->outcome.interrupted_by = loop.last_signal;
	sinkd_call_cancel(loop.switching);
	sinkd_call_cancel(loop.ending);
}
