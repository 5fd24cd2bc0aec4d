/* SPDX-License-Identifier: MIT */
#include "session.h"

#include <inttypes.h>

#include "clock.h"
#include "fileio.h"

static int keep_target(struct session *session, const struct task *target)
{
	session->target = *target;
	session->target.pidfd = duplicate_fd(target->pidfd);
	session->target.proc_fd = duplicate_fd(target->proc_fd);
	if (session->target.pidfd < 0 || session->target.proc_fd < 0)
		return MIN(session->target.pidfd, session->target.proc_fd);
	/* This fails only for a target that has gone, which its first grant reports. */
	if (session->spec.on_exec)
		(void)task_read_program(target, &session->program);
	return 0;
}

static void on_reader_finished(struct delivery *delivery)
{
	host_unsettle(container_of(delivery, struct session, delivery)->host);
}

DEFINE_CLEANUP(struct session *, session_free)

int session_new(const struct host *host, const struct application *application,
		const struct delivery_setup *log, struct session **ret)
{
	const struct request *request = application->request;

	_cleanup_(session_freep) struct session *session = malloc(sizeof(*session));
	if (!session)
		return -ENOMEM;
	*session = (struct session){
		.host = host,
		.owner = caller_ref(application->caller),
		.terms = *application->terms,
		.spec = *application->spec,
		.permit = *application->permit,
		.exempt = application->exempt,
		.target = TASK_NONE,
	};
	TAILQ_INIT(&session->sharers);
	FOREACH_ELEMENT(fd, session->filter_fds)
		*fd = -1;

	int r = delivery_init(&session->delivery, host->loop, log, on_reader_finished);
	for (size_t i = 0; r >= 0 && i < request->n_filters; i++)
		if (request->filters[i].fd >= 0)
			r = session->filter_fds[i] = duplicate_fd(request->filters[i].fd);
	if (r >= 0 && application->target)
		r = keep_target(session, application->target);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(session);
	return 0;
}

int session_resume(struct session *session, const struct session_past *past)
{
	int r = delivery_resume(&session->delivery, past->log_fd, past->checkpoint_fd);
	if (r < 0)
		return r;
	session->exempt = past->exempt;
	session->program = past->program;
	session->generation = log_next_generation(session->delivery.log);
	session->first_grant_ticks = past->first_grant_ticks;
	return 0;
}

void session_let_go_of_target(struct session *session)
{
	task_done(&session->target);
	FOREACH_ELEMENT(fd, session->filter_fds)
		closep(fd);
}

struct session *session_free(struct session *session)
{
	if (!session)
		return NULL;
	session_let_go_of_target(session);
	sharers_done(&session->sharers);
	delivery_done(&session->delivery);
	caller_unref(session->owner);
	free(session);
	return NULL;
}

const struct limits *session_limits(const struct session *session)
{
	return policy_limits(session->host->policy, caller_uid(session->owner));
}

struct snapshot_payer session_snapshot_payer(const struct session *session)
{
	uid_t uid = caller_uid(session->owner);

	return (struct snapshot_payer){
		session->host->quotas, uid,
		policy_enforced_limits(session->host->policy, uid, session->exempt)->memory};
}

int session_recheck(struct session *session, struct failure *failure)
{
	int r = permit_recheck(&session->permit,
			       spec_has_one_target(&session->spec) ? &session->target : NULL, failure);

	sharers_recheck(&session->sharers, &session->permit);
	return r;
}

bool session_awaits_exec(const struct session *session)
{
	struct program now;

	return session->spec.on_exec && log_head(session->delivery.log).totals.chunks == 0 &&
	       task_read_program(&session->target, &now) == 0 &&
	       memcmp(&now, &session->program, sizeof(now)) == 0;
}

int session_prepare_order(struct session *session, struct capture_order *ret, struct failure *failure)
{
	/*
	 * A later worker also traces the children that the target has made since the first. For an admin
	 * those may run as anyone, so the target's own user can no longer share the session.
	 */
	if (session->generation == 0)
		session->first_grant_ticks = task_ticks_now();
	else if (!permit_is_restricted(&session->permit))
		session->permit.ordinary = false;

	*ret = (struct capture_order){
		.size = sizeof(*ret),
		.spec = session->spec,
		.generation = session->generation,
		.log_offset = log_head(session->delivery.log).offset,
		.adopt_since_ticks = session->first_grant_ticks,
		.may_brake = session->permit.may_brake,
		.restricted = permit_is_restricted(&session->permit),
		.credentials = session->permit.credentials,
	};
	ret->spec.on_exec = session_awaits_exec(session);
	if (spec_has_one_target(&session->spec) || session->spec.scope == SCOPE_PROCESSES)
		log_list_survivors(session->delivery.log, &ret->survivors);
	return session_recheck(session, failure);
}

void session_count_segment(struct session *session)
{
	session->generation++;
}

bool session_suits(const struct session *session, const struct application *application)
{
	const struct lease_terms *wanted = application->terms, *actual = &session->terms;

	/* A user's group leaves out members that an admin's would trace. */
	if (spec_is_group(&session->spec) &&
	    permit_is_restricted(&session->permit) != permit_is_restricted(application->permit))
		return false;
	return session->owner != application->caller && spec_equal(&session->spec, application->spec) &&
	       actual->priority >= wanted->priority && actual->wait_children == wanted->wait_children &&
	       actual->max_bytes == wanted->max_bytes &&
	       (wanted->duration_usec == 0 || wanted->duration_usec == actual->duration_usec) &&
	       (wanted->log_size == 0 || wanted->log_size == actual->log_size) &&
	       permit_may_read(application->permit, &session->permit);
}

int session_add_sharer(struct session *session, const struct application *application)
{
	return sharers_add(&session->sharers, &session->delivery, application);
}

enum standing session_standing(const struct session *session, const struct caller *caller)
{
	if (sharers_include(&session->sharers, caller))
		return STANDING_SHARER;
	if (caller_uid(caller) != caller_uid(session->owner))
		return STANDING_STRANGER;
	return session->terms.detach || caller == session->owner ? STANDING_OWNER : STANDING_SAME_UID;
}

int session_open_stream(struct session *session, const struct stream_request *request,
			struct failure *failure)
{
	const struct limits *limits =
		policy_enforced_limits(session->host->policy, caller_uid(request->caller), request->exempt);
	struct reader_setup setup = {
		.caller = request->caller,
		.start = sharers_include(&session->sharers, request->caller) ? READER_FROM_NOW
									     : request->start,
		.quotas = session->host->quotas,
		.readers_max = limits->readers,
		.memory_max = limits->memory,
	};

	int r = request->kept ? delivery_open_kept(&session->delivery, &setup, request->kept)
			      : delivery_open_stream(&session->delivery, &setup, request->snapshot);
	if (r == -EDQUOT)
		return fail(failure, r,
			    "you have %" PRIu64
			    " streams open, which is your limit; close one, or have \"readers\" raised "
			    "in sinkd.json",
			    limits->readers);
	return r < 0 ? fail(failure, r, "cannot open a stream: %m") : r;
}
