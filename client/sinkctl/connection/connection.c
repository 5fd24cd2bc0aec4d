/* SPDX-License-Identifier: MIT */
#include "connection.h"

#include <poll.h>
#include <signal.h>

#include "agent.h"
#include "signals.h"

int connection_open(struct connection *connection, const struct options *options, struct sinkd_error *error)
{
	connection->may_prompt = !options->no_ask_password && isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
	connection->signal_fd = signals_open(error);
	if (connection->signal_fd < 0)
		return connection->signal_fd;
	return sinkd_client_new(&connection->client, error);
}

void connection_done(struct connection *connection)
{
	connection_end_prompts(connection);
	sinkd_client_free(TAKE_PTR(connection->client));
	closep(&connection->signal_fd);
}

int connection_step(struct connection *connection, struct sinkd_error *error)
{
	struct pollfd fds[] = {
		{.fd = connection->signal_fd, .events = POLLIN},
		{.fd = sinkd_client_get_fd(connection->client), .events = POLLIN},
	};
	struct signal_event signal;

	if (poll(fds, ELEMENTSOF(fds), -1) < 0 && errno != EINTR)
		return error_set(error, SINKD_ERROR_FAILED, negative_errno(), "cannot wait for sinkd: %m");

	if (fds[0].revents && signals_read(connection->signal_fd, &signal) && signal.number != SIGUSR2) {
		connection->interrupted_by = signal.number;
		return error_set(error, SINKD_ERROR_AGAIN, -EINTR, "interrupted by SIG%s",
				 sigabbrev_np(signal.number));
	}
	return sinkd_client_dispatch(connection->client, error);
}

int connection_await(struct connection *connection, struct sinkd_call *call, struct sinkd_error *error)
{
	while (!sinkd_call_is_done(call)) {
		int r = connection_step(connection, error);

		/* A call that failed along with the bus has the better message. */
		if (r == -EINTR || (r < 0 && !sinkd_call_is_done(call))) {
			sinkd_call_cancel(call);
			return r;
		}
	}
	return 0;
}

int connection_complete(struct connection *connection, struct sinkd_call *call, struct sinkd_error *error)
{
	int r = connection_await(connection, call, error);

	return r < 0 ? r : sinkd_call_finish(call, error);
}

/* The agent is started only after a refusal, so that a permitted user never waits for it. */
bool connection_escalate(struct connection *connection, const struct sinkd_error *error)
{
	if (error->kind != SINKD_ERROR_DENIED || error->code != -ENOKEY || !connection->may_prompt)
		return false;
	connection->may_prompt = false;
	connection->agent = agent_start();
	sinkd_client_set_interactive(connection->client, true);
	return true;
}

void connection_end_prompts(struct connection *connection)
{
	agent_stop(TAKE_PTR(connection->agent));
}

int connection_find_lease(struct connection *connection, const char *id_or_name, struct sinkd_lease **ret,
			  struct sinkd_error *error)
{
	struct sinkd_call *call = sinkd_find_lease_async(connection->client, id_or_name);

	int r = connection_await(connection, call, error);
	return r < 0 ? r : sinkd_call_finish_lease(call, ret, error);
}

int connection_report(const struct connection *connection, const struct sinkd_error *error)
{
	int status = report_error(error);

	return connection->interrupted_by > 0 ? STATUS_SIGNAL + connection->interrupted_by : status;
}

int fetch_status(struct sinkd_status **ret, struct sinkd_error *error)
{
	_cleanup_(sinkd_client_freep) struct sinkd_client *client = NULL;

	int r = sinkd_client_new(&client, error);
	return r < 0 ? r : sinkd_get_status(client, ret, error);
}
