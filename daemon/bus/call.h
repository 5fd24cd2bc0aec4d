/* SPDX-License-Identifier: MIT */
/*
 * A method call that may have to wait: for its caller's identity, for polkit, or for a lease.
 *
 * After each answer from polkit the handler runs again from the top, so that it never acts on anything
 * that it learnt before a prompt.
 */
#pragma once

#include "objects.h"
#include "operation.h"
#include "target.h"

struct call;

/* Returns 0 once it has replied, -EINPROGRESS as call_require or call_await told it to, or a failure. */
typedef int call_handler(struct call *call, struct failure *failure);

/* Likewise, when an operation on the lease has succeeded. */
typedef int call_sequel(struct call *call, struct lease *lease, struct failure *failure);

struct call {
	TAILQ_ENTRY(call) link;
	struct server *server;
	sd_bus_message *message;
	struct caller *caller;
	struct caller_watch watch;
	call_handler *handler;
	bool audited; /* its failure is a refusal, whatever the error */
	bool dry_run; /* it never prompts, and refuses nothing */

	struct question question;
	unsigned granted; /* rights */
	unsigned refused;
	enum answer refusal;

	struct operation operation;
	call_sequel *sequel;
	bool discard_on_failure;

	struct event *retry_timer;
	uint64_t retried_usec; /* how long it has waited for room */

	struct named_target target;
};

int call_begin(sd_bus_message *message, call_handler *handler, sd_bus_error *error);

/* Defines method_HANDLER, for a vtable. */
#define DEFINE_METHOD(handler)                                                                             \
	static int method_##handler(sd_bus_message *message, _unused_ void *userdata, sd_bus_error *error) \
	{                                                                                                  \
		return call_begin(message, handler, error);                                                \
	}

/* Fails the call because the daemon is going away. */
void call_abandon(struct call *call);

/* 0 if the caller has the right. `why` says what needs it. */
int call_require(struct call *call, enum right right, const char *why, struct failure *failure);

/* 1 if the caller has the right without a prompt, else 0; or -EINPROGRESS. */
int call_enquire(struct call *call, enum right right);

/* Whether the caller is known to be exempt from limits. */
bool call_is_exempt(const struct call *call);

/* Given a handler's -EDQUOT, looks into an exemption, without a prompt. Passes on any other result. */
int call_appeal(struct call *call, int result);

/* Given -ENOBUFS, runs the handler again in a moment, for a few seconds. Passes on any other result. */
int call_retry(struct call *call, int result);

int call_await(struct call *call, struct lease *lease, enum operation_kind kind, call_sequel *sequel);

/* A reply that cannot be sent is no failure: there is nobody left to tell. */
#define call_reply(call, ...) ((void)sd_bus_reply_method_return((call)->message, __VA_ARGS__), 0)

const char *error_name(int error);
