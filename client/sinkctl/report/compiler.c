/* SPDX-License-Identifier: MIT */
/* Profiles of one binary, as LLVM's llvm-profgen and perf2bolt read them. */
#include <inttypes.h>

#include "edges.h"
#include "reports.h"

/* llvm-profgen counts from the page in which the binary's first executable segment starts. */
#define PROFGEN_PAGE_SIZE 4096U

struct binary_edges {
	const struct edge *first;
	const struct edge *end;
};

static bool looks_like_program(const struct sinkd_binary *binary)
{
	const char *name = file_name_of(binary->path);

	return !strstr(name, ".so") && name[0] != '[';
}

/* Of the programs, or failing that of the libraries, the one that ran the most. */
static struct binary_edges choose_binary(const struct buffer *edges)
{
	const struct edge *all = ARRAY_ITEMS(struct edge, edges);
	struct binary_edges best = {all, edges_end_of_binary(edges, all)}, each = {all, all};
	uint64_t most = 0;

	while ((each.first = each.end) < all + ARRAY_COUNT(struct edge, edges)) {
		uint64_t bytes_run = 0;

		each.end = edges_end_of_binary(edges, each.first);
		for (const struct edge *edge = each.first; edge < each.end && edge->kind == EDGE_RUN; edge++)
			bytes_run += (edge->to - edge->from + 1) * edge->count;
		if ((order_of(looks_like_program(each.first->binary), looks_like_program(best.first->binary))
			     ?: order_of(bytes_run, most)) > 0) {
			best = each;
			most = bytes_run;
		}
	}
	return best;
}

static int collect(struct analysis *analysis, struct buffer *edges, struct binary_edges *ret,
		   struct sinkd_error *error)
{
	int r = edges_collect(analysis, edges, error);
	if (r < 0)
		return r;

	*ret = choose_binary(edges);
	if (!analysis->options->binary)
		say("this is the profile of %s; --binary chooses another", ret->first->binary->path);
	return 0;
}

static void write_profgen_list(FILE *file, struct binary_edges edges, enum edge_kind kind)
{
	uint64_t base = edges.first->binary->text_address / PROFGEN_PAGE_SIZE * PROFGEN_PAGE_SIZE;
	size_t count = 0;

	for (const struct edge *edge = edges.first; edge < edges.end; edge++)
		count += edge->kind == kind && edge->from != EDGE_FROM_OUTSIDE;
	(void)fprintf(file, "%zu\n", count);
	for (const struct edge *edge = edges.first; edge < edges.end; edge++)
		if (edge->kind == kind && edge->from != EDGE_FROM_OUTSIDE)
			(void)fprintf(file, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", edge->from - base,
				      kind == EDGE_RUN ? "-" : "->", edge->to - base, edge->count);
}

int export_autofdo(struct analysis *analysis, FILE *file, struct sinkd_error *error)
{
	_cleanup_buffer_ struct buffer all = {0};
	struct binary_edges edges;

	int r = collect(analysis, &all, &edges, error);
	if (r < 0)
		return r;

	write_profgen_list(file, edges, EDGE_RUN);
	write_profgen_list(file, edges, EDGE_BRANCH);
	return 0;
}

/* A branch ends in its number of mispredictions, which trace does not show. */
int export_bolt(struct analysis *analysis, FILE *file, struct sinkd_error *error)
{
	_cleanup_buffer_ struct buffer all = {0};
	struct binary_edges edges;

	int r = collect(analysis, &all, &edges, error);
	if (r < 0)
		return r;

	for (const struct edge *edge = edges.first; edge < edges.end; edge++) {
		if (edge->kind == EDGE_RUN)
			(void)fprintf(file, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", edge->from, edge->to,
				      edge->count);
		else if (edge->from == EDGE_FROM_OUTSIDE)
			(void)fprintf(file, "B X:0 %" PRIx64 " %" PRIu64 " 0\n", edge->to, edge->count);
		else
			(void)fprintf(file, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " 0\n", edge->from, edge->to,
				      edge->count);
	}
	return 0;
}
