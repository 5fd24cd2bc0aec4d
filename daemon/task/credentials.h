/* SPDX-License-Identifier: MIT */
/* The kernel's rule for who may trace a task, which our capabilities make it skip. */
#pragma once

#include "task.h"

#define CREDENTIALS_GROUPS_MAX 256

/* Plain data, so that a worker can be given it. */
struct credentials {
	uid_t uid;
	gid_t gid;
	/* For a target of many processes, each may run as any of these. */
	gid_t groups[CREDENTIALS_GROUPS_MAX];
	size_t n_groups;
	uint64_t user_namespace; /* its inode */
};

enum verdict {
	VERDICT_ALLOWED,
	VERDICT_EXITED,
	VERDICT_OTHER_USER,
	VERDICT_OTHER_GROUP,
	VERDICT_PRIVILEGED,
	VERDICT_NOT_DUMPABLE,
	VERDICT_OTHER_NAMESPACE,
	VERDICT_UNREADABLE,
};

/* Needs CAP_SYS_PTRACE, to see another user's namespaces. */
enum verdict credentials_judge(const struct credentials *credentials, const struct task *task);

/* Completes "process 123 ...". */
const char *verdict_describe(enum verdict verdict);

int task_read_user_namespace(const struct task *task, uint64_t *ret);
