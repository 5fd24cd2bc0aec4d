/* SPDX-License-Identifier: MIT */
/* Builds the graph from sysfs. */
#include "graph.h"
#include "sysfs.h"
#include "topology.h"
#include "units.h"

/* Sysfs has no type attribute, but each driver numbers its devices after a prefix of its own. */
static const struct {
	const char *prefix;
	enum device_kind kind;
} prefixes[] = {
	{"etm", DEVICE_TRACER},  {"ete", DEVICE_TRACER},  {"funnel", DEVICE_FUNNEL},
	{"tmc_etr", DEVICE_ETR}, {"tmc_etf", DEVICE_ETF}, {"replicator", DEVICE_REPLICATOR},
	{"tmc_etb", DEVICE_ETB}, {"etb", DEVICE_ETB},     {"ultra_smb", DEVICE_ETB},
	{"trbe", DEVICE_TRBE},
};

/* The number after the prefix, or -1. */
static int name_number(const char *name, const char *prefix)
{
	size_t length = strlen(prefix);
	uint64_t number;

	if (strncmp(name, prefix, length) != 0 || parse_u64(name + length, &number) < 0 || number > INT32_MAX)
		return -1;
	return (int)number;
}

static enum device_kind kind_from_name(const char *name)
{
	FOREACH_ELEMENT(entry, prefixes)
		if (name_number(name, entry->prefix) >= 0)
			return entry->kind;
	return DEVICE_OTHER;
}

/* The kernel's order of preference; 0 for what perf cannot use, such as a TPIU. */
static unsigned sink_rank(enum device_kind kind)
{
	switch (kind) {
	case DEVICE_TRBE:
		return 3;
	case DEVICE_ETR:
		return 2;
	case DEVICE_ETF:
	case DEVICE_ETB:
		return 1;
	default:
		return 0;
	}
}

static void add_output(struct node *node, struct node *output)
{
	if (output && node->n_outputs < OUTPUTS_MAX)
		node->outputs[node->n_outputs++] = output;
}

/* Each driver has its own file for this. An ETR has the first too, but there it tells of the last session. */
static uint32_t read_buffer_size(const struct topology *topology, const struct device *device)
{
	static const struct {
		const char *file;
		uint32_t unit;
	} sizes[] = {{"rsz", sizeof(uint32_t)}, {"rdp", sizeof(uint32_t)}, {"buf_size", 1}};
	uint32_t count, bytes;

	FOREACH_ELEMENT(size, sizes)
		if ((device->kind == DEVICE_ETF || device->kind == DEVICE_ETB) &&
		    sysfs_read_u32(topology->root, &count, SYSFS_DEVICES "/%s/mgmt/%s", device->name,
				   size->file) == 0)
			return __builtin_mul_overflow(count, size->unit, &bytes) ? 0 : bytes;
	return 0;
}

static int read_node(const struct topology *topology, struct node *node)
{
	_cleanup_(sysfs_folder_done) struct sysfs_folder links = {0};
	struct device *device = &node->device;

	if (sink_rank(device->kind) > 0) {
		int r = sysfs_read_u32(topology->root, &device->sink_id, SYSFS_PMU "/sinks/%s", device->name);
		if (r < 0 && r != -ENOENT)
			return r;
		device->is_sink = r == 0;
		device->buffer_size = read_buffer_size(topology, device);
	}

	int r = sysfs_list(topology->root, &links, SYSFS_DEVICES "/%s/connections", device->name);
	for (size_t i = 0; i < links.n; i++) {
		const char *link = links.entries[i]->d_name;
		char name[DEVICE_NAME_MAX];

		if (name_number(link, "out:") >= 0 &&
		    sysfs_read_link(topology->root, name, sizeof(name), SYSFS_DEVICES "/%s/connections/%s",
				    device->name, link) == 0)
			add_output(node, graph_find(topology, name));
	}
	return r;
}

/*
 * Marks every device that the CPU reaches. Skipping marked ones also ends a loop that faulty firmware
 * describes.
 */
static void spread(struct node *tracer, unsigned cpu)
{
	struct node *pending[PATH_DEVICES_MAX * OUTPUTS_MAX] = {tracer};

	for (size_t n = 1; n > 0;) {
		struct node *node = pending[--n];

		if (cpuset_has(&node->device.cpus, cpu))
			continue;
		cpuset_add(&node->device.cpus, cpu);
		for (size_t i = 0; i < node->n_outputs && n < ELEMENTSOF(pending); i++)
			pending[n++] = node->outputs[i];
	}
}

static const struct device *choose_default_sink(const struct topology *topology, unsigned cpu)
{
	const struct device *best = NULL;
	size_t best_length = 0;

	for (unsigned i = 0; i < topology->n_nodes; i++) {
		const struct device *sink = &topology->nodes[i]->device;
		struct path path;

		if (!sink->is_sink || topology_path(topology, cpu, sink, &path) < 0)
			continue;
		if (!best || sink_rank(sink->kind) > sink_rank(best->kind) ||
		    (sink_rank(sink->kind) == sink_rank(best->kind) && path.length < best_length)) {
			best = sink;
			best_length = path.length;
		}
	}
	return best;
}

