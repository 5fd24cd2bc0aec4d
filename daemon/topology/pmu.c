/* SPDX-License-Identifier: MIT */
#include "pmu.h"

#include <fnmatch.h>

#include "cpuset.h"
#include "names.h"
#include "sysfs.h"
#include "units.h"

/* The one configuration that is built into the driver. */
#define AUTOFDO_PRESETS 9

const struct pmu_format *pmu_find_format(const struct pmu *pmu, const char *name)
{
	for (size_t i = 0; i < pmu->n_formats; i++)
		if (streq(pmu->formats[i].name, name))
			return &pmu->formats[i];
	return NULL;
}

const struct pmu_event *pmu_find_event(const struct pmu *pmu, const char *name)
{
	for (size_t i = 0; i < pmu->n_events; i++)
		if (streq(pmu->events[i].name, name))
			return &pmu->events[i];
	return NULL;
}

uint64_t pmu_format_max(const struct pmu_format *format)
{
	return UINT64_MAX >> (64 - __builtin_popcountll(format->mask));
}

void pmu_format_set(const struct pmu_format *format, uint64_t config[static PMU_CONFIG_WORDS], uint64_t value)
{
	config[format->word] &= ~format->mask;
	for (uint64_t rest = format->mask; rest != 0; rest &= rest - 1, value >>= 1)
		if (value & 1)
			config[format->word] |= rest & -rest;
}

static bool copy_name(char name[static PMU_NAME_MAX], const char *from)
{
	return snprintf(name, PMU_NAME_MAX, "%s", from) < PMU_NAME_MAX;
}

/* "config2:0-31". The bits are written as a CPU list is. */
static bool read_format(const char *root, const char *name, struct pmu_format *ret)
{
	static const char *const words[PMU_CONFIG_WORDS] = {"config", "config1", "config2", "config3"};
	char text[128], *rest = text;
	struct cpuset bits;

	if (sysfs_read_text(root, text, sizeof(text), SYSFS_PMU "/format/%s", name) < 0)
		return false;

	int word = name_lookup(words, ELEMENTSOF(words), strsep(&rest, ":"));
	if (word < 0 || !rest || cpuset_parse(rest, &bits) < 0 || cpuset_next(&bits, 64) != CPUS_MAX)
		return false;
	*ret = (struct pmu_format){.word = (unsigned)word, .mask = bits.words[0]};
	return ret->mask != 0 && copy_name(ret->name, name);
}

static int count_presets(const char *root, const char *name)
{
	_cleanup_closedir_ DIR *dir = sysfs_open_dir(root, SYSFS_CONFIGURATIONS "/%s", name);
	int count = 0;

	if (!dir)
		return streq(name, "autofdo") ? AUTOFDO_PRESETS : -1;
	for (const struct dirent *entry; (entry = readdir(dir));)
		count += fnmatch("preset[1-9]*", entry->d_name, 0) == 0;
	return count;
}

/* "configid=0xa7c3dddd": terms separated by commas. */
static bool read_event(const char *root, const struct pmu *pmu, const char *name, struct pmu_event *ret)
{
	char text[256];

	if (sysfs_read_text(root, text, sizeof(text), SYSFS_PMU "/events/%s", name) < 0)
		return false;

	*ret = (struct pmu_event){.n_presets = count_presets(root, name)};
	for (char *rest = text, *term; (term = strsep(&rest, ","));) {
		const struct pmu_format *format = pmu_find_format(pmu, strsep(&term, "="));
		uint64_t value = 1;

		if (!format || (term && parse_u64(term, &value) < 0) || value > pmu_format_max(format))
			return false;
		pmu_format_set(format, ret->config, value);
	}
	return copy_name(ret->name, name);
}

int pmu_read(const char *sysfs_root, struct pmu *ret)
{
	_cleanup_(sysfs_folder_done) struct sysfs_folder formats = {0}, events = {0};

	*ret = (struct pmu){0};
	int r = sysfs_read_u32(sysfs_root, &ret->type, SYSFS_PMU "/type");
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	r = sysfs_list(sysfs_root, &formats, SYSFS_PMU "/format");
	if (r < 0)
		return r;
	r = sysfs_list(sysfs_root, &events, SYSFS_PMU "/events");
	if (r < 0)
		return r;

	for (size_t i = 0; i < formats.n && ret->n_formats < PMU_FORMATS_MAX; i++)
		if (read_format(sysfs_root, formats.entries[i]->d_name, &ret->formats[ret->n_formats]))
			ret->n_formats++;
	for (size_t i = 0; i < events.n && ret->n_events < PMU_EVENTS_MAX; i++)
		if (read_event(sysfs_root, ret, events.entries[i]->d_name, &ret->events[ret->n_events]))
			ret->n_events++;
	ret->present = true;
	return 0;
}
