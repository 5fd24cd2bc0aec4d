/* SPDX-License-Identifier: MIT */
/* Call trees: one node for each path of calls. */
#pragma once

#include "code/code.h"

/* Deeper calls are listed side by side, below a "[truncated]" at this depth. */
#define TREE_DEPTH_MAX 500U

struct node {
	const struct function *function;
	struct node *child;
	struct node *sibling;
	uint64_t calls;
	uint64_t self_instructions;
};

/* Where the nodes of some trees come from. */
struct forest {
	struct arena arena;
	struct node *spare; /* linked as siblings */
	size_t n_nodes;
	int error; /* 0 or -ENOMEM */
};

/* NULL without memory. */
struct node *node_new(struct forest *forest, const struct function *function);

/* The parent's child for this function, or NULL. */
static inline struct node *node_find(struct node *parent, const struct function *function)
{
	struct node *node = parent->child, *before = NULL;

	for (; node && node->function != function; node = node->sibling)
		before = node;
	if (node && before) { /* so the callees in use are found soonest */
		before->sibling = node->sibling;
		node->sibling = parent->child;
		parent->child = node;
	}
	return node;
}

/* Finds that child or makes it. Without memory, it gives the parent. */
struct node *node_get(struct forest *forest, struct node *parent, const struct function *function);

/* Adds the counts of one tree to those of another, which is in this forest. */
void tree_add(struct forest *forest, struct node *into, const struct node *from);
void tree_free(struct forest *forest, struct node *root);
