/* SPDX-License-Identifier: MIT */
/* attach and snapshot, which differ only in the stream that they ask for. */
#include "commands.h"
#include "recording.h"

typedef struct sinkd_call *stream_opener(const struct recording *recording);

static int set_up(struct recording *recording, stream_opener *open_stream, struct sinkd_error *error)
{
	int r = connection_find_lease(&recording->connection, recording->options->operand, &recording->lease,
				      error);
	if (r < 0)
		return r;

	do
		r = recording_save(recording, open_stream(recording), error);
	while (r < 0 && connection_escalate(&recording->connection, error));
	connection_end_prompts(&recording->connection);
	return r;
}

static struct sinkd_call *open_live(const struct recording *recording)
{
	return sinkd_lease_open_stream_async(
		recording->lease, recording->options->from_now ? SINKD_FROM_NOW : SINKD_FROM_OLDEST);
}

static int set_up_attach(struct recording *recording, struct sinkd_error *error)
{
	return set_up(recording, open_live, error);
}

int command_attach(const struct options *options)
{
	return recording_main(options, set_up_attach);
}

static struct sinkd_call *open_snapshot(const struct recording *recording)
{
	return sinkd_lease_snapshot_async(recording->lease);
}

static int set_up_snapshot(struct recording *recording, struct sinkd_error *error)
{
	return set_up(recording, open_snapshot, error);
}

int command_snapshot(const struct options *options)
{
	return recording_main(options, set_up_snapshot);
}
