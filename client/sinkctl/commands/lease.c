/* SPDX-License-Identifier: MIT */
/* The subcommands that make one call on one lease. */
#include "commands.h"
#include "connection.h"

typedef struct sinkd_call *lease_method(struct sinkd_lease *lease);

static int call_lease(const struct options *options, lease_method *method)
{
	_cleanup_(connection_done) struct connection connection = CONNECTION_INIT;
	_cleanup_(sinkd_lease_freep) struct sinkd_lease *lease = NULL;
	struct sinkd_error error;
	int r;

	if (connection_open(&connection, options, &error) < 0 ||
	    connection_find_lease(&connection, options->operand, &lease, &error) < 0)
		return connection_report(&connection, &error);

	do
		r = connection_complete(&connection, method(lease), &error);
	while (r < 0 && connection_escalate(&connection, &error));
	return r < 0 ? connection_report(&connection, &error) : STATUS_OK;
}

int command_start(const struct options *options)
{
	return call_lease(options, sinkd_lease_start_async);
}

int command_stop(const struct options *options)
{
	return call_lease(options, sinkd_lease_stop_async);
}

int command_renew(const struct options *options)
{
	return call_lease(options, sinkd_lease_renew_async);
}

int command_release(const struct options *options)
{
	return call_lease(options, sinkd_lease_release_async);
}

int command_discard(const struct options *options)
{
	return call_lease(options, sinkd_lease_discard_async);
}

int command_revoke(const struct options *options)
{
	return call_lease(options, sinkd_lease_revoke_async);
}
