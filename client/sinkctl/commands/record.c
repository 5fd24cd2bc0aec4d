/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "commands.h"
#include "request.h"
#include "run.h"
#include "verbose.h"

/*
 * A held command leaves no trace before its exec, so its lease can start with the grant, which saves a call.
 * A background lease does not: if it stepped aside after that, --wait would no longer limit its wait.
 */
static bool starts_with_grant(const struct options *options)
{
	return options_trace_command(options) && !options_start_late(options) &&
	       options->priority != SINKD_PRIORITY_BACKGROUND;
}

static int hold_command(struct recording *recording, struct sinkd_request *request, struct sinkd_error *error)
{
	const struct options *options = recording->options;

	int r = workload_hold(&recording->workload, options->command,
			      output_is_stdout(&recording->saver.output), error);
	if (r < 0 || !options_trace_command(options))
		return r;

	sinkd_request_set_launch(request, recording->workload.launch);
	/* With -D, Start comes after the command's exec, so tracing must not wait for one. */
	if (options_start_late(options))
		sinkd_request_set_on_exec(request, false);
	if (starts_with_grant(options))
		sinkd_request_set_start(request, true);
	return 0;
}

static int lease_sinks(struct recording *recording, struct sinkd_error *error)
{
	_cleanup_(sinkd_request_freep) struct sinkd_request *request = NULL;
	const struct options *options = recording->options;

	int r = request_from_options(options, &request, error);
	if (r >= 0 && options->command)
		r = hold_command(recording, request, error);
	if (r >= 0)
		r = request_acquire(&recording->connection, options, request, &recording->lease, error);
	recording->owns_lease = recording->lease && !sinkd_lease_is_shared(recording->lease);
	return r;
}

static int open_stream(struct recording *recording, struct sinkd_error *error)
{
	struct sinkd_reader *reader;

	if (options_save_only_kept(recording->options))
		return 0;
	if (!recording->options->snapshots)
		return recording_save(
			recording, sinkd_lease_open_stream_async(recording->lease, SINKD_FROM_OLDEST), error);

	int r = snapshots_open(&recording->snapshots, options_snapshot_size(recording->options), &reader,
			       error);
	return r < 0 ? r : saver_begin(&recording->saver, reader, recording->options, error);
}

/* Start returns at once if a background lease has stepped aside, and the command must not run untraced. */
static int await_tracing(struct recording *recording, struct sinkd_error *error)
{
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = NULL;

	int r = request_await(&recording->connection, recording->lease, SINKD_STATE_RUNNING, error);
	if (r < 0 || sinkd_lease_get_info(recording->lease)->state != SINKD_STATE_ENDED)
		return r;

	r = sinkd_lease_get_details(recording->lease, &details, error);
	if (r < 0)
		return r;
	/* Another target may have been traced for a moment before it ended, which is worth saving. */
	if (details->chunks > 0 && !options_trace_command(recording->options))
		return 0;
	return error_set(error, details->error ?: SINKD_ERROR_BUSY, -EALREADY,
			 "the lease ended before %s could start (%s)%s%s", recording->options->command[0],
			 sinkd_reason_name(sinkd_lease_get_info(recording->lease)->reason),
			 *details->message ? ": " : "", details->message);
}

static int start_tracing(struct recording *recording, struct sinkd_error *error)
{
	if (!recording->owns_lease) {
		say("sharing lease %" PRIu64, sinkd_lease_get_info(recording->lease)->id);
		return 0;
	}
	if (options_start_late(recording->options))
		return 0;
	if (starts_with_grant(recording->options))
		return await_tracing(recording, error);

	int r = connection_complete(&recording->connection, sinkd_lease_start_async(recording->lease), error);
	if (recording->options->command)
		return r < 0 ? r : await_tracing(recording, error);
	/* If the lease has ended already and there is no command to hold back, save what its stream has. */
	return r < 0 && error->kind == SINKD_ERROR_WRONG_STATE ? 0 : r;
}

static int set_up(struct recording *recording, struct sinkd_error *error)
{
	int r = lease_sinks(recording, error);

	if (r >= 0 && recording->options->verbosity > 0)
		verbose_print_lease(recording->lease);
	if (r >= 0)
		r = open_stream(recording, error);
	/* CPU-wide trace includes sinkctl, so its work on the whole machine's binaries comes before the
	 * start. */
	if (r >= 0 && options_cpu_wide(recording->options) && recording->owns_lease &&
	    recording->saver.reader && !recording->options->snapshots && !recording->saver.output.is_stream)
		r = recording_await_description(recording, error);
	if (r >= 0)
		r = start_tracing(recording, error);
	/* Revoked or released before it began: like a busy sink, that leaves the command unrun. */
	if (r < 0 && error->kind == SINKD_ERROR_WRONG_STATE)
		error->kind = SINKD_ERROR_BUSY;
	if (options_trace_command(recording->options) &&
	    triggers_watch_functions(&recording->options->triggers))
		recording->workload.watcher = recording->lease;
	return r < 0 ? r : workload_run(&recording->workload, &recording->outcome, error);
}

int command_record(const struct options *options)
{
	return recording_run(options, set_up);
}
