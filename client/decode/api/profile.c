/* SPDX-License-Identifier: MIT */
/* Copies call trees into their public form, and sums them up by function. */
#include "decoder.h"
#include "error.h"

struct profile {
	struct sinkd_profile public;
	struct arena arena;
};

struct function_sum {
	struct sinkd_function_counts counts;
	const struct sinkd_call_node **nodes;
	size_t on_path; /* how often the function is on the path that is being copied */
};

struct copier {
	struct sinkd_call_node *nodes;
	size_t n_nodes;
	const struct sinkd_call_node **links; /* room for every node's list of children */
	struct function_sum *sums;            /* by the function's index */
};

static int compare_functions(const struct sinkd_function *a, const struct sinkd_function *b)
{
	return strcmp(a->name, b->name) ?: order_of(a->index, b->index);
}

static int compare_nodes(const void *left, const void *right)
{
	const struct sinkd_call_node *a = *(const struct sinkd_call_node *const *)left;
	const struct sinkd_call_node *b = *(const struct sinkd_call_node *const *)right;

	return order_of(b->total_instructions, a->total_instructions)
		       ?: compare_functions(a->function, b->function);
}

static int compare_counts(const void *left, const void *right)
{
	const struct sinkd_function_counts *a = *(const struct sinkd_function_counts *const *)left;
	const struct sinkd_function_counts *b = *(const struct sinkd_function_counts *const *)right;

	return order_of(b->self_instructions, a->self_instructions)
		       ?: compare_functions(a->function, b->function);
}

static const struct sinkd_call_node *copy_tree(struct copier *copier, const struct node *node,
					       const struct sinkd_call_node *parent)
{
	const struct sinkd_function *function = &node->function->public;
	struct function_sum *sum = &copier->sums[function->index];
	struct sinkd_call_node *copy = &copier->nodes[copier->n_nodes++];
	const struct sinkd_call_node **children = copier->links;

	*copy = (struct sinkd_call_node){
		function, node->calls, node->self_instructions, node->self_instructions, parent, children, 0};
	for (const struct node *child = node->child; child; child = child->sibling)
		copier->links++;

	sum->on_path++;
	for (const struct node *child = node->child; child; child = child->sibling) {
		children[copy->n_children] = copy_tree(copier, child, copy);
		copy->total_instructions += children[copy->n_children++]->total_instructions;
	}
	qsort(children, copy->n_children, sizeof(const struct sinkd_call_node *), compare_nodes);

	sum->counts.function = function;
	sum->counts.calls += copy->calls;
	sum->counts.self_instructions += copy->self_instructions;
	sum->counts.n_nodes++;
	if (--sum->on_path == 0)
		sum->counts.total_instructions += copy->total_instructions;
	return copy;
}

static void list_functions(struct profile *profile, const struct copier *copier, size_t n_functions,
			   const struct sinkd_function_counts **list)
{
	const struct sinkd_call_node **room = copier->links;
	size_t count = 0;

	for (struct function_sum *sum = copier->sums; sum < copier->sums + n_functions; sum++) {
		sum->counts.nodes = room;
		sum->nodes = room;
		room += sum->counts.n_nodes;
		if (sum->counts.function && sum->counts.function->kind != SINKD_FUNCTION_MARKER)
			list[count++] = &sum->counts;
	}
	for (size_t i = 0; i < copier->n_nodes; i++)
		*copier->sums[copier->nodes[i].function->index].nodes++ = &copier->nodes[i];
	for (struct function_sum *sum = copier->sums; sum < copier->sums + n_functions; sum++)
		qsort(sum->nodes - sum->counts.n_nodes, sum->counts.n_nodes,
		      sizeof(const struct sinkd_call_node *), compare_nodes);

	qsort(list, count, sizeof(const struct sinkd_function_counts *), compare_counts);
	profile->public.functions = list;
	profile->public.n_functions = count;
}

static int fill(struct profile *profile, const struct node *root, size_t n_nodes, size_t n_functions)
{
	struct arena *arena = &profile->arena;
	struct copier copier = {
		.nodes = arena_alloc(arena, n_nodes, sizeof(*copier.nodes)),
		.links = arena_alloc(arena, 2 * n_nodes, sizeof(const struct sinkd_call_node *)),
		.sums = arena_alloc(arena, n_functions, sizeof(*copier.sums)),
	};
	const struct sinkd_function_counts **list =
		arena_alloc(arena, n_functions, sizeof(const struct sinkd_function_counts *));

	if (!copier.nodes || !copier.links || !copier.sums || !list)
		return -ENOMEM;
	profile->public.root = copy_tree(&copier, root, NULL);
	list_functions(profile, &copier, n_functions, list);
	return 0;
}

int sinkd_decoder_get_profile(struct sinkd_decoder *decoder, const struct sinkd_thread *only,
			      struct sinkd_profile **ret, struct sinkd_error *error)
{
	struct profile *profile = calloc(1, sizeof(*profile));
	struct node root = {.function = &decoder->catalog.all};
	struct forest merged = {0};

	if (!profile)
		return report_oom(error);
	ARRAY_FOREACH(struct sinkd_thread *, thread, &decoder->schedule.context.threads_that_ran)
		if (!only || *thread == only)
			stack_add_counts(&container_of(*thread, struct thread, public)->stack, &merged,
					 &root);

	int r = merged.error ?: fill(profile, &root, merged.n_nodes + 1, decoder->catalog.n_functions);
	arena_done(&merged.arena);
	if (r < 0) {
		sinkd_profile_free(&profile->public);
		return report_oom(error);
	}
	*ret = &profile->public;
	return 0;
}

void sinkd_profile_free(struct sinkd_profile *public)
{
	if (!public)
		return;

	struct profile *profile = container_of(public, struct profile, public);
	arena_done(&profile->arena);
	free(profile);
}
