/* SPDX-License-Identifier: MIT */
#include "run.h"

#include "clock.h"
#include "loop.h"

static void recording_done(struct recording *recording)
{
	workload_done(&recording->workload);
	saver_done(&recording->saver);
	snapshots_done(&recording->snapshots);
	control_done(&recording->control);
	sinkd_lease_free(recording->lease);
	connection_done(&recording->connection);
	outcome_done(&recording->outcome);
}

int recording_save(struct recording *recording, struct sinkd_call *call, struct sinkd_error *error)
{
	struct sinkd_reader *reader;

	int r = connection_await(&recording->connection, call, error);
	if (r >= 0)
		r = sinkd_call_finish_reader(call, &reader, error);
	return r < 0 ? r : saver_begin(&recording->saver, reader, recording->options, error);
}

static int on_stream(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *saver)
{
	(void)saver_pump(saver);
	return 0;
}

int recording_await_description(struct recording *recording, struct sinkd_error *error)
{
	_cleanup_(sd_event_source_unrefp) sd_event_source *source = NULL;
	struct saver *saver = &recording->saver;

	int r = sd_event_add_io(recording->connection.loop, &source, sinkd_reader_get_fd(saver->reader),
				EPOLLIN, on_stream, saver);
	if (r < 0)
		return error_set(error, SINKD_ERROR_FAILED, r, "cannot wait for the trace: %m");
	while (r >= 0 && !saver->described && !saver->ended)
		r = connection_step(&recording->connection, USEC_INFINITY, error);
	return r;
}

static int prepare(struct recording *recording, struct sinkd_error *error)
{
	const struct options *options = recording->options;
	struct failure failure;

	if (control_open(&recording->control, &options->control, &failure) < 0)
		return error_from_failure(error, &failure);

	recording->saver.output.with_kcore = options->kcore;
	int r = output_prepare(&recording->saver.output, options->output, error);
	if (r >= 0 && recording->saver.output.is_stream && options_save_kept(options))
		r = error_set(
			error, SINKD_ERROR_INVALID, -EINVAL,
			"each kept snapshot needs a file of its own, so they cannot go to %s: give -o a file's name",
			recording->saver.output.name);
	/* A FIFO's reader may be slow to come: wait now, with no sink held and Ctrl-C still working. */
	if (r >= 0 && recording->saver.output.is_stream)
		r = output_open(&recording->saver.output, error);
	if (r >= 0)
		r = connection_open(&recording->connection, options, error);
	/*
	 * The kernel patches its code when events open, so --kcore best copies it after the grant. But that
	 * takes seconds, which must not come out of --duration, or keep a running session's stream waiting.
	 */
	if (r >= 0 && options->kcore && !options_save_only_kept(options) &&
	    (options->duration_usec > 0 || options->syntax != SYNTAX_RECORD))
		r = output_open(&recording->saver.output, error);
	return r;
}

static void run(struct recording *recording, recording_setup *setup)
{
	struct outcome *outcome = &recording->outcome;
	struct sinkd_error error;

	int r = prepare(recording, &error);
	if (r >= 0)
		r = setup(recording, &error);
	if (recording->lease)
		outcome->lease_id = sinkd_lease_get_info(recording->lease)->id;
	if (r < 0) {
		outcome->interrupted_by = recording->connection.interrupted_by;
		if (recording->owns_lease && error.kind != SINKD_ERROR_EXEC &&
		    error.kind != SINKD_ERROR_DAEMON_DIED)
			outcome->totals.reason = sinkd_lease_get_info(recording->lease)->reason;
		if (error.kind == SINKD_ERROR_BUSY && error.code == -ETIMEDOUT)
			outcome->totals.reason = SINKD_REASON_TIMED_OUT;
		outcome_fail(outcome, &error);
		return;
	}

	/* The command is running by now, so carry on even if the file has to keep its temporary name. */
	if (output_commit(&recording->saver.output, &error) < 0)
		outcome_fail(outcome, &error);
	loop_run(recording);
}

int recording_run(const struct options *options, recording_setup *setup)
{
	_cleanup_(recording_done) struct recording recording = {
		.options = options,
		.saver = {.outcome = &recording.outcome, .output.fd = -1},
		.control = {.fd = -1, .ack_fd = -1},
		.snapshots.feed_fd = -1,
	};
	_cleanup_close_ int summary_fd = -1;
	struct sinkd_error error;

	if (outcome_open_summary(options, &summary_fd, &error) < 0)
		return report_error(&error);
	run(&recording, setup);
	return outcome_conclude(&recording.outcome, options, summary_fd);
}

int recording_refuse(const struct options *options, const struct sinkd_error *error)
{
	_cleanup_(outcome_done) struct outcome outcome = {0};
	_cleanup_close_ int summary_fd = -1;
	struct sinkd_error summary_error;

	outcome_fail(&outcome, error);
	if (outcome_open_summary(options, &summary_fd, &summary_error) < 0)
		outcome_fail(&outcome, &summary_error);
	return outcome_conclude(&outcome, options, summary_fd);
}
