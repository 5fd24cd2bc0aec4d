/* SPDX-License-Identifier: MIT */
#include "cpuset.h"

#include <ctype.h>

#include "text.h"

#define WORDS (CPUS_MAX / 64)

static uint64_t bit(unsigned cpu)
{
	return UINT64_C(1) << cpu % 64;
}

void cpuset_add(struct cpuset *set, unsigned cpu)
{
	if (cpu < CPUS_MAX)
		set->words[cpu / 64] |= bit(cpu);
}

void cpuset_remove(struct cpuset *set, unsigned cpu)
{
	if (cpu < CPUS_MAX)
		set->words[cpu / 64] &= ~bit(cpu);
}

bool cpuset_has(const struct cpuset *set, unsigned cpu)
{
	return cpu < CPUS_MAX && (set->words[cpu / 64] & bit(cpu)) != 0;
}

unsigned cpuset_count(const struct cpuset *set)
{
	unsigned count = 0;

	FOREACH_ELEMENT(word, set->words)
		count += (unsigned)__builtin_popcountll(*word);
	return count;
}

unsigned cpuset_next(const struct cpuset *set, unsigned from)
{
	for (; from < CPUS_MAX; from = (from / 64 + 1) * 64) {
		uint64_t rest = set->words[from / 64] >> from % 64;

		if (rest != 0)
			return from + (unsigned)__builtin_ctzll(rest);
	}
	return CPUS_MAX;
}

void cpuset_unite(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] |= other->words[i];
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] &= other->words[i];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] &= ~other->words[i];
}

bool cpuset_overlaps(const struct cpuset *a, const struct cpuset *b)
{
	for (size_t i = 0; i < WORDS; i++)
		if (a->words[i] & b->words[i])
			return true;
	return false;
}

bool cpuset_equal(const struct cpuset *a, const struct cpuset *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static int parse_cpu(const char **text)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return -EINVAL;

	unsigned long cpu = strtoul(*text, &end, 10);
	*text = end;
	return cpu < CPUS_MAX ? (int)cpu : -ERANGE;
}

int cpuset_parse(const char *text, struct cpuset *ret)
{
	struct cpuset set = {0};

	for (bool more = *text != '\0'; more; text++) {
		int first = parse_cpu(&text);
		int last = first;

		if (first >= 0 && *text == '-') {
			text++;
			last = parse_cpu(&text);
		}
		if (last < 0)
			return last;
		more = *text == ',';
		if (last < first || (!more && *text != '\0'))
			return -EINVAL;
		for (int cpu = first; cpu <= last; cpu++)
			cpuset_add(&set, (unsigned)cpu);
	}
	*ret = set;
	return 0;
}

const char *cpuset_format(const struct cpuset *set, char buffer[static CPUSET_TEXT_MAX])
{
	buffer[0] = '\0';
	for (unsigned first = cpuset_next(set, 0); first < CPUS_MAX;) {
		unsigned last = first;

		while (cpuset_has(set, last + 1))
			last++;
		text_append(buffer, CPUSET_TEXT_MAX, "%s%u", *buffer ? "," : "", first);
		if (last > first)
			text_append(buffer, CPUSET_TEXT_MAX, "-%u", last);
		first = cpuset_next(set, last + 1);
	}
	return buffer;
}
