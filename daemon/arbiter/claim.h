/* SPDX-License-Identifier: MIT */
/* What a session occupies, and the rule for which sessions cannot run together. */
#pragma once

#include "spec.h"

#define LINEAGE_MAX 64

struct claim {
	enum scope scope;
	bool inherit;
	struct cpuset cpus;
	struct device_set devices; /* on its paths, and not shareable */
	struct device_set sinks;   /* that it fills or passes through, TRBEs too */
	struct task_id target;
	struct task_id lineage[LINEAGE_MAX]; /* the target's process, then its ancestors */
	size_t n_lineage;
	const struct spec_group *group; /* NULL unless the target is one */
	char cgroup[CGROUP_PATH_MAX];   /* that the target, or the first of its processes, was in */
};

enum conflict {
	CONFLICT_NONE,
	CONFLICT_DEVICE, /* their paths share a device */
	CONFLICT_CLASS,  /* one is per-task and the other CPU-wide */
	CONFLICT_CPU,
	CONFLICT_TASK,
};

/* The lineage is task_read_lineage's, and empty without a process. The spec must outlast the claim. */
void claim_init(struct claim *claim, const struct spec *spec, const struct topology *topology,
		const struct task_id *lineage, size_t n_lineage);

/* Symmetric. Of several causes, the first in the enumeration. */
enum conflict claim_conflict(const struct claim *a, const struct claim *b);
