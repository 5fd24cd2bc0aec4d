/* SPDX-License-Identifier: MIT */
#include "call.h"

#include "clock.h"

struct sinkd_call *call_new(struct sinkd_client *client, enum call_yield yield)
{
	struct sinkd_call *call = malloc(sizeof(*call));
	if (!call)
		return NULL;

	*call = (struct sinkd_call){.client = client_ref(client), .yield = yield};
	TAILQ_INSERT_TAIL(&client->calls, call, link);
	return call;
}

static void call_free(struct sinkd_call *call)
{
	struct sinkd_client *client = call->client;
	bool holds_client = !call->abandoned;

	TAILQ_REMOVE(&client->calls, call, link);
	sd_bus_message_unref(call->unsent);
	sd_bus_slot_unref(call->slot);
	if (call->lease)
		call->drop_lease(call->lease);
	sinkd_reader_free(call->reader);
	sinkd_details_free(call->details);
	sinkd_status_free(call->status);
	free(call->sought);
	free(call);

	if (holds_client) {
		client_rearm(client);
		client_unref(client);
	}
}

int call_complete(struct sinkd_call *call)
{
	call->done = true;
	call->poll = NULL;
	call->slot = sd_bus_slot_unref(call->slot);
	call->unsent = sd_bus_message_unref(call->unsent);
	return 0;
}

/* Fails the call if the result is an error. Unless the step has reported a cause, sd-bus is blamed. */
static void settle(struct sinkd_call *call, int result)
{
	if (result >= 0)
		return;
	(void)bus_report_errno(error_first(&call->error), result);
	(void)call_complete(call);
}

static int on_reply(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
	struct sinkd_call *call = userdata;
	const sd_bus_error *failure = sd_bus_message_get_error(reply);
	call_step_fn step_if_abandoned = TAKE_PTR(call->step_if_abandoned);

	call->slot = sd_bus_slot_unref(call->slot);
	if (call->abandoned) {
		if (!failure)
			(void)step_if_abandoned(call, reply);
		call_free(call);
	} else if (failure) {
		settle(call, bus_report_error(&call->error, failure, call->callee));
	} else {
		settle(call, call->step ? call->step(call, reply) : call_complete(call));
	}
	return 0;
}

static int send_now(struct sinkd_call *call)
{
	_cleanup_message_ sd_bus_message *message = TAKE_PTR(call->unsent);

	return sd_bus_call_async(call->client->connection.bus, &call->slot, message, on_reply, call,
				 connection_timeout_usec(message));
}

int call_send(struct sinkd_call *call, sd_bus_message *message, call_step_fn step)
{
	if (call->client->connection.lost)
		return -ECONNRESET;

	call->step = step;
	call->unsent = sd_bus_message_ref(message);
	return sd_bus_is_ready(call->client->connection.bus) > 0 ? send_now(call) : 0;
}

int call_get_properties(struct sinkd_call *call, const char *destination, const char *path,
			const char *interface, call_step_fn step)
{
	_cleanup_message_ sd_bus_message *message = NULL;

	int r = connection_new_message(&call->client->connection, destination, path, BUS_PROPERTIES, "GetAll",
				       &message);
	if (r >= 0)
		r = sd_bus_message_append(message, "s", interface);
	return r < 0 ? r : call_send(call, message, step);
}

int call_get_objects(struct sinkd_call *call, call_step_fn step)
{
	_cleanup_message_ sd_bus_message *message = NULL;

	int r = connection_new_message(&call->client->connection, BUS_NAME, BUS_ROOT, BUS_OBJECT_MANAGER,
				       "GetManagedObjects", &message);
	return r < 0 ? r : call_send(call, message, step);
}

struct sinkd_call *call_started(struct sinkd_call *call, int result)
{
	settle(call, result);
	client_rearm(call->client);
	return call;
}

void client_process(struct sinkd_client *client)
{
	struct sinkd_call *call;

	if (!connection_process(&client->connection))
		return;
	TAILQ_FOREACH(call, &client->calls, link) {
		if (call->done)
			continue;
		if (client->connection.lost)
			settle(call, -ECONNRESET);
		else if (call->unsent && sd_bus_is_ready(client->connection.bus) > 0)
			settle(call, send_now(call));
		else if (call->poll)
			settle(call, call->poll(call));
	}
}

