/* SPDX-License-Identifier: MIT */
#include "resolve.h"

#include <search.h>

#include "steps.h"

static int compare_tasks(const void *a, const void *b)
{
	return ((const struct task_id *)a)->tid - ((const struct task_id *)b)->tid;
}

static int resolve_group(const struct request *request, enum scope named, struct spec *spec,
			 struct failure *failure)
{
	const struct request_group *wanted = &request->group;
	struct spec_group *group = &spec->group;

	spec->scope = wanted->cgroup ? SCOPE_CGROUP : SCOPE_PROCESSES;
	spec->inherit = choice_or(request->inherit, true);
	if (named != SCOPE_PROCESS && named != spec->scope)
		return fail(failure, -EINVAL,
			    "scope '%s' does not go with a cgroup, a unit, children or several processes",
			    scope_name(named));
	if (spec->on_exec)
		return fail(failure, -EINVAL,
			    "only one process can be traced from its exec; name just that one");
	if (wanted->cgroup && !spec->inherit)
		return fail(
			failure, -EINVAL,
			"a cgroup or a unit always includes its future tasks; to do without them, name its processes");

	(void)snprintf(group->cgroup, sizeof(group->cgroup), "%s", wanted->cgroup ?: "");
	(void)snprintf(group->unit, sizeof(group->unit), "%s", wanted->unit ?: "");
	group->children = !wanted->cgroup && request->children == CHOICE_YES;
	for (size_t i = 0; i < wanted->n_processes; i++)
		if (!lfind(&wanted->processes[i], group->processes, &group->n_processes,
			   sizeof(struct task_id), compare_tasks))
			group->processes[group->n_processes++] = wanted->processes[i];
	qsort(group->processes, group->n_processes, sizeof(struct task_id), compare_tasks);
	return 0;
}

static int resolve_target(const struct request *request, const struct task *target, struct spec *spec,
			  struct failure *failure)
{
	int scope = resolve_name("scope", request->scope ?: scope_names[SCOPE_PROCESS], scope_names,
				 ELEMENTSOF(scope_names), failure);
	if (scope < 0)
		return scope;
	spec->scope = (enum scope)scope;
	spec->inherit = choice_or(request->inherit, scope == SCOPE_PROCESS);
	spec->on_exec = choice_or(request->on_exec, false);

	if (request->group.cgroup || request->group.n_processes > 0)
		return resolve_group(request, spec->scope, spec, failure);
	if (spec_is_group(spec) || request->children == CHOICE_YES)
		return fail(failure, -EINVAL,
			    "no target: give 'cgroup', 'unit' or 'user-unit', or the processes");
	if (scope == SCOPE_CPUS) {
		if (target || spec->inherit || spec->on_exec)
			return fail(failure, -EINVAL, "scope 'cpus' traces every task, and so takes no %s",
				    target          ? "'pid' or 'pidfd'"
				    : spec->inherit ? "'inherit'"
						    : "'on-exec'");
		return 0;
	}
	if (!target)
		return fail(failure, -EINVAL, "no target: give 'pidfd' or 'pid', or use scope 'cpus'");
	if (scope == SCOPE_PROCESS && target->id.tid != target->pid)
		return fail(failure, -EINVAL,
			    "%d is a thread of process %d; name the process, or ask for that thread alone",
			    target->id.tid, target->pid);
	spec->pid = target->pid;
	spec->target = target->id;
	return 0;
}

static int resolve_modes(const struct request *request, struct spec *spec, struct failure *failure)
{
	int drain = resolve_name("drain mode", request->drain ?: drain_mode_names[DRAIN_AUTO],
				 drain_mode_names, ELEMENTSOF(drain_mode_names), failure);
	if (drain < 0)
		return drain;
	spec->drain = (enum drain_mode)drain;

	/* Excluding both would not merely be useless: the driver then traces the kernel. */
	spec->user = choice_or(request->user, true);
	spec->kernel = choice_or(request->kernel, false);
	if (!spec->user && !spec->kernel)
		return fail(failure, -EINVAL, "nothing to trace: choose user space, the kernel or both");
	return 0;
}

int spec_resolve(const struct request *request, const struct task *target, const struct topology *topology,
		 uint64_t ring_budget, struct spec *ret, struct failure *failure)
{
	/* This clears the padding too, since a worker is sent these bytes. */
	memset(ret, 0, sizeof(*ret));

	int r = topology_check(topology, failure);
	if (r == 0)
		r = resolve_target(request, target, ret, failure);
	if (r == 0)
		r = resolve_modes(request, ret, failure);
	if (r == 0)
		r = resolve_routes(request, target, topology, ret, failure);
	if (r == 0)
		r = resolve_terms(request, topology, ret, failure);
	if (r == 0)
		r = resolve_filters(request, topology, ret, failure);
	if (r == 0)
		r = resolve_samples(request, ret, failure);
	if (r == 0)
		r = resolve_sizes(request, topology, ring_budget, ret, failure);
	if (r == 0)
		r = resolve_triggers(request, ret, failure);
	return r;
}
