/* SPDX-License-Identifier: MIT */
/* Every flag, once: its spelling, its help and what it sets. */
#pragma once

#include "options.h"

#define FLAGS_MAX 80

/* The value is NULL for a flag whose optional value was left out. */
typedef int flag_parser(struct options *options, const char *value, struct failure *failure);

struct flag {
	unsigned syntaxes; /* enum syntax */
	char letter;
	const char *name;
	const char *value; /* its name in the help, in brackets if optional; NULL for a switch */
	const char *help;
	flag_parser *parse; /* NULL for a switch, which sets the bool at this offset: */
	size_t offset;
};

/* Ends in an entry without a name. */
extern const struct flag flags[];
