/* SPDX-License-Identifier: MIT */
/* The subcommands that make one call on one lease. */
#include "commands.h"
#include "connection.h"
#include "precache.h"

int command_call(const struct options *options, lease_method *method)
{
	_cleanup_(connection_done) struct connection connection = {0};
	_cleanup_(sinkd_lease_freep) struct sinkd_lease *lease = NULL;
	struct sinkd_error error;
	int r;

	if (connection_open(&connection, options, &error) < 0 ||
	    connection_find_lease(&connection, options->operand, &lease, &error) < 0)
		return connection_report(&connection, &error);

	do
		r = connection_complete(&connection, method(lease), &error);
	while (r < 0 && connection_escalate(&connection, &error));
	if (r < 0)
		return connection_report(&connection, &error);

	connection_end_prompts(&connection);
	if (method == sinkd_lease_start_async)
		precache_binaries(lease, false);
	return STATUS_OK;
}
