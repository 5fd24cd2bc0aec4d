/* SPDX-License-Identifier: MIT */
#include "permit.h"

#include <stdio.h>

#include "fileio.h"

/* With this setting the kernel leaves events attached across a setuid exec. */
static bool setuid_programs_are_exposed(void)
{
	char value[8];

	return read_text_at(AT_FDCWD, "/proc/sys/fs/suid_dumpable", value, sizeof(value)) < 0 ||
	       streq(value, "1");
}

/* For root, the target's own, so that its user can share what root records of it. */
static int choose_credentials(const struct caller *caller, const struct task *target, struct credentials *ret)
{
	struct task_status status;

	int r = task_read_status(target, &status);
	if (r < 0)
		return r;

	*ret = (struct credentials){
		.uid = caller_uid(caller),
		.gid = caller_in_group(caller, status.gids[0]) ? status.gids[0] : (gid_t)-1,
		.user_namespace = caller_user_namespace(caller),
	};
	if (caller_uid(caller) == 0) {
		ret->uid = status.uids[0];
		ret->gid = status.gids[0];
		(void)task_read_user_namespace(target, &ret->user_namespace);
	}
	return 0;
}

static int fail_exited(const struct task *target, struct failure *failure)
{
	return fail(failure, -ESRCH, "process %d has exited", target->id.tid);
}

static int judge(struct permit *permit, const struct task *target, struct failure *failure)
{
	/* The members of a group are judged by the worker that finds them. */
	enum verdict verdict = target ? credentials_judge(&permit->credentials, target) : VERDICT_ALLOWED;

	if (verdict != VERDICT_ALLOWED && verdict != VERDICT_EXITED) {
		permit->ordinary = false;
		(void)snprintf(permit->why, sizeof(permit->why), "process %d %s, so tracing it",
			       target->id.tid, verdict_describe(verdict));
	} else if (setuid_programs_are_exposed()) {
		/* This holds for a target that has exited too, since its children may still be traced. */
		permit->ordinary = false;
		(void)snprintf(
			permit->why, sizeof(permit->why),
			"fs.suid_dumpable is 1, which would expose setuid programs; until it is 0 or 2, tracing");
	}
	return verdict == VERDICT_EXITED ? fail_exited(target, failure) : 0;
}

static void choose_group_credentials(const struct caller *caller, struct credentials *ret)
{
	*ret = (struct credentials){
		.uid = caller_uid(caller), .gid = (gid_t)-1, .user_namespace = caller_user_namespace(caller)};
	ret->n_groups = caller_copy_groups(caller, ret->groups, ELEMENTSOF(ret->groups));
}

int permit_draft(struct permit *permit, const struct caller *caller, bool is_admin, const struct spec *spec,
		 const struct task *target, struct failure *failure)
{
	*permit =
		(struct permit){.ordinary = !spec_is_system_wide(spec) && !(spec_is_group(spec) && is_admin)};

	if (permit->ordinary) {
		if (!target)
			choose_group_credentials(caller, &permit->credentials);
		else if (choose_credentials(caller, target, &permit->credentials) < 0)
			return fail_exited(target, failure);
		(void)snprintf(permit->why, sizeof(permit->why), "tracing your own processes");
		int r = judge(permit, target, failure);
		if (r < 0)
			return r;
	} else {
		(void)snprintf(permit->why, sizeof(permit->why), "%s",
			       spec->scope == SCOPE_CPUS   ? "CPU-wide trace"
			       : spec_is_system_wide(spec) ? "kernel trace"
							   : "tracing others' processes");
	}

	permit->rights = permit->ordinary && caller_uid(caller) != 0 ? RIGHT_TRACE_OWN : RIGHT_TRACE_SYSTEM;
	if (spec_is_gapless(spec))
		permit->rights |= RIGHT_TRACE_GAPLESS;
	return 0;
}

const char *permit_why(const struct permit *permit, enum right right)
{
	if (right == RIGHT_TRACE_GAPLESS)
		return "gapless or exact draining";
	return right == RIGHT_MANAGE ? "high priority" : permit->why;
}

int permit_recheck(struct permit *permit, const struct task *target, struct failure *failure)
{
	int r = permit->ordinary ? judge(permit, target, failure) : 0;

	if (!permit->ordinary && permit_is_restricted(permit))
		return fail(failure, -EPERM, "%s now needs an admin's authority", permit->why);
	return r;
}

bool permit_may_read(const struct permit *reader, const struct permit *session)
{
	if (!permit_is_restricted(reader))
		return true;
	return session->ordinary && reader->credentials.uid == session->credentials.uid &&
	       reader->credentials.gid == session->credentials.gid;
}