static struct sinkd_call *next_callback_due(const struct sinkd_client *client)
{
	struct sinkd_call *call;

	TAILQ_FOREACH(call, &client->calls, link)
		if (call->done && call->callback)
			return call;
	return NULL;
}

void client_rearm(struct sinkd_client *client)
{
	connection_arm(&client->connection, next_callback_due(client) != NULL);
}

static bool deliver_call(struct sinkd_client *client)
{
	struct sinkd_call *call = next_callback_due(client);
	if (!call)
		return false;

	sinkd_call_fn callback = TAKE_PTR(call->callback);
	callback(call, call->userdata);
	return true;
}

int sinkd_client_dispatch(struct sinkd_client *client, struct sinkd_error *error)
{
	_cleanup_(client_unrefp) struct sinkd_client *held = client_ref(client);

	client_process(held);
	for (unsigned i = 0; i < MESSAGES_PER_BATCH || held->connection.lost; i++)
		if (!connection_deliver_notice(&held->connection) && !deliver_call(held))
			break;
	client_rearm(held);
	return held->connection.lost ? bus_report_death(error) : 0;
}

struct sinkd_client *client_ref(struct sinkd_client *client)
{
	client->refs++;
	return client;
}

void client_unref(struct sinkd_client *client)
{
	struct sinkd_call *next;

	if (--client->refs > 0)
		return;

	/* Only abandoned calls are left, since every other holds a reference. */
	for (struct sinkd_call *call = TAILQ_FIRST(&client->calls); call; call = next) {
		next = TAILQ_NEXT(call, link);
		call_free(call);
	}
	connection_close(&client->connection);
	free(client);
}

int call_wait(struct sinkd_call *call, uint64_t deadline_usec)
{
	for (;;) {
		if (!call->done)
			client_process(call->client);
		if (call->done)
			return 0;
		if (now_usec(CLOCK_MONOTONIC) >= deadline_usec)
			return -ETIMEDOUT;

		int r = connection_sleep(&call->client->connection, deadline_usec);
		if (r == -EINTR)
			return r;
		settle(call, r);
	}
}

int sinkd_call_set_callback(struct sinkd_call *call, sinkd_call_fn callback, void *userdata)
{
	if (!call)
		return -ENOMEM;

	call->callback = callback;
	call->userdata = userdata;
	client_rearm(call->client);
	return 0;
}

bool sinkd_call_is_done(const struct sinkd_call *call)
{
	return !call || call->done;
}

void sinkd_call_cancel(struct sinkd_call *call)
{
	if (!call)
		return;
	if (!call->slot || !call->step_if_abandoned) {
		call_free(call);
		return;
	}
	call->abandoned = true;
	call->callback = NULL;
	client_unref(call->client);
}

static int await_result(struct sinkd_call *call, enum call_yield wanted, struct sinkd_error *error)
{
	if (!call)
		return report_oom(error);
	if (wanted != YIELD_NOTHING && wanted != call->yield)
		return report_invalid(error, "this call yields something else: use its own finish function");

	while (call_wait(call, USEC_INFINITY) < 0)
		continue;
	return error_forward(error, &call->error);
}

int sinkd_call_finish(struct sinkd_call *call, struct sinkd_error *error)
{
	int r = await_result(call, YIELD_NOTHING, error);

	if (r >= 0 && call->yield == YIELD_LEASE)
		sinkd_lease_free(TAKE_PTR(call->lease)); /* unlike a cancel, this keeps a detached lease */
	sinkd_call_cancel(call);
	return r;
}

#define DEFINE_FINISH(what, yield)                                                       \
	int sinkd_call_finish_##what(struct sinkd_call *call, struct sinkd_##what **ret, \
				     struct sinkd_error *error)                          \
	{                                                                                \
		int r = await_result(call, yield, error);                                \
		if (r >= 0)                                                              \
			*ret = TAKE_PTR(call->what);                                     \
		sinkd_call_cancel(call);                                                 \
		return r;                                                                \
	}

DEFINE_FINISH(lease, YIELD_LEASE)
DEFINE_FINISH(reader, YIELD_READER)
DEFINE_FINISH(details, YIELD_DETAILS)
DEFINE_FINISH(status, YIELD_STATUS)
