/* SPDX-License-Identifier: MIT */
/* The flags of perf record that sinkctl has no counterpart for, and what it does about each. */
#pragma once

#include <getopt.h>

#define PERF_FLAGS_MAX 72

enum perf_flag_effect {
	PERF_FLAG_HARMLESS,       /* it tunes perf's own machinery, or asks for what sinkd always does */
	PERF_FLAG_SHAPES_SAMPLES, /* harmless, unless a sampling event is recorded too */
	PERF_FLAG_UNSUPPORTED,
};

struct perf_flag {
	char letter;      /* or 0 */
	const char *name; /* or "" */
	int argument;     /* as in getopt's struct option */
	enum perf_flag_effect effect;
	const char *advice; /* for an unsupported one: what to use */
};

/* Ends in an entry whose name is NULL. */
extern const struct perf_flag perf_flags[];
