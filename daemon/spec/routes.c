/* SPDX-License-Identifier: MIT */
/* Which CPUs a session covers, and the sink of each. */
#include "resolve.h"

#include "text.h"

struct named_sinks {
	struct device_set set;
	const char *first;
	size_t n;
};

/* TRBEs are summed up, since a large machine has too many to list. */
static void list_sinks(const struct topology *topology, char choices[static CHOICES_MAX])
{
	struct cpuset with_trbe = {0};

	for (unsigned i = 0; i < topology_n_devices(topology); i++) {
		const struct device *device = topology_device(topology, i);

		if (device->is_sink && device->kind == DEVICE_TRBE)
			cpuset_unite(&with_trbe, &device->cpus);
		else if (device->is_sink && cpuset_count(&device->cpus) > 0)
			text_append_item(choices, CHOICES_MAX, device->name);
	}
	if (cpuset_count(&with_trbe) > 0) {
		text_append_item(choices, CHOICES_MAX, "trbeN for N in ");
		text_append(choices, CHOICES_MAX, "%s", CPUSET_TEXT(&with_trbe));
	}
}

static int find_named_sinks(const struct request *request, const struct topology *topology,
			    struct named_sinks *ret, struct failure *failure)
{
	*ret = (struct named_sinks){.first = request->sinks[0], .n = request->n_sinks};
	for (size_t i = 0; i < request->n_sinks; i++) {
		const char *name = request->sinks[i];
		const struct device *sink = topology_find_sink(topology, name);
		char choices[CHOICES_MAX] = "";

		if (sink && cpuset_count(&sink->cpus) > 0) {
			device_set_add(&ret->set, sink->index);
			continue;
		}
		list_sinks(topology, choices);
		return fail(failure, -EINVAL, "%s sink '%.64s'; valid sinks: %s",
			    sink ? "no CPU reaches the" : "unknown", name, choices);
	}
	return 0;
}

static int parse_cpus(const char *text, const struct cpuset *online, struct cpuset *ret,
		      struct failure *failure)
{
	if (strnlen(text, CPUSET_TEXT_MAX) == CPUSET_TEXT_MAX)
		return fail(failure, -EINVAL, "a CPU list has at most %d characters; use ranges such as 0-3",
			    CPUSET_TEXT_MAX - 1);

	int r = cpuset_parse(text, ret);
	if (r == -EINVAL || (r == 0 && cpuset_count(ret) == 0))
		return fail(failure, -EINVAL, "'%.64s' is not a CPU list such as 0-3,6; valid CPUs: %s", text,
			    CPUSET_TEXT(online));
	if (r < 0)
		return fail(failure, -EINVAL, "unknown CPU in '%.64s'; valid CPUs: %s", text,
			    CPUSET_TEXT(online));

	struct cpuset missing = *ret;
	cpuset_subtract(&missing, online);
	if (cpuset_count(&missing) > 0)
		return fail(failure, -EINVAL, "CPU %.256s is unknown or offline; valid CPUs: %s",
			    CPUSET_TEXT(&missing), CPUSET_TEXT(online));
	return 0;
}

static int read_affinity(const struct task *target, enum scope scope, struct cpuset *ret)
{
	struct task_status status;

	if (scope == SCOPE_PROCESS)
		return task_read_process_affinity(target, ret);

	int r = task_read_status(target, &status);
	if (r == 0)
		*ret = status.affinity;
	return r;
}

static int choose_cpus(const struct request *request, const struct task *target,
		       const struct topology *topology, struct spec *spec, struct failure *failure)
{
	const struct cpuset *online = topology_online_cpus(topology);

	if (request->cpus)
		return parse_cpus(request->cpus, online, &spec->cpus, failure);
	if (!target) {
		spec->cpus = *online;
		return 0;
	}

	int r = read_affinity(target, spec->scope, &spec->cpus);
	if (r == -ESRCH)
		return fail(failure, r, "process %d has exited", target->id.tid);
	if (r < 0)
		return fail(failure, r, "cannot read the CPU affinity of process %d: %m", target->id.tid);
	if (!cpuset_overlaps(&spec->cpus, online))
		return fail(failure, -ENODEV, "process %d may run on no online CPU; online CPUs: %s",
			    target->id.tid, CPUSET_TEXT(online));
	cpuset_intersect(&spec->cpus, online);
	return 0;
}

/* Trace stops at the first sink on its way, so no ETF can be both a sink and a link in one session. */
static const struct device *nearest_sink(const struct topology *topology, const struct named_sinks *named,
					 unsigned cpu)
{
	const struct device *nearest = NULL;
	size_t shortest = SIZE_MAX;

	for (unsigned i = 0; i < topology_n_devices(topology); i++) {
		const struct device *sink = topology_device(topology, i);
		struct path path;

		if (device_set_has(&named->set, i) && topology_path(topology, cpu, sink, &path) == 0 &&
		    path.length < shortest) {
			nearest = sink;
			shortest = path.length;
		}
	}
	return nearest;
}

static const struct device *sink_for(const struct topology *topology, const struct named_sinks *named,
				     unsigned cpu)
{
	if (!topology_tracer(topology, cpu))
		return NULL;
	return named->n > 0 ? nearest_sink(topology, named, cpu) : topology_default_sink(topology, cpu);
}

static int refuse_cpus(const struct topology *topology, const struct named_sinks *named,
		       const struct cpuset *stranded, struct failure *failure)
{
	struct cpuset usable = {0};

	CPUSET_FOREACH(cpu, topology_online_cpus(topology))
		if (sink_for(topology, named, cpu))
			cpuset_add(&usable, cpu);

	const char *valid = cpuset_count(&usable) > 0 ? CPUSET_TEXT(&usable) : "none";
	if (named->n > 0)
		return fail(failure, -EINVAL,
			    "CPU %.256s cannot reach %s; choose another sink, or CPUs that reach it: %s",
			    CPUSET_TEXT(stranded), named->n == 1 ? named->first : "those sinks", valid);
	return fail(failure, -ENODEV,
		    "CPU %.256s has no %s; name the CPUs to trace, or pin the target to them with taskset; "
		    "CPUs that can be traced: %s",
		    CPUSET_TEXT(stranded),
		    topology_tracer(topology, cpuset_next(stranded, 0)) ? "path to a CoreSight sink"
									: "ETMv4 or ETE tracer",
		    valid);
}

int resolve_routes(const struct request *request, const struct task *target, const struct topology *topology,
		   struct spec *spec, struct failure *failure)
{
	struct cpuset stranded = {0};
	struct named_sinks named;

	int r = find_named_sinks(request, topology, &named, failure);
	if (r < 0)
		return r;
	r = choose_cpus(request, target, topology, spec, failure);
	if (r < 0)
		return r;

	CPUSET_FOREACH(cpu, &spec->cpus) {
		const struct device *sink = sink_for(topology, &named, cpu);
		struct spec_route *route = &spec->routes[cpu];

		if (!sink) {
			cpuset_add(&stranded, cpu);
			continue;
		}
		route->sink_id = sink->sink_id;
		route->device = (uint16_t)sink->index;
		route->kind = (uint16_t)sink->kind;
		memcpy(route->sink, sink->name, sizeof(route->sink));
	}

	/* Naming sinks narrows the default CPUs, but never CPUs that were asked for. */
	bool may_narrow = named.n > 0 && !request->cpus && !cpuset_equal(&stranded, &spec->cpus);
	if (cpuset_count(&stranded) > 0 && !may_narrow)
		return refuse_cpus(topology, &named, &stranded, failure);
	cpuset_subtract(&spec->cpus, &stranded);
	return 0;
}
