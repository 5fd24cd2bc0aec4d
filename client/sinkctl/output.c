/* SPDX-License-Identifier: MIT */
#include "output.h"

#include <libgen.h>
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

int output_prepare(struct output *output, const char *name, struct sinkd_error *error)
{
	char directory[PATH_MAX];
	struct stat status;

	output->name = name ? name : "perf.data";
	if (streq(output->name, "-"))
		return prepare_stdout(output, error);

	text_append(output->path, sizeof(output->path), "%s", output->name);
	if (stat(output->name, &status) == 0) {
		if (S_ISDIR(status.st_mode))
			return cannot_write(output, -EISDIR, error);
		output->is_stream = S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode);
		if (!output->is_stream && !S_ISREG(status.st_mode))
			return cannot_write(output, -ENOTSUP, error);
		if (!output->is_stream && !realpath(output->name, output->path))
			return cannot_write(output, negative_errno(), error);
		output->in_place = output->is_stream || (status.st_size == 0 && status.st_uid == geteuid());
	} else if (errno != ENOENT) {
		return cannot_write(output, negative_errno(), error);
	}

	if (strlen(output->path) + strlen(DRAFT_SUFFIX) >= PATH_MAX)
		return cannot_write(output, -ENAMETOOLONG, error);
	memcpy(directory, output->path, sizeof(directory));
	if (faccessat(AT_FDCWD, output->in_place ? output->path : dirname(directory), W_OK, AT_EACCESS) < 0)
		return cannot_write(output, negative_errno(), error);
	return 0;
}

bool output_is_stdout(const struct output *output)
{
	struct stat ours, standard;

	if (!*output->path)
		return true;
	return stat(output->path, &ours) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
	       ours.st_dev == standard.st_dev && ours.st_ino == standard.st_ino && !S_ISCHR(ours.st_mode);
}

int output_open(struct output *output, struct sinkd_error *error)
{
	if (output->fd >= 0)
		return 0;

	if (!*output->path) {
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	} else if (output->in_place) {
		output->fd =
			open(output->path, (output->is_stream ? O_WRONLY : O_RDWR) | O_CLOEXEC | O_NOCTTY);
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

int output_commit(struct output *output, struct sinkd_error *error)
{
	char backup[PATH_MAX] = "";

	if (!*output->draft)
		return 0;

	text_append(backup, sizeof(backup), "%s" BACKUP_SUFFIX, output->path);
	if ((rename(output->path, backup) < 0 && errno != ENOENT) ||
	    rename(output->draft, output->path) < 0) {
		int r = error_set(error, SINKD_ERROR_IO, negative_errno(),
				  "cannot keep the old %s as %s: %m; the new trace is in %s", output->name,
				  backup, output->draft);

		memcpy(output->path, output->draft, sizeof(output->path));
		output->name = output->path;
		output->draft[0] = '\0';
		return r;
	}
	output->draft[0] = '\0';
	return 0;
}

void output_done(struct output *output)
{
	if (*output->draft)
		(void)unlink(output->draft);
	output->draft[0] = '\0';
	closep(&output->fd);
}
