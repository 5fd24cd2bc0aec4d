/* SPDX-License-Identifier: MIT */
#include "topology.h"

#include <search.h>

#include "graph.h"
#include "sysfs.h"
#include "text.h"

#define DEVICES_LISTED_MAX 4

int topology_new(const char *sysfs_root, struct topology **ret)
{
	struct topology *topology = calloc(1, sizeof(*topology));

	if (!topology)
		return -ENOMEM;
	topology->root = strdup(sysfs_root);

	int r = topology->root ? topology_refresh(topology) : -ENOMEM;
	if (r < 0) {
		topology_free(topology);
		return r;
	}
	*ret = topology;
	return 0;
}

struct topology *topology_free(struct topology *topology)
{
	if (!topology)
		return NULL;
	tdestroy(topology->by_name, free);
	free((void *)topology->nodes);
	free(topology->sources);
	free(topology->root);
	free(topology);
	return NULL;
}

unsigned topology_count_cpus(const char *sysfs_root)
{
	char text[CPUSET_TEXT_MAX];
	struct cpuset cpus;

	if (sysfs_read_text(sysfs_root, text, sizeof(text), "devices/system/cpu/possible") < 0 ||
	    cpuset_parse(text, &cpus) < 0)
		return 0;
	return cpuset_count(&cpus);
}

const char *topology_sysfs_root(const struct topology *topology)
{
	return topology->root;
}

unsigned topology_n_devices(const struct topology *topology)
{
	return topology->n_nodes;
}

const struct device *topology_device(const struct topology *topology, unsigned index)
{
	return index < topology->n_nodes ? &topology->nodes[index]->device : NULL;
}

const struct device *topology_find_sink(const struct topology *topology, const char *name)
{
	const struct node *node = graph_find(topology, name);

	return node && node->device.is_sink ? &node->device : NULL;
}

const struct pmu *topology_pmu(const struct topology *topology)
{
	return &topology->pmu;
}

const struct cpuset *topology_online_cpus(const struct topology *topology)
{
	return &topology->online;
}

const struct tracer_abilities *topology_tracer(const struct topology *topology, unsigned cpu)
{
	return cpu < topology->n_sources && topology->sources[cpu].probed ? &topology->sources[cpu].abilities
									  : NULL;
}

bool topology_forbids_trace(const struct topology *topology, unsigned cpu)
{
	return tracer_is_forbidden(topology->root, cpu);
}

bool topology_lacks_trace_id(const struct topology *topology, unsigned cpu)
{
	return topology->has_fixed_trace_ids && cpu >= FIXED_TRACE_ID_CPUS;
}

const struct device *topology_default_sink(const struct topology *topology, unsigned cpu)
{
	return cpu < topology->n_sources ? topology->sources[cpu].default_sink : NULL;
}

/* Depth first and in port order, as the kernel builds its paths. */
int topology_path(const struct topology *topology, unsigned cpu, const struct device *sink, struct path *ret)
{
	if (cpu >= topology->n_sources || !cpuset_has(&sink->cpus, cpu))
		return -ENOENT;

	const struct node *nodes[PATH_DEVICES_MAX] = {topology->sources[cpu].tracer};
	size_t tried[PATH_DEVICES_MAX] = {0}, length = 1;
	struct device_set seen = {0};

	while (&nodes[length - 1]->device != sink) {
		const struct node *last = nodes[length - 1];

		device_set_add(&seen, last->device.index);
		if (length == PATH_DEVICES_MAX || tried[length - 1] == last->n_outputs) {
			if (--length == 0)
				return -ENOENT;
			continue;
		}
		nodes[length] = last->outputs[tried[length - 1]++];
		if (!device_set_has(&seen, nodes[length]->device.index))
			tried[length++] = 0;
	}

	ret->length = length;
	for (size_t i = 0; i < length; i++)
		ret->devices[i] = &nodes[i]->device;
	return 0;
}

int topology_check(const struct topology *topology, struct failure *failure)
{
	bool has_sink = false;

	for (unsigned cpu = 0; cpu < topology->n_sources; cpu++)
		if (topology->sources[cpu].default_sink)
			return 0;
	for (unsigned i = 0; i < topology->n_nodes; i++)
		has_sink |= topology->nodes[i]->device.is_sink;

	if (!topology->pmu.present)
		return fail(
			failure, -ENODEV,
			"no CoreSight on this machine: the kernel has no cs_etm PMU; on Arm hardware with "
			"CoreSight, load the drivers (modprobe -a coresight-etm4x coresight-tmc)");
	if (topology->n_sources == 0)
		return fail(failure, -ENODEV,
			    "no CoreSight tracer: load its driver (modprobe coresight-etm4x), and check that "
			    "the firmware describes the trace hardware");
	if (!has_sink)
		return fail(
			failure, -ENODEV,
			"no CoreSight sink: load a sink driver (modprobe coresight-tmc, or coresight-trbe, "
			"which needs kpti=off)");
	return fail(failure, -ENODEV,
		    "no CPU reaches a CoreSight sink: load the drivers of the links between them "
		    "(modprobe -a coresight-funnel coresight-replicator)");
}

bool topology_enabled_by_sysfs(const struct topology *topology, const struct device *device)
{
	uint32_t enabled;

	return sysfs_read_u32(topology->root, &enabled, SYSFS_DEVICES "/%s/%s", device->name,
			      device->kind == DEVICE_TRACER ? "enable_source" : "enable_sink") == 0 &&
	       enabled != 0;
}

const char *device_set_format(const struct topology *topology, const struct device_set *set,
			      char buffer[static DEVICES_TEXT_MAX])
{
	unsigned count = 0;

	buffer[0] = '\0';
	for (unsigned i = 0; i < topology->n_nodes; i++)
		if (device_set_has(set, i) && ++count <= DEVICES_LISTED_MAX)
			text_append_item(buffer, DEVICES_TEXT_MAX, topology->nodes[i]->device.name);
	if (count > DEVICES_LISTED_MAX)
		text_append(buffer, DEVICES_TEXT_MAX, " and %u more", count - DEVICES_LISTED_MAX);
	return buffer;
}
