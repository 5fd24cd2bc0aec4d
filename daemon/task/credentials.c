/* SPDX-License-Identifier: MIT */
#include "credentials.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "cleanup.h"

/* The kernel gives the initial user namespace this fixed inode. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU

enum relation {
	RELATION_SAME,
	RELATION_OWNED, /* below the caller's namespace, and made by the caller's uid */
	RELATION_FOREIGN,
};

static uint64_t inode_of(int fd)
{
	struct stat st;

	return fstat(fd, &st) < 0 ? 0 : st.st_ino;
}

static bool is_owned_by(int namespace_fd, uid_t uid)
{
	uid_t owner;

	return ioctl(namespace_fd, NS_GET_OWNER_UID, &owner) == 0 && owner == uid;
}

int task_read_user_namespace(const struct task *task, uint64_t *ret)
{
	struct stat st;

	if (fstatat(task->proc_fd, "ns/user", &st, 0) < 0)
		return negative_errno();
	*ret = st.st_ino;
	return 0;
}

static enum relation relate(const struct credentials *credentials, int namespace_fd)
{
	if (inode_of(namespace_fd) == credentials->user_namespace)
		return RELATION_SAME;

	_cleanup_close_ int child = -1;
	for (int at = namespace_fd;; at = child) {
		_cleanup_close_ int parent = ioctl(at, NS_GET_PARENT);

		if (parent < 0)
			return RELATION_FOREIGN;
		if (inode_of(parent) == credentials->user_namespace)
			return is_owned_by(at, credentials->uid) ? RELATION_OWNED : RELATION_FOREIGN;
		closep(&child);
		child = take_fd(&parent);
	}
}

static enum verdict judge_capabilities(const struct credentials *credentials, const struct task *task,
				       uint64_t capabilities)
{
	_cleanup_close_ int namespace_fd = openat(task->proc_fd, "ns/user", O_RDONLY | O_CLOEXEC);
	if (namespace_fd < 0)
		return errno == ENOENT || errno == ESRCH ? VERDICT_EXITED : VERDICT_UNREADABLE;

	enum relation relation = relate(credentials, namespace_fd);
	if (relation == RELATION_FOREIGN)
		return VERDICT_OTHER_NAMESPACE;
	if (capabilities == 0 || relation == RELATION_OWNED)
		return VERDICT_ALLOWED;
	/* Capabilities in a namespace of one's own making are nothing that its maker lacks. */
	if (credentials->user_namespace != INITIAL_USER_NAMESPACE &&
	    is_owned_by(namespace_fd, credentials->uid))
		return VERDICT_ALLOWED;
	return VERDICT_PRIVILEGED;
}

static bool has_group(const struct credentials *credentials, gid_t gid)
{
	for (size_t i = 0; i < credentials->n_groups; i++)
		if (credentials->groups[i] == gid)
			return true;
	return gid == credentials->gid;
}

enum verdict credentials_judge(const struct credentials *credentials, const struct task *task)
{
	struct task_status status;

	int r = task_read_status(task, &status);
	if (r < 0)
		return r == -ESRCH ? VERDICT_EXITED : VERDICT_UNREADABLE;

	FOREACH_ELEMENT(uid, status.uids)
		if (*uid != credentials->uid)
			return VERDICT_OTHER_USER;
	FOREACH_ELEMENT(gid, status.gids)
		if (*gid != status.gids[0] || !has_group(credentials, *gid))
			return VERDICT_OTHER_GROUP;
	if (status.exiting)
		return VERDICT_EXITED;
	if (!status.dumpable)
		return VERDICT_NOT_DUMPABLE;

	enum verdict verdict = judge_capabilities(credentials, task, status.permitted_capabilities);
	/* A task that is reaped under our hands makes its namespace link fail with EACCES. */
	if (verdict == VERDICT_UNREADABLE && task_read_status(task, &status) == -ESRCH)
		return VERDICT_EXITED;
	return verdict;
}

const char *verdict_describe(enum verdict verdict)
{
	static const char *const descriptions[] = {
		[VERDICT_ALLOWED] = "may be traced",
		[VERDICT_EXITED] = "has exited",
		[VERDICT_OTHER_USER] = "runs as another user",
		[VERDICT_OTHER_GROUP] = "runs as a group that is not yours",
		[VERDICT_PRIVILEGED] = "holds capabilities",
		[VERDICT_NOT_DUMPABLE] = "is not dumpable",
		[VERDICT_OTHER_NAMESPACE] = "is outside your user namespace",
		[VERDICT_UNREADABLE] = "cannot be inspected",
	};

	return descriptions[verdict];
}