static void read_source(struct topology *topology, unsigned cpu)
{
	struct cpu_source *source = &topology->sources[cpu];
	char name[DEVICE_NAME_MAX];

	if (sysfs_read_link(topology->root, name, sizeof(name), SYSFS_PMU "/cpu%u", cpu) < 0)
		return;
	source->tracer = graph_find(topology, name);
	if (!source->tracer)
		return;

	/* A TRBE belongs to its CPU, and sysfs shows no connection to it. */
	(void)snprintf(name, sizeof(name), "trbe%u", cpu);
	add_output(source->tracer, graph_find(topology, name));
	spread(source->tracer, cpu);
	source->default_sink = choose_default_sink(topology, cpu);
}

static int read_sources(struct topology *topology)
{
	_cleanup_(sysfs_folder_done) struct sysfs_folder names = {0};
	unsigned n = 0;

	int r = sysfs_list(topology->root, &names, SYSFS_PMU);
	if (r < 0)
		return r;
	for (size_t i = 0; i < names.n; i++) {
		int cpu = name_number(names.entries[i]->d_name, "cpu");

		if (cpu >= 0 && (unsigned)cpu < CPUS_MAX)
			n = MAX(n, (unsigned)cpu + 1);
	}
	if (n == 0)
		return 0;

	topology->sources = calloc(n, sizeof(*topology->sources));
	if (!topology->sources)
		return -ENOMEM;
	topology->n_sources = n;
	for (unsigned cpu = 0; cpu < n; cpu++)
		read_source(topology, cpu);
	return 0;
}

static void disconnect_all(struct topology *topology)
{
	free(TAKE_PTR(topology->sources));
	topology->n_sources = 0;
	for (unsigned i = 0; i < topology->n_nodes; i++) {
		struct node *node = topology->nodes[i];

		node->n_outputs = 0;
		node->device.is_sink = false;
		node->device.cpus = (struct cpuset){0};
	}
}

static int scan(struct topology *topology)
{
	_cleanup_(sysfs_folder_done) struct sysfs_folder names = {0};

	int r = sysfs_list(topology->root, &names, SYSFS_DEVICES);
	if (r < 0)
		return r;

	disconnect_all(topology);
	r = pmu_read(topology->root, &topology->pmu);
	for (size_t i = 0; r == 0 && i < names.n; i++)
		r = graph_add(topology, names.entries[i]->d_name, kind_from_name(names.entries[i]->d_name));
	for (unsigned i = 0; r == 0 && i < topology->n_nodes; i++)
		r = read_node(topology, topology->nodes[i]);
	return r < 0 ? r : read_sources(topology);
}

/* FNV-1a of each name and its inode, which is new when a driver is loaded again. */
static uint64_t fingerprint_entry(const struct dirent *entry)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325) ^ entry->d_ino;

	for (const char *c = entry->d_name; *c; c++)
		hash = (hash ^ (uint8_t)*c) * UINT64_C(0x100000001b3);
	return hash;
}

static int take_fingerprint(const char *root, uint64_t *ret)
{
	static const char *const folders[] = {SYSFS_DEVICES, SYSFS_PMU, SYSFS_PMU "/sinks",
					      SYSFS_PMU "/events", SYSFS_CONFIGURATIONS};

	*ret = 0;
	FOREACH_ELEMENT(folder, folders) {
		_cleanup_closedir_ DIR *dir = sysfs_open_dir(root, "%s", *folder);

		if (!dir && errno != ENOENT && errno != ENOTDIR)
			return negative_errno();
		for (const struct dirent *entry; dir && (entry = readdir(dir));)
			*ret += fingerprint_entry(entry);
	}
	return 0;
}

/* A tracer's registers can be read only while its CPU is online, and never change. */
static int follow_cpus(struct topology *topology)
{
	char text[CPUSET_TEXT_MAX];

	if (topology->n_sources == 0)
		return 0;

	int r = sysfs_read_text(topology->root, text, sizeof(text), "devices/system/cpu/online");
	if (r == 0)
		r = cpuset_parse(text, &topology->online);
	if (r < 0)
		return r;

	for (unsigned cpu = 0; cpu < topology->n_sources; cpu++) {
		struct cpu_source *source = &topology->sources[cpu];

		if (!source->tracer || source->probed || !cpuset_has(&topology->online, cpu))
			continue;
		source->probed = tracer_read_abilities(topology->root, cpu, &source->abilities) == 0;
		/*
		 * Asking a newer kernel for a tracer's ID uses one up, so only the first CPU that would
		 * suffer is asked.
		 */
		if (cpu == cpuset_next(&topology->online, FIXED_TRACE_ID_CPUS))
			topology->has_fixed_trace_ids = tracer_has_fixed_id(topology->root, cpu);
	}
	return 0;
}

int topology_refresh(struct topology *topology)
{
	uint64_t fingerprint;

	int r = take_fingerprint(topology->root, &fingerprint);
	if (r < 0)
		return r;

	bool changed = !topology->scanned || fingerprint != topology->fingerprint;
	if (changed) {
		r = scan(topology);
		topology->scanned = r == 0;
		topology->fingerprint = fingerprint;
		if (r < 0)
			return r;
	}
	r = follow_cpus(topology);
	return r < 0 ? r : changed;
}
