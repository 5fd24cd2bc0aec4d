/* SPDX-License-Identifier: MIT */
/* sinkd.json. */
#pragma once

#include <stdio.h>

#include "failure.h"
#include "policy.h"

#define CONFIG_SIZE_MAX MIB
#define CONFIG_USERS_MAX 4096

struct config_source {
	const char *path;
	bool optional;   /* without the file, the settings are the built-in ones */
	unsigned n_cpus; /* of the machine, which the default memory limit follows */
};

/* A failure leaves the result untouched. It names the file, and the key or else the line and column. */
int config_load(struct config_source source, struct policy *ret, struct failure *failure);
int config_parse(struct config_source source, const char *text, size_t size, struct policy *ret,
		 struct failure *failure);

/* Writes every value in force, as a configuration file would give it. */
int config_print(const struct policy *policy, FILE *file);

/* The built-in settings. */
void config_defaults(unsigned n_cpus, struct policy *ret);
