/* SPDX-License-Identifier: MIT */
#include "snapshots.h"

#include <fcntl.h>

#include "connection.h"
#include "units.h"

#define READ_SIZE (256 * KIB)

int snapshots_open(struct snapshots *snapshots, uint64_t size_max, struct sinkd_reader **ret,
		   struct sinkd_error *error)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_set(error, SINKD_ERROR_FAILED, negative_errno(), "cannot make a pipe: %m");
	snapshots->feed_fd = ends[1];
	snapshots->merge.size_max = size_max;

	int r = sinkd_reader_new(ends[0], ret, error);
	closep(&ends[0]);
	if (r >= 0)
		sinkd_reader_set_local(*ret);
	return r;
}

void snapshots_done(struct snapshots *snapshots)
{
	closep(&snapshots->feed_fd);
}

/* sinkctl holds both ends of the pipe, so it has to alternate between writing and reading. */
static int feed(const struct snapshots *snapshots, const struct buffer *stream, struct saver *saver)
{
	for (size_t fed = 0; fed < stream->size && !saver->ended;) {
		ssize_t n = write(snapshots->feed_fd, stream->data + fed, stream->size - fed);
		if (n < 0)
			return negative_errno();

		fed += (size_t)n;
		while (saver_pump(saver))
			;
	}
	return stream->error;
}

/* A snapshot fits in memory, since it is no larger than the flight recorder's log. */
static int read_all(int fd, struct buffer *buffer)
{
	for (;;) {
		uint8_t *room = buffer_extend(buffer, READ_SIZE);
		if (!room)
			return -ENOMEM;

		ssize_t n = read(fd, room, READ_SIZE);
		buffer->size -= READ_SIZE - (size_t)MAX(n, 0);
		if (n <= 0)
			return n < 0 ? negative_errno() : 0;
	}
}

void snapshots_take(struct snapshots *snapshots, struct sinkd_lease *lease, struct saver *saver)
{
	_cleanup_(sinkd_reader_freep) struct sinkd_reader *reader = NULL;
	_cleanup_buffer_ struct buffer snapshot = {0}, stream = {0};
	uint64_t bytes_before = snapshots->merge.totals.bytes;
	struct sinkd_error error;

	if (sinkd_lease_snapshot(lease, &reader, &error) < 0) {
		outcome_fail(saver->outcome, &error);
		return;
	}

	int r = read_all(sinkd_reader_get_fd(reader), &snapshot);
	if (r >= 0)
		r = merge_add(&snapshots->merge, &snapshot, &stream);
	if (r >= 0)
		r = feed(snapshots, &stream, saver);
	if (r < 0) {
		error_format(&error, SINKD_ERROR_CUT_SHORT, r, "cannot save a snapshot: %m");
		outcome_fail(saver->outcome, &error);
		return;
	}
	say("snapshot %zu: %s of new trace", snapshots->merge.n_snapshots,
	    SIZE_TEXT(snapshots->merge.totals.bytes - bytes_before));
}

void snapshots_end(struct snapshots *snapshots, struct sinkd_lease *lease, struct saver *saver)
{
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = NULL;
	_cleanup_buffer_ struct buffer stream = {0};

	(void)sinkd_lease_get_details(lease, &details, NULL);
	/* Other such endings show in END's reason, but only the daemon knows whose time or budget ran out. */
	snapshots->merge.owes_cut_short = details && details->gaps_by_cause[SINKD_GAP_CUT_SHORT] > 0;
	saver->outcome->snapshots_missed = snapshots->merge.n_snapshots == 0;
	merge_end(&snapshots->merge, sinkd_lease_get_info(lease)->reason, details ? details->message : NULL,
		  &stream);

	/* Without END the saver finds the stream cut short, and says so. */
	(void)feed(snapshots, &stream, saver);
	closep(&snapshots->feed_fd);
	while (saver_pump(saver))
		;
}
