/* SPDX-License-Identifier: MIT */
#include "precache.h"

#include <sys/mman.h>

#include "connection.h"

/* A CPU-wide one would copy every program on the machine. */
static bool is_running_flight_recorder(struct sinkd_lease *lease)
{
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = NULL;

	return sinkd_lease_get_details(lease, &details, NULL) >= 0 && details->flight_size > 0 &&
	       details->scope != SINKD_SCOPE_CPUS &&
	       sinkd_lease_get_info(lease)->state == SINKD_STATE_RUNNING;
}

/* A stream from now on begins with every mapping so far, and a writer caches the binaries that it sees. */
static int write_first_segment(struct sinkd_writer *writer, struct sinkd_error *error)
{
	const struct sinkd_frame *frame;
	int r;

	while ((r = sinkd_writer_next(writer, &frame, error)) > 0 && !frame->segment)
		continue;
	return r < 0 ? r : sinkd_writer_finish(writer, error);
}

void precache_binaries(struct sinkd_lease *lease, bool quietly)
{
	_cleanup_(sinkd_reader_freep) struct sinkd_reader *reader = NULL;
	_cleanup_close_ int scratch = memfd_create("scratch", MFD_CLOEXEC);
	struct sinkd_writer *writer = NULL;
	struct sinkd_error error;

	if (!is_running_flight_recorder(lease))
		return;

	bool failed = sinkd_lease_open_stream(lease, SINKD_FROM_NOW, &reader, &error) < 0 ||
		      sinkd_writer_new(reader, scratch, 0, &writer, &error) < 0 ||
		      write_first_segment(writer, &error) < 0;
	if (failed && !quietly)
		say("warning: cannot cache the target's binaries ahead of a snapshot: %s", error.message);
	else if (!failed && !quietly && *sinkd_writer_get_warning(writer))
		say("warning: %s", sinkd_writer_get_warning(writer));
	sinkd_writer_free(writer);
}
