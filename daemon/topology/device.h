/* SPDX-License-Identifier: MIT */
/* One CoreSight device, and sets of them. */
#pragma once

#include "cpuset.h"

#define DEVICES_MAX 4096U
#define DEVICE_NAME_MAX 32
#define PATH_DEVICES_MAX 16

enum device_kind {
	DEVICE_TRACER,
	DEVICE_FUNNEL,
	DEVICE_REPLICATOR,
	DEVICE_ETR,
	DEVICE_ETF,
	DEVICE_ETB,
	DEVICE_TRBE,
	DEVICE_OTHER,
};

/* A device keeps its address and its index for as long as the topology lives. */
struct device {
	unsigned index;
	enum device_kind kind;
	char name[DEVICE_NAME_MAX];
	bool is_sink;         /* one that perf can use, and that is present now */
	uint32_t sink_id;     /* for attr.config2 */
	uint32_t buffer_size; /* bytes of a sink's own memory; 0 if it uses the machine's, or does not say */
	struct cpuset cpus;   /* those that reach it */
};

struct path {
	const struct device *devices[PATH_DEVICES_MAX]; /* from the tracer to the sink */
	size_t length;
};

struct device_set {
	uint64_t words[DEVICES_MAX / 64];
};

const char *device_kind_name(enum device_kind kind);

void device_set_add(struct device_set *set, unsigned index);
bool device_set_has(const struct device_set *set, unsigned index);
bool device_set_overlaps(const struct device_set *a, const struct device_set *b);
void device_set_intersect(struct device_set *set, const struct device_set *other);
