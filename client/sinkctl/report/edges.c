/* SPDX-License-Identifier: MIT */
#include "edges.h"

#define FIRST_SLOTS 4096U
#define INSTRUCTION_SIZE 4U

struct open_run {
	struct sinkd_location first; /* its function is NULL if there is no run */
	uint64_t last;               /* in the binary */
};

struct collector {
	struct edge *slots; /* a hash table that is at most half full; an empty slot has no binary */
	size_t n_slots;
	size_t n_edges;
	struct buffer open_runs; /* by thread */
	int error;               /* 0 or -ENOMEM */
};

static struct edge *find_slot(const struct collector *collector, const struct edge *key)
{
	uint64_t hash =
		((key->from << 20 ^ key->to) + key->binary->index + key->kind) * UINT64_C(0x9e3779b97f4a7c15);

	for (size_t i = hash >> 32;; i++) {
		struct edge *slot = &collector->slots[i & (collector->n_slots - 1)];

		if (!slot->binary || (slot->from == key->from && slot->to == key->to &&
				      slot->binary == key->binary && slot->kind == key->kind))
			return slot;
	}
}

static bool grow(struct collector *collector)
{
	size_t n_old = collector->n_slots, n_new = MAX(2 * n_old, FIRST_SLOTS);
	struct edge *slots = calloc(n_new, sizeof(*slots));

	if (!slots) {
		collector->error = -ENOMEM;
		return false;
	}

	_cleanup_free_ struct edge *old = collector->slots;
	collector->slots = slots;
	collector->n_slots = n_new;
	for (size_t i = 0; i < n_old; i++)
		if (old[i].binary)
			*find_slot(collector, &old[i]) = old[i];
	return true;
}

static void count_edge(struct collector *collector, struct edge edge)
{
	if (2 * collector->n_edges >= collector->n_slots && !grow(collector))
		return;

	struct edge *slot = find_slot(collector, &edge);
	if (!slot->binary) {
		*slot = edge;
		collector->n_edges++;
	}
	slot->count++;
}

static void close_run(struct collector *collector, struct open_run *run)
{
	if (run->first.function)
		count_edge(collector, (struct edge){run->first.function->binary, run->first.binary_address,
						    run->last, 0, EDGE_RUN});
	run->first.function = NULL;
}

static void on_event(const struct sinkd_trace_event *event, void *userdata)
{
	struct collector *collector = userdata;
	struct open_run *run = ARRAY_SLOT(struct open_run, &collector->open_runs, event->thread->index);
	const struct sinkd_location *from = &event->from, *to = &event->to;

	if (!run)
		return;
	if (event->type == SINKD_TRACE_RANGE) {
		if (from->function != run->first.function ||
		    from->binary_address != run->last + INSTRUCTION_SIZE) {
			close_run(collector, run);
			run->first = *from;
		}
		run->last = to->binary_address;
		return;
	}

	close_run(collector, run);
	if (to->function->kind != SINKD_FUNCTION_UNDECODABLE)
		count_edge(collector,
			   (struct edge){to->function->binary,
					 from->function->binary == to->function->binary ? from->binary_address
											: EDGE_FROM_OUTSIDE,
					 to->binary_address, 0, EDGE_BRANCH});
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;
	int order = order_of(a->binary->index, b->binary->index) ?: order_of(a->kind, b->kind);

	order = order ?: order_of(a->from, b->from);
	return order ?: order_of(a->to, b->to);
}

static void collector_done(struct collector *collector)
{
	free(collector->slots);
	buffer_done(&collector->open_runs);
}

int edges_collect(struct analysis *analysis, struct buffer *ret, struct sinkd_error *error)
{
	_cleanup_(collector_done) struct collector collector = {0};

	int r = analysis_run(analysis, SINKD_TRACE_RANGE | SINKD_TRACE_BRANCH, on_event, &collector, error);
	if (r < 0)
		return r;

	ARRAY_FOREACH(struct open_run, run, &collector.open_runs)
		close_run(&collector, run);
	for (size_t i = 0; i < collector.n_slots; i++)
		if (collector.slots[i].binary && analysis_covers_binary(analysis, collector.slots[i].binary))
			buffer_append(ret, &collector.slots[i], sizeof(struct edge));
	if (collector.error < 0 || collector.open_runs.error < 0 || ret->error < 0)
		return error_set_oom(error);
	if (ret->size == 0)
		return error_set(
			error, SINKD_ERROR_INVALID, -ENOENT,
			"%s has no decoded trace of %s; 'sinkctl report' names the binaries that ran",
			analysis->input, analysis->options->binary ?: "that thread");

	array_sort(ret, sizeof(struct edge), compare_edges);
	return 0;
}

const struct edge *edges_end_of_binary(const struct buffer *edges, const struct edge *first)
{
	const struct edge *end = first;

	while (end < ARRAY_ITEMS(struct edge, edges) + ARRAY_COUNT(struct edge, edges) &&
	       end->binary == first->binary)
		end++;
	return end;
}
