/* SPDX-License-Identifier: MIT */
#pragma once

#include "macro.h"

#define CPUS_MAX 1024U
#define CPUSET_TEXT_MAX 3072

struct cpuset {
	uint64_t words[CPUS_MAX / 64];
};

#define CPUSET_FOREACH(cpu, set) \
	for (unsigned cpu = cpuset_next(set, 0); (cpu) < CPUS_MAX; (cpu) = cpuset_next(set, (cpu) + 1))

void cpuset_add(struct cpuset *set, unsigned cpu);
void cpuset_remove(struct cpuset *set, unsigned cpu);
bool cpuset_has(const struct cpuset *set, unsigned cpu);
unsigned cpuset_count(const struct cpuset *set);

/* The first member from this CPU on, or CPUS_MAX. */
unsigned cpuset_next(const struct cpuset *set, unsigned from);

void cpuset_unite(struct cpuset *set, const struct cpuset *other);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_subtract(struct cpuset *set, const struct cpuset *other);
bool cpuset_overlaps(const struct cpuset *a, const struct cpuset *b);
bool cpuset_equal(const struct cpuset *a, const struct cpuset *b);

/* Lists such as "0-3,6", which may be empty. -EINVAL for bad syntax, -ERANGE from CPUS_MAX on. */
int cpuset_parse(const char *text, struct cpuset *ret);
const char *cpuset_format(const struct cpuset *set, char buffer[static CPUSET_TEXT_MAX]);

/* Valid until the end of the enclosing block. */
#define CPUSET_TEXT(set) cpuset_format(set, (char[CPUSET_TEXT_MAX]){0})
