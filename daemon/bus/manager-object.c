/* SPDX-License-Identifier: MIT */
/* io.sinkd1.Manager */
#include "call.h"
#include "options.h"
#include "resolve.h"

/* What an application points to. */
struct draft {
	struct acquire_options options;
	struct spec spec;
	struct permit permit;
	struct application application;
};

static int authorize(struct call *call, const struct permit *permit, struct failure *failure)
{
	static const enum right order[] = {RIGHT_TRACE_OWN, RIGHT_TRACE_SYSTEM, RIGHT_TRACE_GAPLESS,
					   RIGHT_MANAGE};

	FOREACH_ELEMENT(right, order) {
		int r = permit->rights & *right
				? call_require(call, *right, permit_why(permit, *right), failure)
				: 0;
		if (r < 0)
			return r;
	}
	return 0;
}

/* Only the default drain of tasks on TRBEs has brakes, so polkit is asked about no other request. */
static bool could_brake(const struct spec *spec)
{
	CPUSET_FOREACH(cpu, &spec->cpus)
		if (spec->routes[cpu].kind == DEVICE_TRBE)
			return spec->drain == DRAIN_AUTO && spec->scope != SCOPE_CPUS;
	return false;
}

static int prepare(struct call *call, struct draft *draft, struct failure *failure)
{
	const struct topology *topology = call->server->setup.topology;
	const struct acquire_options *options = &draft->options;

	int r = options_read_acquire(call->message, &draft->options, failure);
	if (r < 0)
		return r;
	sinks_refresh(call->server);
	r = topology_check(topology, failure);
	if (r < 0)
		return r;
	/* Looking for a cgroup takes time, which is not spent on a caller who may trace nothing. */
	if (options->cgroup_fd >= 0 || options->unit || options->user_unit) {
		r = call_enquire(call, RIGHT_TRACE_SYSTEM)
			    ?: call_require(call, RIGHT_TRACE_OWN, "tracing your own processes", failure);
		if (r < 0)
			return r;
	}
	r = named_target_find(&call->target, call->caller, topology_sysfs_root(topology), &draft->options,
			      failure);
	if (r < 0)
		return r;

	const struct task *first = call->target.first.pidfd >= 0 ? &call->target.first : NULL;
	const struct task *target = draft->options.request.group.n_processes > 0 ? NULL : first;
	uint64_t ring_budget =
		limits_ring_budget(policy_limits(call->server->setup.policy, caller_uid(call->caller)));
	r = spec_resolve(&draft->options.request, target, topology, ring_budget, &draft->spec, failure);
	if (r < 0)
		return r;
	/* A request that needs an admin in any case is asked about below, where polkit may prompt. */
	int is_admin = spec_is_group(&draft->spec) && !spec_is_system_wide(&draft->spec)
			       ? call_enquire(call, RIGHT_TRACE_SYSTEM)
			       : 0;
	if (is_admin < 0)
		return is_admin;
	r = permit_draft(&draft->permit, call->caller, is_admin, &draft->spec, target, failure);
	if (r < 0)
		return r;
	if (draft->options.terms.priority == PRIORITY_HIGH)
		draft->permit.rights |= RIGHT_MANAGE;
	r = authorize(call, &draft->permit, failure);
	if (r >= 0)
		r = could_brake(&draft->spec) ? call_enquire(call, RIGHT_TRACE_GAPLESS) : 0;
	if (r < 0)
		return r;
	draft->permit.may_brake = r > 0;

	draft->application = (struct application){
		.caller = call->caller,
		.request = &draft->options.request,
		.spec = &draft->spec,
		.target = target,
		.first = first,
		.permit = &draft->permit,
		.terms = &draft->options.terms,
		.exempt = call_is_exempt(call),
	};
	return 0;
}

static int reply_with_lease(struct call *call, struct lease *lease, _unused_ struct failure *failure)
{
	char path[LEASE_PATH_MAX];

	/* Nobody would learn the id of a detached lease whose caller gave up waiting for it. */
	if (call->discard_on_failure && lease_terms(lease)->detach &&
	    caller_state(call->caller) == CALLER_GONE && sd_bus_message_get_expect_reply(call->message) > 0)
		lease_discard(lease);
	return call_reply(call, "o", lease_path(lease, path));
}

static int acquire(struct call *call, struct failure *failure)
{
	struct draft draft;
	struct lease *lease;

	call->audited = true;
	int r = prepare(call, &draft, failure);
	if (r < 0)
		return r;
	r = broker_admit(call->server->setup.broker, &draft.application, &lease, failure);
	if (r < 0)
		return call_appeal(call, r);

	call->discard_on_failure = session_standing(lease_session(lease), call->caller) == STANDING_OWNER;
	return call_await(call, lease, OPERATION_AWAIT_GRANT, reply_with_lease);
}

static int check(struct call *call, struct failure *failure)
{
	struct draft draft;

	call->dry_run = true;
	int r = prepare(call, &draft, failure);
	if (r < 0)
		return r;
	r = broker_vet(call->server->setup.broker, &draft.application, failure);
	return r < 0 ? call_appeal(call, r) : call_reply(call, "");
}

DEFINE_METHOD(acquire)
DEFINE_METHOD(check)

PROPERTY_GETTER(get_version)
{
	return sd_bus_message_append(reply, "s", SINKD_VERSION);
}

PROPERTY_GETTER(get_features)
{
	return options_append_names(reply);
}

const sd_bus_vtable manager_vtable[] = {
	SD_BUS_VTABLE_START(0),
	SD_BUS_METHOD_WITH_ARGS("Acquire", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("o", lease),
				method_acquire, SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("Check", SD_BUS_ARGS("a{sv}", options), SD_BUS_NO_RESULT, method_check,
				SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_PROPERTY("Version", "s", get_version, 0, SD_BUS_VTABLE_PROPERTY_CONST),
	SD_BUS_PROPERTY("Features", "as", get_features, 0, SD_BUS_VTABLE_PROPERTY_CONST),
	SD_BUS_VTABLE_END,
};
