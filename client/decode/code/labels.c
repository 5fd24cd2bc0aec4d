/* SPDX-License-Identifier: MIT */
#include "labels.h"

#include <search.h>
#include <stdarg.h>

#include "text.h"

#define LABEL_MAX 4096

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

const char *labels_keep(struct catalog *catalog, const char *format, ...)
{
	char raw[LABEL_MAX], text[LABEL_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_escape(text, sizeof(text), raw);

	const char *const *known = tfind(text, &catalog->texts, compare_texts);
	if (known)
		return *known;

	char *copy = strdup(text);
	if (copy && tsearch(copy, &catalog->texts, compare_texts))
		return copy;
	free(copy);
	catalog->error = -ENOMEM;
	return "";
}

const char *path_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

void labels_make_marker(struct catalog *catalog, struct function *function, const char *name)
{
	*function = (struct function){
		.public = {SINKD_FUNCTION_MARKER, name, "", .index = catalog->n_functions++},
		.starts_unknown = true,
	};
}

void labels_make_stand_in(struct catalog *catalog, struct stand_in *stand_in, const char *name,
			  struct sinkd_problem *problem)
{
	labels_make_marker(catalog, &stand_in->function, name);
	stand_in->function.public.kind = SINKD_FUNCTION_UNDECODABLE;
	stand_in->function.public.binary = problem->binary;
	stand_in->block = (struct block){.function = &stand_in->function, .ending = ENDS_UNKNOWN};
	stand_in->problem = problem;
}
