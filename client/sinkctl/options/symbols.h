/* SPDX-License-Identifier: MIT */
/* Finds a function by name. An occurrence from 1 on chooses among namesakes, in order of address. */
#pragma once

#include "failure.h"

#define OCCURRENCE_ONLY (-1) /* the name must be unique */
#define OCCURRENCE_GLOBAL 0

#define FILTER_SYMBOL_MAX 1024
#define SYMBOL_NAMESAKES_MAX 256
#define SYSTEM_DEBUG_ROOT "/usr/lib/debug"

struct symbol {
	uint64_t start;
	uint64_t size;
};

/*
 * The start is an offset in the ELF file. A stripped file's symbols come from its debug file, which is sought
 * beside the path and under debug_roots, a list like $PATH, by .gnu_debuglink and by build-id. The network is
 * never used.
 */
int symbol_in_file(int fd, const char *path, const char *debug_roots, const char *name, int occurrence,
		   struct symbol *ret, struct failure *failure);

/* The start is an address, from a file like /proc/kallsyms. */
int symbol_in_kernel(const char *kallsyms, const char *name, int occurrence, struct symbol *ret,
		     struct failure *failure);
