/* SPDX-License-Identifier: MIT */
#include "roster.h"

#include <search.h>

#include "fileio.h"
#include "text.h"

static int compare_pids(const void *a, const void *b)
{
	return ((const struct member *)a)->pid - ((const struct member *)b)->pid;
}

void roster_init(struct roster *roster)
{
	*roster = (struct roster){0};
	TAILQ_INIT(&roster->all);
}

void roster_done(struct roster *roster)
{
	TAILQ_FOREACH_SAFE(member, &roster->all, link)
		roster_remove(roster, member);
}

struct member *roster_find(const struct roster *roster, pid_t pid)
{
	struct member *const *found = tfind(&(struct member){.pid = pid}, &roster->tree, compare_pids);

	return found ? *found : NULL;
}

int roster_add(struct roster *roster, pid_t pid, struct member **ret)
{
	_cleanup_free_ struct member *member = calloc(1, sizeof(*member));
	char name[128] = "";

	if (!member || roster->count == MEMBERS_MAX)
		return member ? -E2BIG : -ENOMEM;
	member->pid = pid;
	int r = task_from_tid(pid, &member->task);
	if (r < 0)
		return r;
	if (!tsearch(member, &roster->tree, compare_pids)) {
		task_done(&member->task);
		return -ENOMEM;
	}
	(void)read_text_at(member->task.proc_fd, "comm", name, sizeof(name));
	memcpy(member->name, name, sizeof(member->name) - 1);
	TAILQ_INSERT_TAIL(&roster->all, member, link);
	roster->count++;
	*ret = TAKE_PTR(member);
	return 0;
}

void roster_remove(struct roster *roster, struct member *member)
{
	(void)tdelete(member, &roster->tree, compare_pids);
	TAILQ_REMOVE(&roster->all, member, link);
	roster->count--;
	task_done(&member->task);
	free(member);
}

void member_describe(const struct member *member, char *buffer, size_t size)
{
	char name[4 * sizeof(member->name)];

	text_append(buffer, size, "%sprocess %d (%s) %s", *buffer ? "; " : "", member->pid,
		    text_escape(name, sizeof(name), member->name),
		    member->verdict != VERDICT_ALLOWED ? verdict_describe(member->verdict)
		    : member->part_of_sinkd            ? "is part of sinkd"
						       : "is traced by someone else");
}
