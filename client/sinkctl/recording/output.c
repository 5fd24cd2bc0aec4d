/* SPDX-License-Identifier: MIT */
#include "output.h"

#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "fileio.h"
#include "message.h"
#include "text.h"

#define DRAFT_SUFFIX ".XXXXXX"
#define BACKUP_SUFFIX ".old"

static int cannot_write(const struct output *output, int code, struct sinkd_error *error)
{
	return error_set(error, SINKD_ERROR_IO, code, "cannot write %s: %m; choose another place with -o",
			 output->name);
}

static int prepare_stdout(struct output *output, struct sinkd_error *error)
{
	output->name = "standard output";
	output->is_stream = true;
	if (isatty(STDOUT_FILENO))
		return error_set(
			error, SINKD_ERROR_INVALID, -EINVAL,
			"'-o -' writes a binary stream: redirect it, or pipe it to 'sinkctl convert -'");
	return 0;
}

static int check_writable(const char *path)
{
	return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0 ? negative_errno() : 0;
}

static int prepare_place(struct output *output, const char *name, struct sinkd_error *error)
{
	char directory[PATH_MAX];
	struct stat status;
	bool is_own_and_empty = false;

	output->name = name ? name : "perf.data";
	if (streq(output->name, "-"))
		return prepare_stdout(output, error);

	text_append(output->path, sizeof(output->path), "%s", output->name);
	for (size_t end = strlen(output->path); output->with_kcore && end > 1 && output->path[end - 1] == '/';
	     end--)
		output->path[end - 1] = '\0';
	if (stat(output->name, &status) == 0) {
		if (S_ISDIR(status.st_mode) && !kcore_is_directory(output->name))
			return cannot_write(output, -EISDIR, error);
		output->is_stream = S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode);
		if (!output->is_stream && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
			return cannot_write(output, -ENOTSUP, error);
		if (!output->is_stream && !realpath(output->name, output->path))
			return cannot_write(output, negative_errno(), error);
		is_own_and_empty =
			S_ISREG(status.st_mode) && status.st_size == 0 && status.st_uid == geteuid();
	} else if (errno != ENOENT) {
		return cannot_write(output, negative_errno(), error);
	}

	if (strlen(output->path) + strlen(DRAFT_SUFFIX) >= PATH_MAX)
		return cannot_write(output, -ENAMETOOLONG, error);
	memcpy(directory, output->path, sizeof(directory));
	int r = check_writable(dirname(directory));

	/* An empty file may belong to a recording that has yet to write, so fill it only as a last resort. */
	output->in_place = output->is_stream || (is_own_and_empty && (r < 0 || output_is_stdout(output)));
	if (output->in_place)
		r = check_writable(output->path);
	return r < 0 ? cannot_write(output, r, error) : 0;
}

bool output_would_remove(const struct output *output, char backup[static PATH_MAX])
{
	backup[0] = '\0';
	text_append(backup, PATH_MAX, "%s" BACKUP_SUFFIX, output->path);
	return !output->in_place && access(output->path, F_OK) == 0 && kcore_is_directory(backup);
}

int output_prepare(struct output *output, const char *name, struct sinkd_error *error)
{
	char backup[PATH_MAX];

	int r = prepare_place(output, name, error);
	if (r >= 0 && output_would_remove(output, backup) && !kcore_is_removable(backup))
		return error_set(
			error, SINKD_ERROR_IO, -ENOTEMPTY,
			"cannot keep the old %s as %s, which holds other files too: move them, or choose another place with -o",
			output->name, backup);
	if (r < 0 || !output->with_kcore)
		return r;
	if (output->is_stream || output->in_place)
		return error_set(error, SINKD_ERROR_INVALID, -EINVAL,
				 "--kcore writes a directory, so it cannot go to %s: name one with -o",
				 output->name);
	return sinkd_kcore_check(error);
}

bool output_is_stdout(const struct output *output)
{
	struct stat ours, standard;

	if (!*output->path)
		return true;
	return stat(output->path, &ours) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
	       ours.st_dev == standard.st_dev && ours.st_ino == standard.st_ino && !S_ISCHR(ours.st_mode);
}

/* The file was empty in output_prepare, but someone may have used it while we waited in the queue. */
static int open_in_place(struct output *output, struct sinkd_error *error)
{
	struct stat status;

	_cleanup_close_ int fd = open(output->path, O_RDWR | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return cannot_write(output, negative_errno(), error);

	bool is_taken = flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	if (fstat(fd, &status) < 0)
		return cannot_write(output, negative_errno(), error);
	if (is_taken || status.st_size > 0 || status.st_uid != geteuid())
		return error_set(
			error, SINKD_ERROR_IO, -EEXIST,
			"cannot write %s: something else has begun to use it; choose another place with -o",
			output->name);
	if (fchmod(fd, S_IRUSR | S_IWUSR) < 0)
		return cannot_write(output, negative_errno(), error);
	output->fd = take_fd(&fd);
	return 0;
}

int output_open(struct output *output, struct sinkd_error *error)
{
	if (output->fd >= 0)
		return 0;

	if (!*output->path) {
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	} else if (output->is_stream) {
		output->fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	} else if (output->in_place) {
		return open_in_place(output, error);
	} else if (output->with_kcore) {
		text_append(output->draft, sizeof(output->draft), "%s" DRAFT_SUFFIX, output->path);
		if (mkdtemp(output->draft)) {
			output->fd = kcore_fill_directory(output->draft, error);
			return MIN(output->fd, 0);
		}
	} else {
		/* Mode 0600, as perf makes it: a trace shows all that the program did. */
		text_append(output->draft, sizeof(output->draft), "%s" DRAFT_SUFFIX, output->path);
		output->fd = mkostemp(output->draft, O_CLOEXEC);
	}
	if (output->fd >= 0)
		return 0;
	output->draft[0] = '\0';
	return cannot_write(output, negative_errno(), error);
}

void output_keep_draft(struct output *output)
{
	if (!*output->draft)
		return;
	memcpy(output->path, output->draft, sizeof(output->path));
	output->name = output->path;
	output->draft[0] = '\0';
}

/* rename() replaces a file with a file, but not where either is a directory. */
static int keep_backup(const char *path, const char *backup)
{
	if (access(path, F_OK) == 0 && kcore_is_directory(backup))
		kcore_remove_directory(backup);
	if (kcore_is_directory(path))
		(void)unlink(backup);
	return rename(path, backup) < 0 && errno != ENOENT ? negative_errno() : 0;
}

int output_commit(struct output *output, struct sinkd_error *error)
{
	char backup[PATH_MAX] = "";

	if (!*output->draft)
		return 0;

	text_append(backup, sizeof(backup), "%s" BACKUP_SUFFIX, output->path);
	if (keep_backup(output->path, backup) < 0 || rename(output->draft, output->path) < 0) {
		int r = error_set(error, SINKD_ERROR_IO, negative_errno(),
				  "cannot keep the old %s as %s: %m; the new trace is in %s", output->name,
				  backup, output->draft);

		output_keep_draft(output);
		return r;
	}
	output->draft[0] = '\0';
	return 0;
}

void output_done(struct output *output)
{
	if (*output->draft && output->with_kcore)
		kcore_remove_directory(output->draft);
	else if (*output->draft)
		(void)unlink(output->draft);
	output->draft[0] = '\0';
	closep(&output->fd);
}
