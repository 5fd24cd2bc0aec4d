/* SPDX-License-Identifier: MIT */
/* A decoder's results as JSON. What gives a json_t gives a new reference, or NULL without memory. */
#pragma once

#include "analysis.h"
#include "describe.h"

#define JSON_OBJECT_OF(...)                                          \
	({                                                           \
		const struct json_member members_[] = {__VA_ARGS__}; \
		json_from_members(members_, ELEMENTSOF(members_));   \
	})

/* A string such as "0xdead0000", since JSON's numbers cannot hold every address. */
json_t *json_address(uint64_t address);
json_t *json_from_thread(const struct sinkd_thread *thread);

/* Takes the members, and prints them after those that every report has. */
int json_print_report(const struct analysis *analysis, json_t *members, struct sinkd_error *error);

/* Writes printable text as a JSON string, which is safe within an HTML script element too. */
void json_write_string(FILE *file, const char *text);
