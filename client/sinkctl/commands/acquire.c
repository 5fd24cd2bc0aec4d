/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <sys/mman.h>

#include "commands.h"
#include "describe.h"
#include "request.h"

static int acquire(struct connection *connection, const struct options *options, struct sinkd_lease **ret,
		   struct sinkd_error *error)
{
	_cleanup_(sinkd_request_freep) struct sinkd_request *request = NULL;

	int r = request_from_options(options, &request, error);
	if (r >= 0)
		r = connection_open(connection, options, error);
	if (r < 0)
		return r;

	sinkd_request_set_detach(request, true);
	sinkd_request_set_start(request, !options->no_start);
	return request_acquire(connection, options, request, ret, error);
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

/* A flight recorder's snapshot is often taken after the target has died, and a container's files die with it.
 */
static void cache_binaries(struct sinkd_lease *lease)
{
	_cleanup_(sinkd_reader_freep) struct sinkd_reader *reader = NULL;
	_cleanup_close_ int scratch = memfd_create("scratch", MFD_CLOEXEC);
	struct sinkd_writer *writer = NULL;
	struct sinkd_error error;

	if (sinkd_lease_open_stream(lease, SINKD_FROM_NOW, &reader, &error) < 0 ||
	    sinkd_writer_new(reader, scratch, 0, &writer, &error) < 0 ||
	    write_first_segment(writer, &error) < 0)
		say("warning: cannot cache the target's binaries ahead of a snapshot: %s", error.message);
	else if (*sinkd_writer_get_warning(writer))
		say("warning: %s", sinkd_writer_get_warning(writer));
	sinkd_writer_free(writer);
}

int command_acquire(const struct options *options)
{
	_cleanup_(connection_done) struct connection connection = {0};
	_cleanup_(sinkd_lease_freep) struct sinkd_lease *lease = NULL;
	struct sinkd_error error;

	if (acquire(&connection, options, &lease, &error) < 0) {
		/* A detached lease would stay in the queue after sinkctl exits, and nobody has seen its id.
		 */
		if (lease)
			(void)sinkd_lease_discard(lease, NULL);
		return connection_report(&connection, &error);
	}

	const struct sinkd_lease_info *info = sinkd_lease_get_info(lease);
	if (options->flight_size > 0 && !options_cpu_wide(options) && info->state == SINKD_STATE_RUNNING)
		cache_binaries(lease);
	if (options->json)
		return json_print(json_from_lease(info), JSON_INDENT(2));
	if (isatty(STDERR_FILENO))
		say("%s", DESCRIBE(lease, info));
	(void)printf("%" PRIu64 "\n", info->id);
	return STATUS_OK;
}
