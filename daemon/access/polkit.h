/* SPDX-License-Identifier: MIT */
/* What a caller is allowed: polkit's word, asked without blocking, or the group's where it is absent. */
#pragma once

#include "caller.h"
#include "policy.h"

struct polkit;

/* Bits, so that an unsigned can hold a set of them. Their values are part of the saved state. */
enum right {
	RIGHT_TRACE_OWN = 1 << 0,
	RIGHT_TRACE_GAPLESS = 1 << 1,
	RIGHT_TRACE_SYSTEM = 1 << 2,
	RIGHT_MANAGE = 1 << 3,
};

enum answer {
	ANSWER_YES,
	ANSWER_NO,
	ANSWER_NEEDS_PROMPT,
	ANSWER_FAILED, /* polkit is there, but did not say */
};

/* Embedded in whatever asks. Zeroed, it is idle. */
struct question {
	/* Set by whoever asks. */
	struct caller *caller;
	const struct task *stand_in; /* may be NULL; names the caller's login once the caller has left */
	enum right right;
	bool may_prompt;
	void (*answered)(struct question *question, enum answer answer);

	TAILQ_ENTRY(question) link;
	struct polkit *polkit;
	sd_bus_slot *call;
	uint64_t serial;
	bool prompting;
};

/* The policy is borrowed, and may change between questions. */
int polkit_new(sd_bus *bus, const struct policy *policy, struct polkit **ret);
/* Every question must have been answered or withdrawn. */
struct polkit *polkit_free(struct polkit *polkit);

/* The rights that there is no need to ask about. */
unsigned polkit_known_rights(const struct caller *caller);

/* On success the answer comes later, exactly once, unless the question is withdrawn. */
int polkit_ask(struct polkit *polkit, struct question *question);
void question_withdraw(struct question *question);

/* Words a refusal, with its fix. `why` says what needed the right. */
int polkit_refuse(const struct polkit *polkit, enum right right, enum answer answer, const char *why,
		  struct failure *failure);
