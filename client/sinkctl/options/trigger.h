/* SPDX-License-Identifier: MIT */
/* --trigger: crash, call:SYMBOL[@FILE] or slow:SYMBOL[@FILE]:TIME. */
#pragma once

#include "filter.h"

#define TRIGGERS_MAX 4

struct trigger {
	enum sinkd_trigger_kind kind;
	const char *text;
	struct place function;
	char path[PATH_MAX]; /* empty for the target's own program */
	uint64_t limit_usec;
};

struct triggers {
	struct trigger items[TRIGGERS_MAX];
	size_t count;
};

/* Adds one. The text is borrowed. */
int triggers_parse(struct triggers *triggers, const char *text, struct failure *failure);

/* Whether any is a call or a slow trigger. */
bool triggers_watch_functions(const struct triggers *triggers);
