/* SPDX-License-Identifier: MIT */
#include "triggers.h"

#include <sys/stat.h>

#include "array.h"
#include "target.h"
#include "text.h"

#define TRIGGER_NAME_MAX 256
#define DEFAULT_PATH "/bin:/usr/bin"

/* The file that execvp would run. If there is none, the name stands, and opening it says so. */
static void find_command(const char *name, char path[static PATH_MAX])
{
	_cleanup_free_ char *list = strdup(getenv("PATH") ?: DEFAULT_PATH);
	struct stat st;

	for (char *rest = strchr(name, '/') ? NULL : list; rest;) {
		const char *directory = strsep(&rest, ":");

		(void)snprintf(path, PATH_MAX, "%s/%s", *directory ? directory : ".", name);
		if (stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0)
			return;
	}
	(void)snprintf(path, PATH_MAX, "%s", name);
}

/* The program's own path leads to its debug file too, but it serves only while the program is still there. */
static void find_program(pid_t pid, const struct stat *program, char path[static PATH_MAX])
{
	char link[32], inside[PATH_MAX + 32];
	struct stat st;

	(void)snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	path[MAX(readlink(link, path, PATH_MAX - 1), 0)] = '\0';
	(void)snprintf(inside, sizeof(inside), "/proc/%d/root%s", pid, path);
	if (stat(inside, &st) < 0 || st.st_dev != program->st_dev || st.st_ino != program->st_ino)
		(void)snprintf(path, PATH_MAX, "%s", link);
}

static bool was_tried(struct buffer *tried, const struct stat *program)
{
	ARRAY_FOREACH(struct stat, other, tried)
		if (other->st_dev == program->st_dev && other->st_ino == program->st_ino)
			return true;
	buffer_append(tried, program, sizeof(*program));
	return false;
}

/* Takes the first of the target's programs that has the function. Failing that, it tells of the last. */
static int locate_in_target(const struct trigger *trigger, const struct options *options,
			    struct filter_range *ret, struct failure *failure)
{
	_cleanup_buffer_ struct buffer pids = {0}, tried = {0};
	int r = fail(failure, -EINVAL, "the target has no program that you may read");

	target_list_processes(options, &pids);
	ARRAY_FOREACH(pid_t, pid, &pids) {
		char path[PATH_MAX];
		struct stat program;

		(void)snprintf(path, sizeof(path), "/proc/%d/exe", *pid);
		if (r >= 0 || stat(path, &program) < 0 || was_tried(&tried, &program))
			continue;
		find_program(*pid, &program, path);
		r = place_resolve(&trigger->function, "trigger", path, *pid, ret, failure);
	}
	return r;
}

static int locate(const struct trigger *trigger, const struct options *options, pid_t resident,
		  struct filter_range *ret, struct failure *failure)
{
	char path[PATH_MAX];

	if (*trigger->path)
		return place_resolve(&trigger->function, "trigger", trigger->path, resident, ret, failure);
	if (!options_trace_command(options))
		return locate_in_target(trigger, options, ret, failure);
	find_command(options->command[0], path);
	return place_resolve(&trigger->function, "trigger", path, 0, ret, failure);
}

int triggers_add(struct sinkd_request *request, const struct options *options, pid_t resident,
		 struct sinkd_error *error)
{
	for (size_t i = 0; i < options->triggers.count; i++) {
		const struct trigger *trigger = &options->triggers.items[i];
		struct filter_range function = {.fd = -1};
		char name[TRIGGER_NAME_MAX];
		struct failure failure;

		text_escape(name, sizeof(name), trigger->text);
		if (trigger->kind == SINKD_TRIGGER_CRASH)
			sinkd_request_add_crash_trigger(request, name);
		else if (locate(trigger, options, resident, &function, &failure) < 0)
			return error_set(
				error, SINKD_ERROR_INVALID, failure.error, "%s%s", failure.message,
				*trigger->path ? "" : "; name the function's file after '@' in --trigger");
		else if (trigger->kind == SINKD_TRIGGER_CALL)
			sinkd_request_add_call_trigger(request, name, function.fd, function.offset);
		else
			sinkd_request_add_slow_trigger(request, name, function.fd, function.offset,
						       trigger->limit_usec);
		closep(&function.fd);
	}
	return 0;
}
