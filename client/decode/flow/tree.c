/* SPDX-License-Identifier: MIT */
#include "tree.h"

#define NODES_PER_ALLOCATION 512U

static void add_spare(struct forest *forest, struct node *node)
{
	node->sibling = forest->spare;
	forest->spare = node;
}

struct node *node_new(struct forest *forest, const struct function *function)
{
	struct node *fresh =
		forest->spare ? NULL : arena_alloc(&forest->arena, NODES_PER_ALLOCATION, sizeof(*fresh));

	for (size_t i = NODES_PER_ALLOCATION; fresh && i-- > 0;)
		add_spare(forest, &fresh[i]);

	struct node *node = forest->spare;
	if (!node) {
		forest->error = -ENOMEM;
		return NULL;
	}
	forest->spare = node->sibling;
	forest->n_nodes++;
	*node = (struct node){.function = function};
	return node;
}

struct node *node_get(struct forest *forest, struct node *parent, const struct function *function)
{
	struct node *node = node_find(parent, function);

	if (node)
		return node;
	node = node_new(forest, function);
	if (!node)
		return parent;
	node->sibling = parent->child;
	parent->child = node;
	return node;
}

void tree_add(struct forest *forest, struct node *into, const struct node *from)
{
	into->calls += from->calls;
	into->self_instructions += from->self_instructions;
	for (const struct node *child = from->child; child; child = child->sibling)
		tree_add(forest, node_get(forest, into, child->function), child);
}

void tree_free(struct forest *forest, struct node *root)
{
	while (root->child) {
		struct node *child = root->child;

		root->child = child->sibling;
		tree_free(forest, child);
	}
	add_spare(forest, root);
	forest->n_nodes--;
}
