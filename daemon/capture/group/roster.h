/* SPDX-License-Identifier: MIT */
/* What is known of each process in a group, by its number. */
#pragma once

#include "credentials.h"
#include "list.h"

#define MEMBERS_MAX 65536U

enum member_state {
	MEMBER_LEFT_OUT,
	MEMBER_ADOPTING, /* its threads are being given events */
	MEMBER_TRACED,
};

struct member {
	pid_t pid;
	TAILQ_ENTRY(member) link;
	struct task task;
	enum member_state state;
	enum verdict verdict; /* why it is left out; VERDICT_ALLOWED if someone else traces it */
	bool part_of_sinkd;
	uint64_t adopted_at_ticks; /* 0 if it inherited its events; its older children have none of ours */
	char name[16];
	bool listed; /* by the scan that is under way */
	bool late;   /* it ran without events before it was adopted */
};

struct roster {
	void *tree;
	TAILQ_HEAD(, member) all;
	size_t count;
};

void roster_init(struct roster *roster);
void roster_done(struct roster *roster);

/* NULL if that number is unknown. Remove those that have exited first, since their numbers can be reused. */
struct member *roster_find(const struct roster *roster, pid_t pid);

/* Pins the process, as one that is left out. -ESRCH if it has gone, and -E2BIG at MEMBERS_MAX. */
int roster_add(struct roster *roster, pid_t pid, struct member **ret);
void roster_remove(struct roster *roster, struct member *member);

/* Appends "process 123 (name) runs as another user" to a list of such. */
void member_describe(const struct member *member, char *buffer, size_t size);
