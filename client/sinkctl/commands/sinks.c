/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <langinfo.h>

#include "commands.h"
#include "connection.h"
#include "cpuset.h"
#include "describe.h"
#include "text.h"

#define TREE_DEPTH_MAX 32
#define PATHS_DRAWN_MAX 16

struct glyphs {
	const char *branch, *last_branch, *trunk;
};

static const struct glyphs *choose_glyphs(void)
{
	static const struct glyphs unicode = {"├─ ", "└─ ", "│  "}, ascii = {"|- ", "`- ", "|  "};

	return streq(nl_langinfo(CODESET), "UTF-8") ? &unicode : &ascii;
}

static const char *printable(const char *text, char buffer[static DESCRIPTION_MAX])
{
	return text_escape(buffer, DESCRIPTION_MAX, text);
}

#define PRINTABLE(text) printable(text, (char[DESCRIPTION_MAX]){0})

/* Paths run from the tracer, and the tree from the sink: depth 0 is the sink. NULL past the tracer. */
static const char *device_at(const struct sinkd_path *path, size_t depth)
{
	return depth < path->n_devices ? path->devices[path->n_devices - 1 - depth] : NULL;
}

/* Whether both paths pass through the same devices, from the sink up to this depth. */
static bool share_trunk(const struct sinkd_path *a, const struct sinkd_path *b, size_t depth)
{
	for (size_t i = 0; i <= depth; i++)
		if (!device_at(a, i) || !device_at(b, i) || !streq(device_at(a, i), device_at(b, i)))
			return false;
	return true;
}

/* The first path, from this index on, that brings a new device to the parent's device. */
static size_t next_child(const struct sinkd_sink_info *sink, const struct sinkd_path *parent, size_t depth,
			 size_t from)
{
	for (size_t i = from; i < sink->n_paths; i++) {
		size_t first = 0;

		if (!share_trunk(sink->paths[i], parent, depth) || !device_at(sink->paths[i], depth + 1))
			continue;
		while (!share_trunk(sink->paths[first], sink->paths[i], depth + 1))
			first++;
		if (first == i)
			return i;
	}
	return sink->n_paths;
}

/* NOLINTNEXTLINE(misc-no-recursion): TREE_DEPTH_MAX bounds it */
static void print_children(const struct sinkd_sink_info *sink, const struct sinkd_path *parent, size_t depth,
			   const char *indent)
{
	const struct glyphs *glyphs = choose_glyphs();

	for (size_t i = next_child(sink, parent, depth, 0), next; i < sink->n_paths; i = next) {
		const struct sinkd_path *path = sink->paths[i];
		char deeper[DESCRIPTION_MAX] = "";

		next = next_child(sink, parent, depth, i + 1);
		bool is_last = next == sink->n_paths;

		(void)printf("%s%s%s", indent, is_last ? glyphs->last_branch : glyphs->branch,
			     PRINTABLE(device_at(path, depth + 1)));
		if (!device_at(path, depth + 2))
			(void)printf(" (CPU %" PRIu32 ")", path->cpu);
		(void)putchar('\n');

		text_append(deeper, sizeof(deeper), "%s%s", indent, is_last ? "   " : glyphs->trunk);
		if (depth < TREE_DEPTH_MAX)
			print_children(sink, path, depth + 1, deeper);
	}
}

static void print_leases(const struct sinkd_status *status, const char *role, const uint64_t *ids,
			 size_t n_ids)
{
	for (size_t i = 0; i < n_ids; i++)
		for (size_t j = 0; j < status->n_leases; j++)
			if (status->leases[j]->id == ids[i])
				(void)printf("%s%s %s\n", choose_glyphs()->trunk, role,
					     DESCRIBE(lease, status->leases[j]));
}

static void print_sink(const struct sinkd_status *status, const struct sinkd_sink_info *sink)
{
	(void)printf("%s (%s, CPU%s %s): %s%s\n", PRINTABLE(sink->name), PRINTABLE(sink->kind),
		     plural(sink->n_paths), *sink->cpus ? PRINTABLE(sink->cpus) : "none",
		     PRINTABLE(sink->state), streq(sink->state, "foreign") ? ", enabled through sysfs" : "");
	print_leases(status, "held by", sink->holders, sink->n_holders);
	print_leases(status, "awaited by", sink->waiters, sink->n_waiters);
	if (sink->n_paths > 1)
		(void)printf("%s--drain=exact takes one of these CPUs while it traces\n",
			     choose_glyphs()->trunk);
	if (sink->n_paths > PATHS_DRAWN_MAX)
		(void)printf("%s%zu tracers, whose paths --json lists\n", choose_glyphs()->last_branch,
			     sink->n_paths);
	else if (sink->n_paths > 0)
		print_children(sink, sink->paths[0], 0, "");
}

static bool same_ids(const uint64_t *a, size_t n_a, const uint64_t *b, size_t n_b)
{
	return n_a == n_b && (n_a == 0 || memcmp(a, b, n_a * sizeof(*a)) == 0);
}

/* Two TRBEs that differ only in their CPU. */
static bool are_alike(const struct sinkd_sink_info *a, const struct sinkd_sink_info *b)
{
	return streq(a->kind, "trbe") && streq(b->kind, "trbe") && a->n_paths == 1 && b->n_paths == 1 &&
	       streq(a->state, b->state) && same_ids(a->holders, a->n_holders, b->holders, b->n_holders) &&
	       same_ids(a->waiters, a->n_waiters, b->waiters, b->n_waiters);
}

/* Every CPU has a TRBE of its own, so those that are alike share one entry, in the place of the first. */
static void print_entry(const struct sinkd_status *status, size_t index)
{
	const struct sinkd_sink_info *sink = status->sinks[index];
	struct cpuset cpus = {0};

	for (size_t i = 0; i < status->n_sinks; i++) {
		if (!are_alike(sink, status->sinks[i]) || status->sinks[i]->paths[0]->cpu >= CPUS_MAX)
			continue;
		if (i < index)
			return;
		cpuset_add(&cpus, status->sinks[i]->paths[0]->cpu);
	}
	if (cpuset_count(&cpus) <= 1) {
		print_sink(status, sink);
		return;
	}
	(void)printf("%s and %u more (trbe, one for each of CPUs %s): %s\n", PRINTABLE(sink->name),
		     cpuset_count(&cpus) - 1, CPUSET_TEXT(&cpus), PRINTABLE(sink->state));
	print_leases(status, "held by", sink->holders, sink->n_holders);
	print_leases(status, "awaited by", sink->waiters, sink->n_waiters);
}

int command_sinks(const struct options *options)
{
	_cleanup_(sinkd_client_freep) struct sinkd_client *client = NULL;
	_cleanup_(sinkd_status_freep) struct sinkd_status *status = NULL;
	struct sinkd_error error;

	if (sinkd_client_new(&client, &error) < 0 || sinkd_get_status(client, &status, &error) < 0)
		return report_error(&error);
	if (options->json)
		return json_print(JSON_ARRAY_OF(i, status->n_sinks, json_from_sink(status->sinks[i])),
				  JSON_INDENT(2));

	if (status->n_sinks == 0)
		say("no sinks: 'sinkctl doctor' says why");
	for (size_t i = 0; i < status->n_sinks; i++)
		print_entry(status, i);
	return STATUS_OK;
}
