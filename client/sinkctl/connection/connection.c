/* SPDX-License-Identifier: MIT */
#include "connection.h"

#include "agent.h"
#include "clock.h"

static void interrupt(struct signal_listener *listener, struct signal_event signal)
{
	if (signal.number != SIGUSR2)
		container_of(listener, struct connection, interrupter)->interrupted_by = signal.number;
}

/* A failure makes sd-event disable the source. */
static int on_bus(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata)
{
	struct connection *connection = userdata;

	return sinkd_client_dispatch(connection->client, &connection->lost);
}

int connection_open(struct connection *connection, const struct options *options, struct sinkd_error *error)
{
	connection->may_prompt = !options->no_ask_password && isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
	connection->interrupter.heard = interrupt;
	connection->listener = &connection->interrupter;

	int r = sinkd_client_new(&connection->client, error);
	if (r < 0)
		return r;

	r = sd_event_new(&connection->loop);
	if (r >= 0)
		r = signals_watch(connection->loop, &connection->listener);
	if (r >= 0)
		r = sd_event_add_io(connection->loop, NULL, sinkd_client_get_fd(connection->client), EPOLLIN,
				    on_bus, connection);
	return r < 0 ? error_set(error, SINKD_ERROR_FAILED, r, "cannot set up the event loop: %m") : 0;
}

void connection_done(struct connection *connection)
{
	connection_end_prompts(connection);
	sd_event_unref(TAKE_PTR(connection->loop));
	sinkd_client_free(TAKE_PTR(connection->client));
}

int connection_step(struct connection *connection, uint64_t timeout_usec, struct sinkd_error *error)
{
	int r = connection->lost.code < 0 ? 0 : sd_event_run(connection->loop, timeout_usec);
	if (r < 0)
		return error_set(error, SINKD_ERROR_FAILED, r, "cannot wait for sinkd: %m");
	if (connection->interrupted_by > 0)
		return error_set(error, SINKD_ERROR_AGAIN, -EINTR, "interrupted by SIG%s",
				 sigabbrev_np(connection->interrupted_by));
	if (connection->lost.code < 0)
		*error = connection->lost;
	return connection->lost.code;
}

int connection_await(struct connection *connection, struct sinkd_call *call, struct sinkd_error *error)
{
	while (!sinkd_call_is_done(call)) {
		int r = connection_step(connection, USEC_INFINITY, error);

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
	if (connection->client)
		sinkd_client_set_interactive(connection->client, false);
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
