/* SPDX-License-Identifier: MIT */
#include "objects.h"

int paths_append(char ***paths, size_t *count, char *path)
{
	char **grown = path ? reallocarray(*paths, *count + 2, sizeof(*grown)) : NULL;

	if (!grown) {
		free(path);
		while (*count > 0)
			free((*paths)[--*count]);
		free(TAKE_PTR(*paths));
		return -ENOMEM;
	}
	grown[(*count)++] = path;
	grown[*count] = NULL;
	*paths = grown;
	return 0;
}
