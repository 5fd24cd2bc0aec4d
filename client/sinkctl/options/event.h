/* SPDX-License-Identifier: MIT */
/* perf's -e syntax: cs_etm/@SINK,TERM,TERM=VALUE/uk, and the sampling events that may go with it. */
#pragma once

#include "failure.h"

#define EVENT_TEXT_MAX 4096
#define EVENT_NAME_MAX 64
#define EVENT_SINKS_MAX 256
#define EVENT_TERMS_MAX 32
#define EVENT_SAMPLES_MAX 3

/* Neither is set when the event has no modifier. */
struct levels {
	bool user;
	bool kernel;
};

struct term {
	char name[EVENT_NAME_MAX];
	uint64_t value;
};

struct sample_event {
	const char *name;
	uint64_t period; /* 0 if not given, like the frequency */
	uint64_t frequency;
	struct levels levels;
};

struct events {
	bool has_trace; /* cs_etm was named */
	struct levels levels;
	char sinks[EVENT_SINKS_MAX][EVENT_NAME_MAX];
	size_t n_sinks;
	struct term terms[EVENT_TERMS_MAX];
	size_t n_terms;
	struct sample_event samples[EVENT_SAMPLES_MAX];
	size_t n_samples;
};

/* Adds the events of one -e. Whether a term or sink exists is for the daemon to say. */
int events_parse(struct events *events, const char *text, struct failure *failure);

/* Adds a comma-separated list of sinks. */
int events_add_sinks(struct events *events, const char *list, struct failure *failure);

static inline bool levels_given(struct levels levels)
{
	return levels.user || levels.kernel;
}
