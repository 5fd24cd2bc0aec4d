/* SPDX-License-Identifier: MIT */
/* Line and function coverage, as an lcov tracefile. */
#include <inttypes.h>

#include "edges.h"
#include "reports.h"

/* From this address up to the next level's, each instruction ran this often. */
struct level {
	uint64_t address;
	uint64_t count;
};

struct entry {
	const char *file;
	const struct sinkd_function *function; /* NULL for a line */
	uint32_t line;
	uint64_t count;
};

struct known_function {
	uint64_t address;
	const struct sinkd_function *function;
	bool has_entry;
};

/* Of one binary. */
struct coverage {
	const struct buffer *calls; /* by a function's index */
	struct buffer levels;
	struct buffer functions;
	struct buffer entries;
};

/* For levels and known functions, which both begin with their address. */
static int compare_addresses(const void *a, const void *b)
{
	return order_of(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Each run raises the count at its start and lowers it after its end. */
static void make_levels(struct buffer *levels, const struct edge *first, const struct edge *end)
{
	uint64_t count = 0;
	size_t n = 0;

	for (const struct edge *edge = first; edge < end && edge->kind == EDGE_RUN; edge++)
		buffer_append(levels,
			      (struct level[]){{edge->from, edge->count}, {edge->to + 1, -edge->count}},
			      2 * sizeof(struct level));
	array_sort(levels, sizeof(struct level), compare_addresses);

	struct level *merged = ARRAY_ITEMS(struct level, levels);
	ARRAY_FOREACH(const struct level, change, levels) {
		count += change->count;
		n += n == 0 || merged[n - 1].address != change->address;
		merged[n - 1] = (struct level){change->address, count};
	}
	levels->size = n * sizeof(struct level);
}

/* How often the busiest instruction in these bytes ran. */
static uint64_t highest_level(const struct buffer *levels, uint64_t address, uint64_t size)
{
	const struct level *all = ARRAY_ITEMS(struct level, levels);
	size_t count = ARRAY_COUNT(struct level, levels), low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}

	uint64_t highest = low > 0 ? all[low - 1].count : 0;
	for (; low < count && all[low].address - address < size; low++)
		highest = MAX(highest, all[low].count);
	return highest;
}

static void on_function(const struct sinkd_function *function, void *userdata)
{
	struct coverage *coverage = userdata;

	buffer_append(&coverage->functions, &(struct known_function){function->address, function, false},
		      sizeof(struct known_function));
}

/* A function that was running when the trace began has no call in it, but is covered. */
static uint64_t calls_of(const struct coverage *coverage, const struct sinkd_function *function)
{
	bool ran = highest_level(&coverage->levels, function->address, function->size) > 0;

	if (function->index >= ARRAY_COUNT(uint64_t, coverage->calls))
		return ran;
	return ARRAY_ITEMS(uint64_t, coverage->calls)[function->index] ?: ran;
}

static void on_line(const struct sinkd_line *line, void *userdata)
{
	struct coverage *coverage = userdata;
	struct entry entry = {line->file, NULL, line->number,
			      highest_level(&coverage->levels, line->address, line->size)};
	struct known_function *known =
		coverage->functions.size == 0
			? NULL
			: bsearch(&line->address, coverage->functions.data,
				  ARRAY_COUNT(struct known_function, &coverage->functions), sizeof(*known),
				  compare_addresses);
	bool opens_function = known && !known->has_entry;

	if (line->size > 0 || opens_function)
		buffer_append(&coverage->entries, &entry, sizeof(entry));
	if (opens_function) {
		known->has_entry = true;
		entry.function = known->function;
		entry.count = calls_of(coverage, known->function);
		buffer_append(&coverage->entries, &entry, sizeof(entry));
	}
}

/* By file; its functions, then its lines; and of equal lines the one that ran most first. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = strcmp(a->file, b->file) ?: order_of(!a->function, !b->function);

	order = order ?: order_of(a->line, b->line);
	return order ?: order_of(b->count, a->count);
}

/* The format has no quoting, and genhtml does not escape a function's name in every page. */
static void write_symbol(FILE *file, const char *symbol)
{
	for (; *symbol; symbol++)
		(void)fprintf(file, strchr(",<>&\"", *symbol) ? "\\x%02x" : "%c", *symbol);
	(void)putc('\n', file);
}

/* Gives the first entry of the next file. */
static const struct entry *write_record(FILE *file, const struct entry *first, const struct entry *end)
{
	const struct entry *entry = first;
	size_t found = 0, hit = 0;

	(void)fprintf(file, "TN:\nSF:%s\n", first->file);
	for (; entry < end && entry->function && streq(entry->file, first->file); entry++) {
		(void)fprintf(file, "FN:%" PRIu32 ",", entry->line);
		write_symbol(file, entry->function->symbol);
	}
	for (const struct entry *function = first; function < entry; function++) {
		(void)fprintf(file, "FNDA:%" PRIu64 ",", function->count);
		write_symbol(file, function->function->symbol);
		hit += function->count > 0;
	}
	(void)fprintf(file, "FNF:%td\nFNH:%zu\n", entry - first, hit);

	hit = 0;
	for (uint32_t last = 0; entry < end && streq(entry->file, first->file); last = entry++->line) {
		if (entry->line == last)
			continue;
		(void)fprintf(file, "DA:%" PRIu32 ",%" PRIu64 "\n", entry->line, entry->count);
		found++;
		hit += entry->count > 0;
	}
	(void)fprintf(file, "LF:%zu\nLH:%zu\nend_of_record\n", found, hit);
	return entry;
}

static void coverage_done(struct coverage *coverage)
{
	buffer_done(&coverage->levels);
	buffer_done(&coverage->functions);
	buffer_done(&coverage->entries);
}

/* 1 if the binary has lines, and 0 if not. */
static int write_binary(FILE *file, const struct edge *first, const struct edge *end,
			const struct buffer *calls, struct sinkd_error *error)
{
	_cleanup_(coverage_done) struct coverage coverage = {.calls = calls};

	make_levels(&coverage.levels, first, end);
	int r = sinkd_binary_list_functions(first->binary, on_function, &coverage, error);
	if (r >= 0)
		r = sinkd_binary_list_lines(first->binary, on_line, &coverage, error);
	if (r < 0)
		return r;
	if (coverage.levels.error < 0 || coverage.functions.error < 0 || coverage.entries.error < 0)
		return error_set_oom(error);
	if (coverage.entries.size == 0)
		return 0;

	array_sort(&coverage.entries, sizeof(struct entry), compare_entries);
	const struct entry *entry = ARRAY_ITEMS(struct entry, &coverage.entries);
	for (const struct entry *last = entry + ARRAY_COUNT(struct entry, &coverage.entries); entry < last;)
		entry = write_record(file, entry, last);
	return 1;
}

int export_lcov(struct analysis *analysis, FILE *file, struct sinkd_error *error)
{
	_cleanup_buffer_ struct buffer edges = {0}, calls = {0};
	bool has_lines = false;

	int r = edges_collect(analysis, &edges, error);
	if (r >= 0)
		r = analysis_make_profile(analysis, error);
	if (r < 0)
		return r;

	for (size_t i = 0; i < analysis->profile->n_functions; i++) {
		const struct sinkd_function_counts *counts = analysis->profile->functions[i];
		uint64_t *slot = ARRAY_SLOT(uint64_t, &calls, counts->function->index);

		if (!slot)
			return error_set_oom(error);
		*slot = counts->calls;
	}

	const struct edge *all = ARRAY_ITEMS(struct edge, &edges);
	for (const struct edge *first = all, *end; first < all + ARRAY_COUNT(struct edge, &edges);
	     first = end) {
		end = edges_end_of_binary(&edges, first);
		r = write_binary(file, first, end, &calls, error);
		if (r < 0)
			return r;
		has_lines |= r > 0;
	}
	return has_lines
		       ? 0
		       : error_set(
				 error, SINKD_ERROR_BAD_STREAM, -ENODATA,
				 "no binary that ran has a line table; build with -g, or install its debug file");
}
