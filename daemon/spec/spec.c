/* SPDX-License-Identifier: MIT */
#include "spec.h"

#include <unistd.h>

#define ETR_BUFFER_MIN MIB

const char *const scope_names[SCOPES] = {[SCOPE_PROCESS] = "process",
					 [SCOPE_THREAD] = "thread",
					 [SCOPE_CPUS] = "cpus",
					 [SCOPE_PROCESSES] = "processes",
					 [SCOPE_CGROUP] = "cgroup"};
const char *const drain_mode_names[DRAIN_MODES] = {
	[DRAIN_AUTO] = "auto", [DRAIN_GAPLESS] = "gapless", [DRAIN_OFF] = "off", [DRAIN_EXACT] = "exact"};

const char *scope_name(enum scope scope)
{
	return scope_names[scope];
}

const char *drain_mode_name(enum drain_mode mode)
{
	return drain_mode_names[mode];
}

/* A per-task session tracks its target on every CPU, to see it run where it is not traced. */
unsigned spec_count_data_rings(const struct spec *spec, const struct topology *topology)
{
	return cpuset_count(spec->scope == SCOPE_CPUS ? &spec->cpus : topology_online_cpus(topology));
}

static bool filter_equal(const struct spec_filter *a, const struct spec_filter *b)
{
	return a->kind == b->kind && a->offset == b->offset && a->size == b->size &&
	       a->has_file == b->has_file && a->device == b->device && a->inode == b->inode;
}

static bool sample_equal(const struct spec_sample *a, const struct spec_sample *b)
{
	return a->type == b->type && a->config == b->config && a->period == b->period &&
	       a->frequency == b->frequency && a->user == b->user && a->kernel == b->kernel;
}

static bool trigger_equal(const struct spec_trigger *a, const struct spec_trigger *b)
{
	return a->kind == b->kind && streq(a->name, b->name) && a->inode == b->inode &&
	       memcmp(a->build_id, b->build_id, sizeof(a->build_id)) == 0 && a->offset == b->offset &&
	       a->limit_usec == b->limit_usec;
}

bool spec_has_trigger(const struct spec *spec, enum sinkd_trigger_kind kind)
{
	for (size_t i = 0; i < spec->n_triggers; i++)
		if (spec->triggers[i].kind == kind)
			return true;
	return false;
}

static bool group_equal(const struct spec_group *a, const struct spec_group *b)
{
	bool equal = a->n_processes == b->n_processes && a->children == b->children &&
		     streq(a->cgroup, b->cgroup) && streq(a->unit, b->unit);

	for (size_t i = 0; equal && i < a->n_processes; i++)
		equal = task_id_equal(a->processes[i], b->processes[i]);
	return equal;
}

bool spec_equal(const struct spec *a, const struct spec *b)
{
	bool equal = a->scope == b->scope && a->pid == b->pid && task_id_equal(a->target, b->target) &&
		     group_equal(&a->group, &b->group) && a->inherit == b->inherit &&
		     a->on_exec == b->on_exec && a->user == b->user && a->kernel == b->kernel &&
		     a->pmu_type == b->pmu_type && memcmp(a->config, b->config, sizeof(a->config)) == 0 &&
		     a->trcconfigr == b->trcconfigr && a->drain == b->drain && a->aux_size == b->aux_size &&
		     a->data_size == b->data_size && a->flight_size == b->flight_size &&
		     a->n_filters == b->n_filters && a->n_samples == b->n_samples &&
		     a->n_triggers == b->n_triggers && cpuset_equal(&a->cpus, &b->cpus);

	for (size_t i = 0; equal && i < a->n_filters; i++)
		equal = filter_equal(&a->filters[i], &b->filters[i]);
	for (size_t i = 0; equal && i < a->n_samples; i++)
		equal = sample_equal(&a->samples[i], &b->samples[i]);
	for (size_t i = 0; equal && i < a->n_triggers; i++)
		equal = trigger_equal(&a->triggers[i], &b->triggers[i]);
	CPUSET_FOREACH(cpu, &a->cpus)
		equal = equal && a->routes[cpu].device == b->routes[cpu].device &&
			a->routes[cpu].sink_id == b->routes[cpu].sink_id;
	return equal;
}

bool spec_is_system_wide(const struct spec *spec)
{
	for (size_t i = 0; i < spec->n_samples; i++)
		if (spec->samples[i].kernel)
			return true;
	return spec->kernel || spec->scope == SCOPE_CPUS;
}

struct spec_route spec_route_to(const struct device *sink)
{
	struct spec_route route = {
		.sink_id = sink->sink_id,
		.buffer_size = sink->buffer_size,
		.device = (uint16_t)sink->index,
		.kind = (uint16_t)sink->kind,
	};

	memcpy(route.sink, sink->name, sizeof(route.sink));
	return route;
}

struct device_set spec_sinks(const struct spec *spec)
{
	struct device_set sinks = {0};

	CPUSET_FOREACH(cpu, &spec->cpus)
		device_set_add(&sinks, spec->routes[cpu].device);
	return sinks;
}

uint64_t spec_ring_bytes(const struct spec *spec, const struct topology *topology)
{
	uint64_t bytes = spec_count_data_rings(spec, topology) * (spec->data_size + (uint64_t)getpagesize());
	struct device_set etrs = {0};

	CPUSET_FOREACH(cpu, &spec->cpus) {
		const struct spec_route *route = &spec->routes[cpu];

		bytes += spec->aux_size;
		/* An ETR writes to a buffer of its own, which the kernel charges to nobody. */
		if (route->kind == DEVICE_ETR && !device_set_has(&etrs, route->device)) {
			device_set_add(&etrs, route->device);
			bytes += MAX(spec->aux_size, ETR_BUFFER_MIN);
		}
	}
	return bytes;
}
