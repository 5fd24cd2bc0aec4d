/* SPDX-License-Identifier: MIT */
/* sinkd.json. */
#pragma once

#include "failure.h"
#include "policy.h"

#define CONFIG_SIZE_MAX MIB
#define CONFIG_USERS_MAX 4096

/* A failure names the file, the line and the key, and leaves the result untouched. */
int config_load(const char *path, struct policy *ret, struct failure *failure); /* -ENOENT without the file */
int config_parse(const char *name, const char *text, size_t size, struct policy *ret,
		 struct failure *failure);

/* The built-in settings. */
void config_defaults(struct policy *ret);
