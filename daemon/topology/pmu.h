/* SPDX-License-Identifier: MIT */
/* The cs_etm PMU: its type, and the terms that it takes. */
#pragma once

#include "macro.h"

#define PMU_NAME_MAX 64
#define PMU_FORMATS_MAX 32
#define PMU_EVENTS_MAX 32
#define PMU_CONFIG_WORDS 4

/* A file in format/: where a term's value goes. */
struct pmu_format {
	char name[PMU_NAME_MAX];
	unsigned word; /* 0 for attr.config, 1 for attr.config1, and so on */
	uint64_t mask;
};

/* A file in events/: a named configuration, such as autofdo. */
struct pmu_event {
	char name[PMU_NAME_MAX];
	uint64_t config[PMU_CONFIG_WORDS];
	int n_presets; /* -1 if only configfs could tell, and it is not mounted */
};

struct pmu {
	bool present;
	uint32_t type;
	struct pmu_format formats[PMU_FORMATS_MAX];
	size_t n_formats;
	struct pmu_event events[PMU_EVENTS_MAX];
	size_t n_events;
};

/* Without the driver, the PMU is not present. Files in a syntax that we do not know are left out. */
int pmu_read(const char *sysfs_root, struct pmu *ret);

const struct pmu_format *pmu_find_format(const struct pmu *pmu, const char *name);
const struct pmu_event *pmu_find_event(const struct pmu *pmu, const char *name);

uint64_t pmu_format_max(const struct pmu_format *format);

/* Replaces the field. The value is at most pmu_format_max. */
void pmu_format_set(const struct pmu_format *format, uint64_t config[static PMU_CONFIG_WORDS],
		    uint64_t value);
