/* SPDX-License-Identifier: MIT */
/* Private to this folder: the graph that scan.c builds and topology.c answers from. */
#pragma once

#include "device.h"
#include "pmu.h"
#include "tracer.h"

#define OUTPUTS_MAX 8

struct node {
	struct device device;
	struct node *outputs[OUTPUTS_MAX]; /* in port order */
	size_t n_outputs;
};

struct cpu_source {
	struct node *tracer;
	const struct device *default_sink;
	bool probed;
	struct tracer_abilities abilities;
};

struct topology {
	char *root;
	bool scanned;
	uint64_t fingerprint; /* of the names in sysfs at the last scan */
	struct pmu pmu;
	struct cpuset online;
	struct node **nodes; /* never shrinks: a device that goes merely loses its connections */
	unsigned n_nodes;
	void *by_name;              /* the same nodes, as a tsearch tree */
	struct cpu_source *sources; /* by CPU number, up to the last one with a tracer */
	unsigned n_sources;
	bool has_fixed_trace_ids;
};

struct node *graph_find(const struct topology *topology, const char *name);

/* Does nothing if the graph has a device of that name. */
int graph_add(struct topology *topology, const char *name, enum device_kind kind);
