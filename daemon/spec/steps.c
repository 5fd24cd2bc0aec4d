/* SPDX-License-Identifier: MIT */
#include "steps.h"

#include "names.h"
#include "text.h"

int resolve_name(const char *what, const char *name, const char *const *names, size_t n_names,
		 struct failure *failure)
{
	char choices[CHOICES_MAX] = "";

	int index = name_lookup(names, n_names, name);
	if (index >= 0)
		return index;
	for (size_t i = 0; i < n_names; i++)
		text_append_item(choices, sizeof(choices), names[i]);
	return fail(failure, -EINVAL, "unknown %s '%.64s'; valid choices: %s", what, name, choices);
}
