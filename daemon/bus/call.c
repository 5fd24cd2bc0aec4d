/* SPDX-License-Identifier: MIT */
#include "call.h"

#include "audit.h"
#include "loop.h"

/* Each unanswered call keeps its message in memory, and the fds in it open. */
#define CALLS_PER_CONNECTION_MAX 64U
#define CALLS_PER_UID_MAX 512U

#define RETRY_STEP_MIN_USEC (2 * USEC_PER_MSEC)
#define RETRY_STEP_MAX_USEC (50 * USEC_PER_MSEC)
#define RETRY_TOTAL_USEC (5 * USEC_PER_SEC)

const char *error_name(int error)
{
	switch (error) {
	case -EBUSY:
		return BUS_NAME ".Error.Busy";
	case -ENODEV:
		return BUS_NAME ".Error.NoHardware";
	case -EALREADY:
		return BUS_NAME ".Error.WrongState";
	case -EINVAL:
		return SD_BUS_ERROR_INVALID_ARGS;
	case -EOPNOTSUPP:
		return SD_BUS_ERROR_NOT_SUPPORTED;
	case -EPERM:
		return SD_BUS_ERROR_ACCESS_DENIED;
	case -ENOKEY:
		return SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED;
	case -EDQUOT:
	case -ENOBUFS:
		return SD_BUS_ERROR_LIMITS_EXCEEDED;
	case -EEXIST:
		return SD_BUS_ERROR_FILE_EXISTS;
	case -ESRCH:
		return SD_BUS_ERROR_UNIX_PROCESS_ID_UNKNOWN;
	case -ENOENT:
		return SD_BUS_ERROR_UNKNOWN_OBJECT;
	default:
		return SD_BUS_ERROR_FAILED;
	}
}

static void call_free(struct call *call)
{
	TAILQ_REMOVE(&call->server->calls, call, link);
	question_withdraw(&call->question);
	operation_withdraw(&call->operation);
	event_freep(&call->retry_timer);
	caller_unwatch(&call->watch);
	task_done(&call->target.first);
	sd_bus_message_unref(call->message);
	free(call);
}

static void reply_failure(const struct call *call, const struct failure *failure)
{
	(void)sd_bus_reply_method_errorf(call->message, error_name(failure->error), "%s", failure->message);
}

static void conclude(struct call *call, int result, const struct failure *failure)
{
	if (result == -EINPROGRESS)
		return;
	if (result < 0) {
		if (call->audited || (!call->dry_run && (result == -EPERM || result == -ENOKEY)))
			audit_refusal(caller_uid(call->caller), sd_bus_message_get_member(call->message),
				      error_name(result), failure->message);
		reply_failure(call, failure);
	}
	call_free(call);
}

void call_abandon(struct call *call)
{
	struct failure failure;

	failure_set(&failure, -ESHUTDOWN, "sinkd is shutting down; try again once it has restarted");
	reply_failure(call, &failure);
	call_free(call);
}

static void run(struct call *call)
{
	struct failure failure;

	(void)sd_bus_message_rewind(call->message, true);
	conclude(call, call->handler(call, &failure), &failure);
}

static void on_caller_changed(struct caller_watch *watch)
{
	struct call *call = container_of(watch, struct call, watch);
	struct failure failure;

	if (caller_state(call->caller) == CALLER_PRESENT) {
		run(call);
	} else if (!call->operation.lease) {
		/*
		 * An operation on a lease goes on without its caller. Any other wait, such as a prompt, ends.
		 */
		failure_set(&failure, -EPERM,
			    "the process that made this connection has exited; connect anew");
		reply_failure(call, &failure);
		call_free(call);
	}
}

static bool has_too_many_calls(const struct server *server, const struct caller *caller)
{
	bool identified = caller_state(caller) == CALLER_PRESENT;
	unsigned of_connection = 0, of_uid = 0;
	const struct call *call;

	TAILQ_FOREACH(call, &server->calls, link) {
		of_connection += call->caller == caller;
		of_uid += identified && caller_uid(call->caller) == caller_uid(caller);
	}
	return of_connection >= CALLS_PER_CONNECTION_MAX || of_uid >= CALLS_PER_UID_MAX;
}

