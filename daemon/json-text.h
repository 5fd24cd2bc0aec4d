/* SPDX-License-Identifier: MIT */
/* JSON as people write it. Jansson keeps no positions, so this finds the line and the key of a fault. */
#pragma once

#include <jansson.h>

#include "failure.h"

struct json_text {
	const char *name;
	const char *bytes;
	size_t size;
};

/* Skips a byte order mark and refuses duplicate keys. NULL on failure. */
json_t *json_text_parse(const struct json_text *text, struct failure *failure);

/* The line of the nth key in the text, from 1. */
unsigned json_text_line_of_key(const struct json_text *text, unsigned ordinal);
