/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "commands.h"
#include "describe.h"
#include "precache.h"
#include "request.h"

/* A lease that sinkd has ended itself is gone. Any other may be waiting for us in its next run. */
static bool find_again(struct connection *connection, struct sinkd_lease **lease)
{
	const struct sinkd_lease_info *info = sinkd_lease_get_info(*lease);
	struct sinkd_lease *found;
	struct sinkd_error error;
	char id[24];

	(void)snprintf(id, sizeof(id), "%" PRIu64, info->id);
	if (info->reason == SINKD_REASON_SHUTDOWN ||
	    connection_find_lease(connection, id, &found, &error) < 0)
		return false;
	sinkd_lease_free(*lease);
	*lease = found;
	return true;
}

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
	r = request_acquire(connection, options, request, ret, error);
	while (r < 0 && error->kind == SINKD_ERROR_DAEMON_DIED && *ret && find_again(connection, ret))
		r = request_await(connection, *ret, SINKD_STATE_READY, error);
	return r;
}

int command_acquire(const struct options *options)
{
	_cleanup_(connection_done) struct connection connection = {0};
	_cleanup_(sinkd_lease_freep) struct sinkd_lease *lease = NULL;
	struct sinkd_error error;

	if (acquire(&connection, options, &lease, &error) < 0) {
		/* The lease would stay in the queue after sinkctl exits, and nobody has seen its id. */
		if (lease)
			(void)sinkd_lease_discard(lease, NULL);
		return connection_report(&connection, &error);
	}

	if (options->flight_size > 0 || options->triggers.count > 0)
		precache_binaries(lease, false);

	const struct sinkd_lease_info *info = sinkd_lease_get_info(lease);
	if (options->json)
		return json_print(json_from_lease(info), JSON_INDENT(2));
	if (isatty(STDERR_FILENO))
		say("%s", DESCRIBE(lease, info));
	(void)printf("%" PRIu64 "\n", info->id);
	return STATUS_OK;
}
