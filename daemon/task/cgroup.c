/* SPDX-License-Identifier: MIT */
#include "cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "procdir.h"

enum step {
	STEP_PAST,
	STEP_INTO,
	STEP_STOP,
};

/* Embedded in whatever searches. */
struct walk {
	enum step (*visit)(struct walk *walk, int parent_fd, const struct dirent *entry);
	char path[CGROUP_PATH_MAX]; /* of the cgroup that is being visited */
	unsigned n_visited;
	int error; /* the first reason why some cgroup was passed over */
};

static void note_error(struct walk *walk, int error)
{
	/* A cgroup that goes during the walk had no process left. */
	if (walk->error == 0 && error != -ENOENT && error != -ENODEV)
		walk->error = error;
}

/*
 * True if a visit stopped the walk, and then `path` is that cgroup's. The path's size bounds the recursion.
 */
static bool walk_below(struct walk *walk, int parent_fd, const char *name)
{
	_cleanup_closedir_ DIR *directory = open_directory_at(parent_fd, name);
	size_t length = streq(walk->path, "/") ? 0 : strlen(walk->path), room = sizeof(walk->path) - length;

	if (!directory)
		note_error(walk, negative_errno());
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (entry->d_type != DT_DIR || streq(entry->d_name, ".") || streq(entry->d_name, ".."))
			continue;
		if (++walk->n_visited > CGROUP_WALK_MAX) {
			note_error(walk, -E2BIG);
			break;
		}
		if ((size_t)snprintf(walk->path + length, room, "/%s", entry->d_name) >= room) {
			note_error(walk, -E2BIG);
			continue;
		}

		enum step step = walk->visit(walk, dirfd(directory), entry);
		if (step == STEP_STOP ||
		    (step == STEP_INTO && walk_below(walk, dirfd(directory), entry->d_name)))
			return true;
	}
	return false;
}

static const char *relative(const char *path)
{
	return path[1] != '\0' ? path + 1 : ".";
}

static int find_below(struct walk *walk, int root_fd, const char *path, char ret[static CGROUP_PATH_MAX])
{
	(void)snprintf(walk->path, sizeof(walk->path), "%s", path);
	if (!walk_below(walk, root_fd, relative(path)))
		return walk->error == -E2BIG ? -E2BIG : -ENOENT;
	memcpy(ret, walk->path, CGROUP_PATH_MAX);
	return 0;
}

int cgroup_open_root(const char *sysfs_root)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/fs/cgroup", sysfs_root);
	_cleanup_close_ int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 && faccessat(fd, "cgroup.controllers", F_OK, 0) == 0 ? take_fd(&fd) : -ENODEV;
}

struct search {
	struct walk walk;
	uint64_t inode;
	const char *unit;
};

static enum step look_for_inode(struct walk *walk, _unused_ int parent_fd, const struct dirent *entry)
{
	return entry->d_ino == container_of(walk, struct search, walk)->inode ? STEP_STOP : STEP_INTO;
}

int cgroup_find_by_fd(int root_fd, int fd, char ret[static CGROUP_PATH_MAX])
{
	struct statx wanted;
	struct stat root;

	/* The fd may be of the client's own FUSE server, so take what is cached instead of waiting for it. */
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &wanted) < 0 ||
	    fstat(root_fd, &root) < 0 || !S_ISDIR(wanted.stx_mode) ||
	    makedev(wanted.stx_dev_major, wanted.stx_dev_minor) != root.st_dev)
		return -EINVAL;
	if (wanted.stx_ino == root.st_ino) {
		memcpy(ret, "/", sizeof("/"));
		return 0;
	}
	return find_below(&(struct search){.walk.visit = look_for_inode, .inode = wanted.stx_ino}.walk,
			  root_fd, "/", ret);
}

/*
 * systemd keeps each unit in a cgroup of its name, within slices. It puts a _ before a name that could be a
 * file's.
 */
static enum step look_for_unit(struct walk *walk, _unused_ int parent_fd, const struct dirent *entry)
{
	const char *name = entry->d_name + (entry->d_name[0] == '_'), *suffix = strrchr(name, '.');

	if (streq(name, container_of(walk, struct search, walk)->unit))
		return STEP_STOP;
	return suffix && streq(suffix, ".slice") ? STEP_INTO : STEP_PAST;
}

int cgroup_find_unit(int root_fd, const char *manager_path, const char *unit,
		     char ret[static CGROUP_PATH_MAX])
{
	return find_below(&(struct search){.walk.visit = look_for_unit, .unit = unit}.walk, root_fd,
			  manager_path, ret);
}

struct census {
	struct walk walk;
	struct buffer *pids;
};

static void read_processes(struct census *census, int parent_fd, const char *name)
{
	char path[CGROUP_PATH_MAX + sizeof("/cgroup.procs")];

	(void)snprintf(path, sizeof(path), "%s/cgroup.procs", name);
	int r = read_pids_at(parent_fd, path, census->pids);
	/* A threaded cgroup lists no processes, since a cgroup above it lists them all. */
	if (r < 0 && r != -EOPNOTSUPP)
		note_error(&census->walk, r);
}

static enum step take_census(struct walk *walk, int parent_fd, const struct dirent *entry)
{
	read_processes(container_of(walk, struct census, walk), parent_fd, entry->d_name);
	return STEP_INTO;
}

int cgroup_list_processes(int root_fd, const char *path, struct buffer *pids)
{
	struct census census = {.walk.visit = take_census, .pids = pids};

	(void)snprintf(census.walk.path, sizeof(census.walk.path), "%s", path);
	read_processes(&census, root_fd, relative(path));
	(void)walk_below(&census.walk, root_fd, relative(path));
	return census.walk.error;
}

int task_read_cgroup(const struct task *task, char ret[static CGROUP_PATH_MAX])
{
	_cleanup_fclose_ FILE *file = open_file_at(task->proc_fd, "cgroup");
	_cleanup_free_ char *line = NULL;
	size_t allocated = 0;

	while (file && getline(&line, &allocated, file) > 0)
		if (strncmp(line, "0::", strlen("0::")) == 0) {
			/* A path that is cut to fit still lies below the same cgroups. */
			line[strcspn(line, "\n")] = '\0';
			(void)snprintf(ret, CGROUP_PATH_MAX, "%s", line + strlen("0::"));
			return 0;
		}
	return -ESRCH;
}

bool cgroup_contains(const char *outer, const char *inner)
{
	size_t length = streq(outer, "/") ? 0 : strlen(outer);

	return *outer && *inner && strncmp(outer, inner, length) == 0 &&
	       (inner[length] == '/' || inner[length] == '\0');
}
