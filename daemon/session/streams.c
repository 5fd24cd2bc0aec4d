/* SPDX-License-Identifier: MIT */
/* Handing out a lease's streams, within the limits. */
#include <inttypes.h>

#include "internal.h"

/*
 * dbus-daemon stops reading from us while 64 of our fds wait in its queues, so clients that do not read
 * their socket could stall everyone. Half of what we allow is kept for uids that have none waiting.
 */
#define UNRECEIVED_MAX 48U
#define UNRECEIVED_PER_UID_MAX 12U
#define UNRECEIVED_PER_CONNECTION_MAX 8U

int broker_check_stream_room(const struct broker *broker, const struct caller *caller,
			     struct failure *failure)
{
	struct reader_census census = {0};
	const struct lease *lease;

	TAILQ_FOREACH(lease, &broker->leases, link)
		delivery_count(&lease->delivery, caller, &census);

	unsigned all_max = census.unreceived_of_uid == 0 ? UNRECEIVED_MAX : UNRECEIVED_MAX / 2;
	if (census.unreceived >= all_max || census.unreceived_of_uid >= UNRECEIVED_PER_UID_MAX ||
	    census.unreceived_of_caller >= UNRECEIVED_PER_CONNECTION_MAX)
		return fail(
			failure, -ENOBUFS,
			"%u streams, %u of them yours, have been opened and never read; read from them or close them",
			census.unreceived, census.unreceived_of_uid);
	return 0;
}

int lease_open_stream(struct lease *lease, const struct stream_request *request, struct failure *failure)
{
	const struct limits *limits =
		broker_limits(lease->broker, caller_uid(request->caller), request->exempt);
	struct reader_setup setup = {
		.caller = request->caller,
		.start = lease_has_guest(lease, request->caller) ? READER_FROM_NOW : request->start,
		.ledger = lease->broker->ledger,
		.readers_max = limits->readers,
		.memory_max = limits->memory,
	};
	struct reader *reader;
	int fd;

	int r = broker_check_stream_room(lease->broker, request->caller, failure);
	if (r < 0)
		return r;
	r = delivery_add_reader(&lease->delivery, &setup, &reader, &fd);
	if (r == -EDQUOT)
		return fail(failure, r,
			    "you have %" PRIu64
			    " streams open, which is your limit; close one, or have \"readers\" raised "
			    "in sinkd.json",
			    limits->readers);
	if (r < 0)
		return fail(failure, r, "cannot open a stream: %m");

	if (lease->phase == PHASE_ENDED)
		reader_finish(reader, lease->reason, lease->cause.message);
	else if (request->snapshot)
		reader_finish(reader, SINKD_REASON_NONE, NULL);
	delivery_update(&lease->delivery);
	return fd;
}

void lease_close_streams(struct lease *lease, const struct caller *caller)
{
	delivery_finish(&lease->delivery, caller, SINKD_REASON_NONE, NULL);
}
