/* SPDX-License-Identifier: MIT */
#include "target.h"

#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <sys/stat.h>

#include "array.h"
#include "text.h"
#include "unit.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

DEFINE_CLEANUP(FTS *, fts_close)

/* Steps through a file of PIDs that blanks or newlines separate. 0 at the end. */
static pid_t next_pid(FILE *file)
{
	char word[16];

	return file && fscanf(file, "%15s", word) == 1 ? (pid_t)strtol(word, NULL, 10) : 0;
}

static bool has_root_of_its_own(pid_t pid)
{
	struct statx ours, theirs;
	char root[32];

	(void)snprintf(root, sizeof(root), "/proc/%d/root", pid);
	return statx(AT_FDCWD, root, 0, STATX_MNT_ID | STATX_INO, &theirs) == 0 &&
	       statx(AT_FDCWD, "/", 0, STATX_MNT_ID | STATX_INO, &ours) == 0 &&
	       (theirs.stx_mnt_id != ours.stx_mnt_id || theirs.stx_ino != ours.stx_ino);
}

static void list_cgroup(char *directory, struct buffer *pids)
{
	_cleanup_(fts_closep) FTS *tree =
		fts_open((char *const[]){directory, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		_cleanup_fclose_ FILE *file =
			streq(entry->fts_name, "cgroup.procs") ? fopen(entry->fts_path, "re") : NULL;

		for (pid_t pid; (pid = next_pid(file)) > 0;)
			buffer_append(pids, &pid, sizeof(pid));
	}
}

/*
 * A container's cgroup may also hold its supervisor, which runs outside it, so the first process will not do.
 */
static pid_t find_contained_process(char *directory)
{
	_cleanup_buffer_ struct buffer pids = {0};

	list_cgroup(directory, &pids);
	ARRAY_FOREACH(pid_t, pid, &pids)
		if (has_root_of_its_own(*pid))
			return *pid;
	return 0;
}

static bool names_files(const struct options *options)
{
	return options->filters.count > 0 || options->triggers.count > 0;
}

/* As in perf and in /proc/PID/cgroup, a path starts at the mount. It may also spell the mount out. */
static void locate_cgroup(const char *path, char directory[static PATH_MAX])
{
	bool is_spelled_out =
		streq(path, CGROUP_MOUNT) || strncmp(path, CGROUP_MOUNT "/", strlen(CGROUP_MOUNT "/")) == 0;

	directory[0] = '\0';
	text_append(directory, PATH_MAX, "%s%s",
		    is_spelled_out ? ""
		    : *path == '/' ? CGROUP_MOUNT
				   : CGROUP_MOUNT "/",
		    path);
}

static pid_t set_cgroup(struct sinkd_request *request, const struct options *options,
			struct sinkd_error *error)
{
	char directory[PATH_MAX];

	locate_cgroup(options->cgroup, directory);
	_cleanup_close_ int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_set(error, SINKD_ERROR_NO_TARGET, negative_errno(),
				 "cannot open the cgroup %s: %m; 'systemd-cgls' lists them", directory);
	sinkd_request_set_cgroup(request, fd);
	return names_files(options) ? find_contained_process(directory) : 0;
}

static pid_t set_unit(struct sinkd_request *request, const struct options *options, struct sinkd_error *error)
{
	char directory[PATH_MAX];
	struct unit unit;

	int r = unit_look_up(options->unit, options->user_unit, &unit, error);
	if (r < 0)
		return r;
	(options->user_unit ? sinkd_request_set_user_unit : sinkd_request_set_unit)(request, unit.name);
	locate_cgroup(unit.cgroup, directory);
	return names_files(options) && *unit.cgroup ? find_contained_process(directory) : 0;
}

pid_t target_set(struct sinkd_request *request, const struct options *options, struct sinkd_error *error)
{
	if (options->unit)
		return set_unit(request, options, error);
	if (options->cgroup)
		return set_cgroup(request, options, error);

	for (size_t i = 0; i < options->n_pids; i++)
		sinkd_request_add_process(request, options->pids[i]);
	if (options->children)
		sinkd_request_set_children(request, true);
	if (options->tid > 0)
		sinkd_request_set_thread(request, options->tid);
	if (options_cpu_wide(options))
		sinkd_request_set_cpu_wide(request);
	return options->n_pids > 0 ? options->pids[0] : options->tid;
}

void target_list_processes(const struct options *options, struct buffer *pids)
{
	char directory[PATH_MAX];
	struct sinkd_error ignored;
	struct unit unit = {0};

	if (options->unit)
		(void)unit_look_up(options->unit, options->user_unit, &unit, &ignored);
	if (options->cgroup || *unit.cgroup) {
		locate_cgroup(options->cgroup ?: unit.cgroup, directory);
		list_cgroup(directory, pids);
	}
	for (size_t i = 0; i < options->n_pids; i++)
		buffer_append(pids, &options->pids[i], sizeof(pid_t));
	if (options->tid > 0)
		buffer_append(pids, &options->tid, sizeof(pid_t));
}

/* sinkctl itself is a child of the shell that is given to it as -p $$, and is not missed. */
static bool is_missed(const struct options *options, pid_t child)
{
	for (size_t i = 0; i < options->n_pids; i++)
		if (options->pids[i] == child)
			return false;
	return child != getpid();
}

static size_t count_missed_children(const struct options *options, pid_t parent)
{
	char pattern[64];
	size_t count = 0;
	glob_t lists;

	(void)snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/children", parent);
	if (glob(pattern, GLOB_NOSORT, NULL, &lists) != 0)
		return 0;
	for (size_t i = 0; i < lists.gl_pathc; i++) {
		_cleanup_fclose_ FILE *file = fopen(lists.gl_pathv[i], "re");

		for (pid_t child; (child = next_pid(file)) > 0;)
			count += is_missed(options, child);
	}
	globfree(&lists);
	return count;
}

void target_mention_children(const struct options *options)
{
	if (options->children || options->per_thread)
		return;
	for (size_t i = 0; i < options->n_pids; i++) {
		size_t count = count_missed_children(options, options->pids[i]);

		if (count > 0)
			say("process %d already has %zu %s left out; --children includes them",
			    options->pids[i], count, count == 1 ? "child, which is" : "children, which are");
	}
}
