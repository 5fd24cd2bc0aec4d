/* SPDX-License-Identifier: MIT */
/* Leases and sinks as text and as JSON. All text that comes back is printable. */
#pragma once

#include <jansson.h>

#include <sinkd/sinkd.h>

#include "cleanup.h"

#define DESCRIPTION_MAX 512

const char *describe_user(uid_t uid, char buffer[static DESCRIPTION_MAX]);
const char *describe_sinks(const struct sinkd_lease_info *lease, char buffer[static DESCRIPTION_MAX]);

/* "running", "queued (position 2)" or "ended (released)". */
const char *describe_state(const struct sinkd_lease_info *lease, char buffer[static DESCRIPTION_MAX]);

/* A local time, with its date unless that is today; "-" for 0. */
const char *describe_time(uint64_t realtime_usec, char buffer[static DESCRIPTION_MAX]);

/* 'lease 7 "web" of alice: running since 10:02:11, until 11:02:11' */
const char *describe_lease(const struct sinkd_lease_info *lease, char buffer[static DESCRIPTION_MAX]);

/* Valid until the end of the enclosing block. */
#define DESCRIBE(what, value) describe_##what(value, (char[DESCRIPTION_MAX]){0})

/* These return a new reference, or NULL without memory. */
struct json_member {
	const char *key;
	json_t *value; /* taken */
};

/* An array of `element`, which is evaluated for each index i below the count. */
#define JSON_ARRAY_OF(i, count, element)                                   \
	({                                                                 \
		json_t *array_##i = json_array();                          \
		for (size_t i = 0; array_##i && (i) < (count); (i)++)      \
			if (json_array_append_new(array_##i, element) < 0) \
				json_decref(TAKE_PTR(array_##i));          \
		array_##i;                                                 \
	})

json_t *json_from_members(const struct json_member *members, size_t n_members);
json_t *json_text(const char *text);
json_t *json_if_said(const char *text); /* null for "" */
json_t *json_count(uint64_t value);
json_t *json_if_known(uint64_t value); /* null for 0 */
json_t *json_gap_counts(const uint64_t by_cause[static SINKD_GAP_CAUSE_SLOTS]);
json_t *json_from_lease(const struct sinkd_lease_info *lease);
json_t *json_from_sink(const struct sinkd_sink_info *sink);

/* Takes the value, prints it with a newline to standard output, and yields the exit status. */
int json_print(json_t *value, size_t flags);
