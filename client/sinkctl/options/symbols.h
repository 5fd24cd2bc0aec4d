/* SPDX-License-Identifier: MIT */
/* Finds a function by name. The occurrence chooses among namesakes, as in struct place. */
#pragma once

#include "failure.h"

#define SYMBOL_NAMESAKES_MAX 256

struct symbol {
	uint64_t start;
	uint64_t size;
};

/* The start is an offset in the ELF file. The path is only for messages. */
int symbol_in_file(int fd, const char *path, const char *name, int occurrence, struct symbol *ret,
		   struct failure *failure);

/* The start is an address, from a file like /proc/kallsyms. */
int symbol_in_kernel(const char *kallsyms, const char *name, int occurrence, struct symbol *ret,
		     struct failure *failure);
