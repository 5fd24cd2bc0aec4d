/* SPDX-License-Identifier: MIT */
/* attach and snapshot, which differ only in the streams that they ask for. */
#include <inttypes.h>

#include "commands.h"
#include "run.h"
#include "verbose.h"

static struct sinkd_call *ask_for_stream(const struct options *options, struct sinkd_lease *lease)
{
	if (options->syntax != SYNTAX_SNAPSHOT)
		return sinkd_lease_open_stream_async(lease,
						     options->from_now ? SINKD_FROM_NOW : SINKD_FROM_OLDEST);
	return options->kept ? sinkd_lease_open_kept_async(lease, options->kept_number)
			     : sinkd_lease_snapshot_async(lease);
}

/* This also shows whether the user may read the lease, while polkit can still prompt. */
static int check_for_triggers(struct recording *recording, struct sinkd_error *error)
{
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = NULL;
	struct sinkd_call *call = sinkd_lease_get_details_async(recording->lease);

	int r = connection_await(&recording->connection, call, error);
	if (r >= 0)
		r = sinkd_call_finish_details(call, &details, error);
	if (r >= 0 && details->n_triggers == 0)
		return error_set(error, SINKD_ERROR_INVALID, -EINVAL,
				 "lease %" PRIu64
				 " has no trigger; leave out --kept, or acquire it with --trigger",
				 sinkd_lease_get_info(recording->lease)->id);
	return r;
}

static void mention_kept(struct sinkd_lease *lease)
{
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = NULL;

	if (sinkd_lease_get_details(lease, &details, NULL) >= 0 && details->n_snapshots > 0)
		say("this is the trace as it is now; --kept fetches the %zu snapshot%s that triggers have kept",
		    details->n_snapshots, plural(details->n_snapshots));
}

static int set_up(struct recording *recording, struct sinkd_error *error)
{
	const struct options *options = recording->options;

	int r = connection_find_lease(&recording->connection, options->operand, &recording->lease, error);
	if (r < 0)
		return r;
	if (options->verbosity > 0)
		verbose_print_lease(recording->lease);

	do
		r = options_save_kept(options)
			    ? check_for_triggers(recording, error)
			    : recording_save(recording, ask_for_stream(options, recording->lease), error);
	while (r < 0 && connection_escalate(&recording->connection, error));
	connection_end_prompts(&recording->connection);
	if (r >= 0 && options->syntax == SYNTAX_SNAPSHOT && !options->kept && !options->quiet)
		mention_kept(recording->lease);
	return r;
}

int command_attach(const struct options *options)
{
	return recording_run(options, set_up);
}
