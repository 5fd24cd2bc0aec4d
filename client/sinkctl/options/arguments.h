/* SPDX-License-Identifier: MIT */
/* Turns a subcommand's arguments into its options. */
#pragma once

#include <stdio.h>

#include "options.h"

/* argv[0] is the subcommand. After a failure, the options hold whatever could be understood. */
int options_parse(struct options *options, enum syntax syntax, int argc, char *const *argv,
		  struct failure *failure);

void options_print_help(enum syntax syntax, FILE *file);
