/* SPDX-License-Identifier: MIT */
/*
 * Plain structures as JSON, from one table for both directions.
 *
 * A member that is zero is left out, and one that is missing reads as zero. So a release reads what an older
 * one wrote, and what a newer one wrote unless that uses something new: an unknown key is an error.
 */
#pragma once

#include <jansson.h>

#include "failure.h"

enum field_kind {
	FIELD_UNSIGNED, /* one of 64 bits is written as its two's complement, so that "no limit" is -1 */
	FIELD_INT,
	FIELD_FLAG,
	FIELD_TEXT, /* an array of char; a list of its bytes if that is not UTF-8 */
	FIELD_ENUM, /* by name */
	FIELD_CPUS,
	FIELD_OBJECT,
	FIELD_ARRAY,
};

#define FIELD_UNCOUNTED SIZE_MAX

/* A table of these ends with one that has no key. */
struct field {
	const char *key;
	enum field_kind kind;
	size_t offset;
	size_t size;
	const struct field *inner; /* an object's table, or the one field that describes an array's items */
	size_t count_offset;       /* of the size_t that says how many items an array has */
	const char *(*name_of)(unsigned value);
	unsigned n_names;
};

#define FIELD(type, member, json_key, ...)                                                                   \
	{                                                                                                    \
		.key = (json_key), .offset = offsetof(type, member), .size = sizeof(((type *)NULL)->member), \
		__VA_ARGS__                                                                                  \
	}

/* The rest of a FIELD or of an array's ITEM. */
#define AS(what) .kind = FIELD_##what
#define AS_ENUM(function, count) AS(ENUM), .name_of = (function), .n_names = (count)
#define AS_OBJECT(table) AS(OBJECT), .inner = (table)
#define AS_ARRAY(type, count_member, item) \
	AS(ARRAY), .count_offset = offsetof(type, count_member), .inner = (item)
#define AS_WHOLE_ARRAY(item) AS(ARRAY), .count_offset = FIELD_UNCOUNTED, .inner = (item)
#define ITEM(type, ...) (&(const struct field){.key = "", .size = sizeof(type), __VA_ARGS__})

/* NULL if out of memory. */
json_t *fields_to_json(const struct field *table, const void *structure);

/* The structure must be zeroed. -EBADMSG names the key whose value does not fit. */
int fields_from_json(const struct field *table, json_t *object, void *structure, struct failure *failure);

bool fields_equal(const struct field *table, const void *a, const void *b);
