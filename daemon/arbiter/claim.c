/* SPDX-License-Identifier: MIT */
#include "claim.h"

/* A tracer and its TRBE follow the scheduler, serving whichever task runs, so sessions can share them. */
static void claim_device(struct claim *claim, const struct device *device)
{
	if (device->kind != DEVICE_TRACER && device->kind != DEVICE_TRBE)
		device_set_add(&claim->devices, device->index);
	if (device->is_sink)
		device_set_add(&claim->sinks, device->index);
}

void claim_init(struct claim *claim, const struct spec *spec, const struct topology *topology,
		const struct task_id *lineage, size_t n_lineage)
{
	*claim = (struct claim){
		.scope = spec->scope,
		.inherit = spec->inherit,
		.cpus = spec->cpus,
		.target = spec->target,
		.group = spec_is_group(spec) ? &spec->group : NULL,
		.n_lineage = MIN(n_lineage, LINEAGE_MAX),
	};
	for (size_t i = 0; i < claim->n_lineage; i++)
		claim->lineage[i] = lineage[i];

	CPUSET_FOREACH(cpu, &spec->cpus) {
		const struct device *sink = topology_device(topology, spec->routes[cpu].device);
		struct path path;

		claim_device(claim, sink);
		if (topology_path(topology, cpu, sink, &path) == 0)
			for (size_t i = 0; i < path.length; i++)
				claim_device(claim, path.devices[i]);
	}
}

/* An overlap that this misses is left to the kernel, which refuses the second event on a thread. */
static bool group_may_cover(const struct claim *a, const struct claim *b)
{
	size_t generations = MIN(b->n_lineage, a->inherit || a->group->children ? LINEAGE_MAX : 1);

	for (size_t i = 0; i < a->group->n_processes; i++) {
		for (size_t j = 0; j < generations; j++)
			if (task_id_equal(a->group->processes[i], b->lineage[j]))
				return true;
		for (size_t j = 0; b->group && j < b->group->n_processes; j++)
			if (task_id_equal(a->group->processes[i], b->group->processes[j]))
				return true;
	}
	return cgroup_contains(a->group->cgroup, b->scope == SCOPE_CGROUP ? b->group->cgroup : b->cgroup);
}

/*
 * Whether a's events may sit on b's target. Linux does not say which thread made a task, so a session
 * that inherits counts as covering its whole process and all that descends from it.
 */
static bool may_cover(const struct claim *a, const struct claim *b)
{
	if (a->group)
		return group_may_cover(a, b);

	size_t generations = a->inherit ? LINEAGE_MAX : a->scope == SCOPE_PROCESS ? 1 : 0;
	struct task_id process = a->n_lineage > 0 ? a->lineage[0] : a->target;

	for (size_t i = 0; i < MIN(generations, b->n_lineage); i++)
		if (task_id_equal(process, b->lineage[i]))
			return true;
	return task_id_equal(a->target, b->target);
}

enum conflict claim_conflict(const struct claim *a, const struct claim *b)
{
	if (device_set_overlaps(&a->devices, &b->devices))
		return CONFLICT_DEVICE;
	if ((a->scope == SCOPE_CPUS) != (b->scope == SCOPE_CPUS))
		return CONFLICT_CLASS;
	if (a->scope == SCOPE_CPUS)
		return cpuset_overlaps(&a->cpus, &b->cpus) ? CONFLICT_CPU : CONFLICT_NONE;
	return may_cover(a, b) || may_cover(b, a) ? CONFLICT_TASK : CONFLICT_NONE;
}
