/* SPDX-License-Identifier: MIT */
#include "call.h"
#include "monitor.h"

int sinkd_client_new(struct sinkd_client **ret, struct sinkd_error *error)
{
	_cleanup_(client_unrefp) struct sinkd_client *client = calloc(1, sizeof(*client));
	if (!client)
		return report_oom(error);

	client->refs = 1;
	TAILQ_INIT(&client->calls);
	int r = connection_open(&client->connection, error);
	if (r < 0)
		return r;

	client_rearm(client);
	*ret = TAKE_PTR(client);
	return 0;
}

void sinkd_client_free(struct sinkd_client *client)
{
	if (!client)
		return;
	monitor_stop(client);
	client_unref(client);
}

void sinkd_client_set_interactive(struct sinkd_client *client, bool interactive)
{
	client->connection.interactive = interactive;
}

int sinkd_client_get_fd(const struct sinkd_client *client)
{
	return client->connection.epoll_fd;
}
