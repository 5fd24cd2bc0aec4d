/* SPDX-License-Identifier: MIT */
#include "graph.h"

#include <search.h>

#include "cleanup.h"

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct node *)a)->device.name, ((const struct node *)b)->device.name);
}

struct node *graph_find(const struct topology *topology, const char *name)
{
	struct node key;

	if (!memccpy(key.device.name, name, '\0', sizeof(key.device.name)))
		return NULL;

	struct node *const *found = tfind(&key, &topology->by_name, compare_names);
	return found ? *found : NULL;
}

int graph_add(struct topology *topology, const char *name, enum device_kind kind)
{
	if (strlen(name) >= DEVICE_NAME_MAX || graph_find(topology, name))
		return 0;
	if (topology->n_nodes == DEVICES_MAX)
		return -E2BIG;

	struct node **nodes = (struct node **)reallocarray((void *)topology->nodes, topology->n_nodes + 1,
							   sizeof(struct node *));
	if (!nodes)
		return -ENOMEM;
	topology->nodes = nodes;

	struct node *node = calloc(1, sizeof(*node));
	if (!node)
		return -ENOMEM;
	node->device.index = topology->n_nodes;
	node->device.kind = kind;
	memcpy(node->device.name, name, strlen(name) + 1);
	if (!tsearch(node, &topology->by_name, compare_names)) {
		free(node);
		return -ENOMEM;
	}
	nodes[topology->n_nodes++] = node;
	return 0;
}
