/* SPDX-License-Identifier: MIT */
#include "resolve.h"

#include <unistd.h>

#include "names.h"
#include "text.h"
#include "units.h"

#define AUX_DEFAULT_MAX (4 * MIB)
#define AUX_DEFAULT_MIN (128 * KIB)
#define AUX_DEFAULT_TOTAL (64 * MIB) /* a quarter of the built-in memory limit */
#define DATA_SIZE_MIN (64 * KIB)
#define ETR_BUFFER_MIN MIB

static const char *const scopes[] = {
	[SCOPE_PROCESS] = "process", [SCOPE_THREAD] = "thread", [SCOPE_CPUS] = "cpus"};
static const char *const drain_modes[] = {
	[DRAIN_AUTO] = "auto", [DRAIN_GAPLESS] = "gapless", [DRAIN_OFF] = "off"};

const char *scope_name(enum scope scope)
{
	return scopes[scope];
}

const char *drain_mode_name(enum drain_mode mode)
{
	return drain_modes[mode];
}

int resolve_name(const char *what, const char *name, const char *const *names, size_t n_names,
		 struct failure *failure)
{
	char choices[CHOICES_MAX] = "";

	int index = name_lookup(names, n_names, name);
	if (index >= 0)
		return index;
	for (size_t i = 0; i < n_names; i++)
		text_append_item(choices, sizeof(choices), names[i]);
	return fail(failure, -EINVAL, "unknown %s '%.64s'; valid choices: %s", what, name, choices);
}

static int resolve_target(const struct request *request, const struct task *target, struct spec *spec,
			  struct failure *failure)
{
	int scope = resolve_name("scope", request->scope ?: scopes[SCOPE_PROCESS], scopes, ELEMENTSOF(scopes),
				 failure);
	if (scope < 0)
		return scope;
	spec->scope = (enum scope)scope;
	spec->inherit = choice_or(request->inherit, scope == SCOPE_PROCESS);
	spec->on_exec = choice_or(request->on_exec, false);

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
			    "%d is a thread of process %d; name the process, or use scope 'thread'",
			    target->id.tid, target->pid);
	spec->pid = target->pid;
	spec->target = target->id;
	return 0;
}

static int resolve_modes(const struct request *request, struct spec *spec, struct failure *failure)
{
	int drain = resolve_name("drain mode", request->drain ?: drain_modes[DRAIN_AUTO], drain_modes,
				 ELEMENTSOF(drain_modes), failure);
	if (drain < 0)
		return drain;
	spec->drain = (enum drain_mode)drain;

	/* Excluding both would not merely be useless: the driver then traces the kernel. */
	spec->user = choice_or(request->user, true);
	spec->kernel = choice_or(request->kernel, false);
	if (!spec->user && !spec->kernel)
		return fail(failure, -EINVAL, "nothing to trace: set 'user' or 'kernel'");
	return 0;
}

static uint64_t page_size(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t round_ring(uint64_t bytes, uint64_t min_pages)
{
	uint64_t size = min_pages * page_size();

	while (size < bytes)
		size *= 2;
	return size;
}

static uint64_t default_aux_size(unsigned n_cpus)
{
	uint64_t size = AUX_DEFAULT_MAX;

	while (size > AUX_DEFAULT_MIN && size * n_cpus > AUX_DEFAULT_TOTAL)
		size /= 2;
	return size;
}

/* A per-task session tracks its target on every CPU, to see it run where it is not traced. */
static unsigned count_data_rings(const struct spec *spec, const struct topology *topology)
{
	return cpuset_count(spec->scope == SCOPE_CPUS ? &spec->cpus : topology_online_cpus(topology));
}

static int resolve_sizes(const struct request *request, const struct topology *topology, struct spec *spec,
			 struct failure *failure)
{
	if (request->aux_size > AUX_SIZE_MAX)
		return fail(failure, -EINVAL, "'aux-size' is at most %s per CPU", SIZE_TEXT(AUX_SIZE_MAX));
	if (request->flight_size > LOG_SIZE_MAX)
		return fail(failure, -EINVAL, "'flight-size' is at most %s", SIZE_TEXT(LOG_SIZE_MAX));

	/* A TRBE needs two pages. */
	spec->aux_size = round_ring(request->aux_size ?: default_aux_size(cpuset_count(&spec->cpus)), 2);
	spec->flight_size = request->flight_size;

	uint64_t data_size =
		default_aux_size(count_data_rings(spec, topology)) / (spec->n_samples > 0 ? 8 : 16);
	spec->data_size = round_ring(MAX(data_size, DATA_SIZE_MIN), 1);
	return 0;
}

int spec_resolve(const struct request *request, const struct task *target, const struct topology *topology,
		 struct spec *ret, struct failure *failure)
{
	/* The padding too, since a worker is sent these bytes. */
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
		r = resolve_sizes(request, topology, ret, failure);
	return r;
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

bool spec_equal(const struct spec *a, const struct spec *b)
{
	bool equal = a->scope == b->scope && a->pid == b->pid && task_id_equal(a->target, b->target) &&
		     a->inherit == b->inherit && a->on_exec == b->on_exec && a->user == b->user &&
		     a->kernel == b->kernel && a->pmu_type == b->pmu_type &&
		     memcmp(a->config, b->config, sizeof(a->config)) == 0 && a->trcconfigr == b->trcconfigr &&
		     a->drain == b->drain && a->aux_size == b->aux_size && a->data_size == b->data_size &&
		     a->flight_size == b->flight_size && a->n_filters == b->n_filters &&
		     a->n_samples == b->n_samples && cpuset_equal(&a->cpus, &b->cpus);

	for (size_t i = 0; equal && i < a->n_filters; i++)
		equal = filter_equal(&a->filters[i], &b->filters[i]);
	for (size_t i = 0; equal && i < a->n_samples; i++)
		equal = sample_equal(&a->samples[i], &b->samples[i]);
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

struct device_set spec_sinks(const struct spec *spec)
{
	struct device_set sinks = {0};

	CPUSET_FOREACH(cpu, &spec->cpus)
		device_set_add(&sinks, spec->routes[cpu].device);
	return sinks;
}

uint64_t spec_ring_bytes(const struct spec *spec, const struct topology *topology)
{
	uint64_t bytes = count_data_rings(spec, topology) * (spec->data_size + page_size());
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
