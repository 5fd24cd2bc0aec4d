/* SPDX-License-Identifier: MIT */
/* perf's --filter syntax: filter|start|stop PLACE [/ PLACE] [@ FILE], separated by commas or blanks. */
#pragma once

#include <limits.h>

#include <sinkd/request.h>

#include "symbols.h"

#define FILTERS_MAX 8

/* A symbol or, if that is empty, a number. */
struct place {
	char symbol[FILTER_SYMBOL_MAX];
	int occurrence; /* from 1 on: which of several symbols of that name, by address */
	uint64_t number;
};

struct filter {
	enum sinkd_filter_kind kind;
	struct place start;
	struct place extent; /* a size, or the last symbol of the range */
	bool has_extent;
	char path[PATH_MAX]; /* empty for an address or a kernel symbol */
};

struct filters {
	struct filter items[FILTERS_MAX];
	size_t count;
};

struct filter_range {
	uint64_t offset; /* in the file, or an address */
	uint64_t size;   /* 0 for start and stop */
	int fd;          /* the caller's to close; -1 without a file */
};

/* Adds the filters of one --filter. */
int filters_parse(struct filters *filters, const char *text, struct failure *failure);

/* Opens the filter's file and looks its symbols up. */
/*
 * An absolute path means the file that the target sees there, as in its container, and failing that sinkctl's
 * own. The target is any one of the traced processes, or 0 for none.
 */
int filter_resolve(const struct filter *filter, pid_t target, struct filter_range *ret,
		   struct failure *failure);

/*
 * The same two for one place. `user` is the word for it in messages, such as "filter". Parsing steps past it.
 */
int place_parse(const char **text, const char *user, struct place *ret, struct failure *failure);
int place_resolve(const struct place *place, const char *user, const char *path, pid_t target,
		  struct filter_range *ret, struct failure *failure);
