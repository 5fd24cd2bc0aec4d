/* SPDX-License-Identifier: MIT */
/* attach and snapshot, which differ only in the stream that they ask for. */
#include "commands.h"
#include "run.h"
#include "verbose.h"

static int set_up(struct recording *recording, struct sinkd_error *error)
{
	const struct options *options = recording->options;
	enum sinkd_from from = options->from_now ? SINKD_FROM_NOW : SINKD_FROM_OLDEST;

	int r = connection_find_lease(&recording->connection, options->operand, &recording->lease, error);
	if (r < 0)
		return r;
	if (options->verbosity > 0)
		verbose_print_lease(recording->lease);

	do
		r = recording_save(recording,
				   options->syntax == SYNTAX_SNAPSHOT
					   ? sinkd_lease_snapshot_async(recording->lease)
					   : sinkd_lease_open_stream_async(recording->lease, from),
				   error);
	while (r < 0 && connection_escalate(&recording->connection, error));
	connection_end_prompts(&recording->connection);
	return r;
}

int command_attach(const struct options *options)
{
	return recording_run(options, set_up);
}
