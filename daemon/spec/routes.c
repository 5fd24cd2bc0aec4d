/* SPDX-License-Identifier: MIT */
/* Which CPUs a session covers, and the sink of each. */
#include "steps.h"

#include "text.h"

struct named_sinks {
	const struct device *sinks[SINKS_NAMED_MAX];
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
	*ret = (struct named_sinks){0};
	for (size_t i = 0; i < request->n_sinks; i++) {
		const char *name = request->sinks[i];
		const struct device *sink = topology_find_sink(topology, name);
		char choices[CHOICES_MAX] = "";

		if (sink && cpuset_count(&sink->cpus) > 0) {
			ret->sinks[ret->n++] = sink;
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

/* Why a CPU cannot be traced. */
enum hindrance {
	HINDRANCE_NONE,
	HINDRANCE_FORBIDDEN,
	HINDRANCE_NO_TRACE_ID,
	HINDRANCE_NO_TRACER,
	HINDRANCE_NO_PATH,
	HINDRANCES,
};

/* Trace stops at the first sink on its way, so no ETF can be both a sink and a link in one session. */
static const struct device *nearest_sink(const struct topology *topology, const struct named_sinks *named,
					 unsigned cpu)
{
	const struct device *nearest = NULL;
	size_t shortest = SIZE_MAX;

	for (size_t i = 0; i < named->n; i++) {
		struct path path;

		if (topology_path(topology, cpu, named->sinks[i], &path) == 0 && path.length < shortest) {
			nearest = named->sinks[i];
			shortest = path.length;
		}
	}
	return nearest;
}

static enum hindrance find_route(const struct topology *topology, const struct named_sinks *named,
				 unsigned cpu, struct spec_route *ret)
{
	if (!topology_tracer(topology, cpu))
		return HINDRANCE_NO_TRACER;

	const struct device *sink =
		named->n > 0 ? nearest_sink(topology, named, cpu) : topology_default_sink(topology, cpu);
	if (!sink)
		return HINDRANCE_NO_PATH;
	if (topology_forbids_trace(topology, cpu))
		return HINDRANCE_FORBIDDEN;
	/* A TRBE's trace is not formatted, and so carries no ID. */
	if (sink->kind != DEVICE_TRBE && topology_lacks_trace_id(topology, cpu))
		return HINDRANCE_NO_TRACE_ID;

	*ret = spec_route_to(sink);
	return HINDRANCE_NONE;
}

/* Fills in the routes that there are, and sorts the CPUs by what stands in their way. */
static void survey(const struct topology *topology, const struct named_sinks *named,
		   const struct cpuset *cpus, struct spec *spec, struct cpuset ret[static HINDRANCES])
{
	memset(ret, 0, HINDRANCES * sizeof(*ret));
	CPUSET_FOREACH(cpu, cpus)
		cpuset_add(&ret[find_route(topology, named, cpu, &spec->routes[cpu])], cpu);
}

static int refuse_cpus(const struct topology *topology, const struct named_sinks *named,
		       const struct cpuset wanted[static HINDRANCES], struct spec *spec,
		       struct failure *failure)
{
	static const char *const complaints[HINDRANCES][2] = {
		[HINDRANCE_FORBIDDEN] =
			{"the firmware forbids trace on CPU ",
			 " (TRCAUTHSTATUS); enable non-secure, non-invasive debug in its settings, or ask the "
			 "machine's maker"},
		[HINDRANCE_NO_TRACE_ID] = {"this kernel has no valid trace ID for CPU ",
					   "; Linux 6.3 has, or choose other CPUs"},
		[HINDRANCE_NO_TRACER] = {"CPU ", " has no ETMv4 or ETE tracer; choose other CPUs"},
		[HINDRANCE_NO_PATH] = {"CPU ", " has no path to a CoreSight sink; choose other CPUs"},
	};
	enum hindrance hindrance = HINDRANCE_FORBIDDEN;
	struct cpuset all[HINDRANCES];

	while (hindrance < HINDRANCE_NO_PATH && cpuset_count(&wanted[hindrance]) == 0)
		hindrance++;
	survey(topology, named, topology_online_cpus(topology), spec, all);

	const char *valid =
		cpuset_count(&all[HINDRANCE_NONE]) > 0 ? CPUSET_TEXT(&all[HINDRANCE_NONE]) : "none";
	if (hindrance == HINDRANCE_NO_PATH && named->n > 0)
		return fail(failure, -EINVAL,
			    "CPU %.256s cannot reach %s; choose another sink, or CPUs that reach it: %s",
			    CPUSET_TEXT(&wanted[hindrance]),
			    named->n == 1 ? named->sinks[0]->name : "those sinks", valid);
	return fail(failure, -ENODEV, "%s%.256s%s; CPUs that can be traced: %s", complaints[hindrance][0],
		    CPUSET_TEXT(&wanted[hindrance]), complaints[hindrance][1], valid);
}

static int choose_cpus(const struct request *request, const struct task *target,
		       const struct topology *topology, enum scope scope, struct cpuset *ret,
		       struct failure *failure)
{
	const struct cpuset *online = topology_online_cpus(topology);

	if (request->cpus)
		return parse_cpus(request->cpus, online, ret, failure);

	*ret = *online;
	int r = target ? read_affinity(target, scope, ret) : 0;
	if (r == -ESRCH)
		return fail(failure, r, "process %d has exited", target->id.tid);
	if (r < 0)
		return fail(failure, r, "cannot read the CPU affinity of process %d: %m", target->id.tid);
	cpuset_intersect(ret, online);
	return 0;
}

int resolve_routes(const struct request *request, const struct task *target, const struct topology *topology,
		   struct spec *spec, struct failure *failure)
{
	struct cpuset wanted, found[HINDRANCES];
	struct named_sinks named;

	int r = find_named_sinks(request, topology, &named, failure);
	if (r == 0)
		r = choose_cpus(request, target, topology, spec->scope, &wanted, failure);
	if (r < 0)
		return r;
	survey(topology, &named, &wanted, spec, found);

	/*
	 * A target's affinity can change, so one that no traceable CPU suits is traced wherever it may move
	 * to.
	 */
	if (target && !request->cpus &&
	    cpuset_count(&found[HINDRANCE_NONE]) + cpuset_count(&found[HINDRANCE_FORBIDDEN]) == 0)
		survey(topology, &named, topology_online_cpus(topology), spec, found);
	spec->cpus = found[HINDRANCE_NONE];

	/*
	 * A target's time on a CPU that is left out shows as a gap. Nothing would show it in CPU-wide trace,
	 * so that leaves out only the CPUs which do not reach the sinks that were named.
	 */
	if (!request->cpus && !target && named.n > 0) {
		cpuset_subtract(&wanted, &found[HINDRANCE_NO_PATH]);
		cpuset_subtract(&wanted, &found[HINDRANCE_NO_TRACER]);
	}
	bool may_leave_out = spec->scope != SCOPE_CPUS && !request->cpus;
	if (cpuset_count(&spec->cpus) == 0 || (!may_leave_out && !cpuset_equal(&spec->cpus, &wanted)))
		return refuse_cpus(topology, &named, found, spec, failure);
	return 0;
}