int call_begin(sd_bus_message *message, call_handler *handler, sd_bus_error *error)
{
	struct server *server = server_of(sd_bus_message_get_bus(message));
	struct caller *caller;

	int r = callers_get(server->setup.callers, sd_bus_message_get_sender(message), &caller);
	if (r < 0)
		return r;
	if (has_too_many_calls(server, caller))
		return sd_bus_error_set(error, SD_BUS_ERROR_LIMITS_EXCEEDED,
					"too many of your calls are unanswered; wait for their replies");

	struct call *call = malloc(sizeof(*call));
	if (!call)
		return -ENOMEM;
	*call = (struct call){
		.server = server,
		.message = sd_bus_message_ref(message),
		.caller = caller,
		.handler = handler,
		.target.first = TASK_NONE,
	};
	TAILQ_INSERT_TAIL(&server->calls, call, link);
	caller_watch(caller, &call->watch, on_caller_changed);
	if (caller_state(caller) != CALLER_UNKNOWN)
		on_caller_changed(&call->watch);
	return 1;
}

static void on_answer(struct question *question, enum answer answer)
{
	struct call *call = container_of(question, struct call, question);

	if (answer == ANSWER_YES) {
		call->granted |= question->right;
	} else {
		call->refused |= question->right;
		call->refusal = answer;
	}
	run(call);
}

static int ask(struct call *call, enum right right, bool may_prompt)
{
	call->question = (struct question){
		.caller = call->caller,
		.right = right,
		.may_prompt = may_prompt,
		.answered = on_answer,
	};
	int r = polkit_ask(call->server->setup.polkit, &call->question);
	return r < 0 ? r : -EINPROGRESS;
}

static bool has_right(const struct call *call, enum right right)
{
	return ((call->granted | polkit_known_rights(call->caller)) & right) != 0;
}

int call_require(struct call *call, enum right right, const char *why, struct failure *failure)
{
	if (has_right(call, right))
		return 0;
	if (call->refused & right)
		return polkit_refuse(call->server->setup.polkit, right, call->refusal, why, failure);

	int r = ask(call, right,
		    !call->dry_run && sd_bus_message_get_allow_interactive_authorization(call->message) > 0);
	return r == -EINPROGRESS ? r : fail(failure, -EIO, "cannot ask polkit: %s", strerror(-r));
}

bool call_is_exempt(const struct call *call)
{
	return has_right(call, RIGHT_MANAGE);
}

int call_enquire(struct call *call, enum right right)
{
	if (has_right(call, right) || (call->refused & right))
		return has_right(call, right);
	return ask(call, right, false) == -EINPROGRESS ? -EINPROGRESS : 0;
}

int call_appeal(struct call *call, int result)
{
	return result == -EDQUOT && call_enquire(call, RIGHT_MANAGE) == -EINPROGRESS ? -EINPROGRESS : result;
}

static void on_retry(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct call *call = userdata;

	on_caller_changed(&call->watch);
}

int call_retry(struct call *call, int result)
{
	uint64_t step = MIN(MAX(call->retried_usec, RETRY_STEP_MIN_USEC), RETRY_STEP_MAX_USEC);

	if (result != -ENOBUFS || call->retried_usec >= RETRY_TOTAL_USEC)
		return result;
	if (!call->retry_timer)
		call->retry_timer = evtimer_new(call->server->setup.loop, on_retry, call);
	if (!call->retry_timer)
		return result;
	call->retried_usec += step;
	timer_set(call->retry_timer, step);
	return -EINPROGRESS;
}

static void on_operation_done(struct operation *operation, struct lease *lease,
			      const struct failure *failure_or_null)
{
	struct call *call = container_of(operation, struct call, operation);
	struct failure failure;

	if (!failure_or_null) {
		conclude(call, call->sequel(call, lease, &failure), &failure);
		return;
	}
	if (call->discard_on_failure)
		lease_discard(lease);
	conclude(call, failure_or_null->error, failure_or_null);
}

int call_await(struct call *call, struct lease *lease, enum operation_kind kind, call_sequel *sequel)
{
	call->operation = (struct operation){.kind = kind, .done = on_operation_done};
	call->sequel = sequel;
	operation_enqueue(&call->operation, lease);
	return -EINPROGRESS;
}
